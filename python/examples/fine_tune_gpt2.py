"""Fine-tunes a pretrained DistilGPT2 on a text, with two workers under DiLoCo.

    bible -l0 gen1:1-gen50:26 > genesis.txt     # from Debian's bible-kjv
    python fine_tune_gpt2.py genesis.txt

It needs `pip install transformers`, and downloads the model at its first use.
"""

import sys
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import parasol

NAME = "distilbert/distilgpt2"
LENGTH = 64

tokenizer = AutoTokenizer.from_pretrained(NAME)
model = AutoModelForCausalLM.from_pretrained(NAME)
text = " ".join(Path(sys.argv[1]).read_text().split())
ids = torch.tensor(tokenizer(text, verbose=False)["input_ids"])
rows = [{"input_ids": row, "labels": row} for row in ids.unfold(0, LENGTH, LENGTH)]

task = parasol.Task(model, train=rows[:-24], test=rows[-24:])
run = parasol.run(
    task=task,
    rule="diloco",
    workers=2,
    window=5,
    steps=15,
    batch_size=4,
    optimizer={"name": "adamw", "decayed": "matrices"},
    lr=5e-5,
    eval_every=40,
    out="gpt2.h5",
    force=True,
)
print(run.evals[["tokens", "test_perplexity"]])

parasol.load_weights(model, run)
prompt = tokenizer("And God said unto", return_tensors="pt")
print(tokenizer.decode(model.eval().generate(**prompt, max_new_tokens=25)[0]))
model.save_pretrained("gpt2-tuned")
