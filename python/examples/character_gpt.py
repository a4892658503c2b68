"""A character-level GPT with the sizes and settings of nanoGPT's example for a CPU.

    python character_gpt.py input.txt

On tiny Shakespeare, nanoGPT's README reports a validation loss of 1.88.
"""

import math
import sys
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import TensorDataset

import parasol

CONTEXT, WIDTH, LAYERS, HEADS = 64, 128, 4, 4


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.before_attention = nn.LayerNorm(WIDTH, bias=False)
        self.before_mlp = nn.LayerNorm(WIDTH, bias=False)
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.attention_out = nn.Linear(WIDTH, WIDTH, bias=False)
        self.mlp_in = nn.Linear(WIDTH, 4 * WIDTH, bias=False)
        self.mlp_out = nn.Linear(4 * WIDTH, WIDTH, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        heads = self.qkv(self.before_attention(x)).unflatten(2, (3, HEADS, -1))
        query, key, value = heads.permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.attention_out(mixed.transpose(1, 2).flatten(2))
        return torch.add(x, self.mlp_out(functional.gelu(self.mlp_in(self.before_mlp(x)))))


class Gpt(nn.Module):
    def __init__(self, characters: int) -> None:
        super().__init__()
        self.characters = nn.Embedding(characters, WIDTH)
        self.places = nn.Embedding(CONTEXT, WIDTH)
        self.blocks = nn.Sequential(
            *(Block() for _ in range(LAYERS)), nn.LayerNorm(WIDTH, bias=False)
        )
        for name, weight in self.named_parameters():
            # As in GPT-2, what adds to the residual stream begins smaller.
            if weight.ndim == 2:
                nn.init.normal_(weight, std=0.02 / (math.sqrt(2 * LAYERS) if "_out" in name else 1))

    def forward(self, ids: Tensor) -> Tensor:
        hidden = self.blocks(self.characters(ids) + self.places.weight[: ids.size(1)])
        return functional.linear(hidden, self.characters.weight)


def windows(ids: Tensor, stride: int) -> TensorDataset:
    rows = ids.unfold(0, CONTEXT + 1, stride)
    return TensorDataset(rows[:, :-1], rows[:, 1:])


if __name__ == "__main__":
    text = Path(sys.argv[1]).read_text()
    numbers = {character: number for number, character in enumerate(sorted(set(text)))}
    ids = torch.tensor([numbers[character] for character in text])
    split = int(0.9 * len(ids))
    task = parasol.Task(
        lambda: Gpt(len(numbers)), train=windows(ids[:split], 1), val=windows(ids[split:], CONTEXT)
    )
    runs = parasol.sweep(
        task=task,
        workers=1,
        steps=2000,
        batch_size=12,
        optimizer={"name": "adamw", "beta2": 0.99, "weight_decay": 0.1, "decayed": "matrices"},
        lr=1e-3,
        clip_norm=1,
        schedule={"name": "cosine", "warmup_steps": 100, "final": 0.1},
        seed=[0, 1],
        out="characters",
    )
    print(parasol.table(runs, metric="val_loss"))
