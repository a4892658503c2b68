"""Usage: PYTHONPATH=test python test/compatibility/make_default_fixtures.py ARCHIVE.tar.xz

As make_fixtures.py, for runs whose meaning rests on defaults: budgets, schedules, moments, weights
and a network's buffers. Run it with the release's program in PARASOL_BINARY.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from make_fixtures import pack
from torch import nn

from support.cli import Run, parasol

COMMON = "--workers 3 --lr 0.01 --cluster.speeds 1,0.7,0.1 --cluster.latency 0.002 --threads 1"
PROBLEM = "--problem tridiagonal:6 --noise 0.1 --steps 40"
PARTS = "--data.shares 3,2,1 --batch-size 5 --epochs 3 --optimizer sgd --eval-every 0"
NETWORK = f"--data blobs.npz --model norm.pt {PARTS}"
TAGGER = f"--data tags.npz --model tagger.pt {PARTS}"
RUNS = {
    "averaging": f"{NETWORK} --rule fedavg --window 2 --schedule cosine",
    "easgd": f"{NETWORK} --rule easgd --window 2",
    "ensemble": f"{NETWORK} --rule ensemble --window 2",
    "sync": f"{TAGGER} --rule sync",
    "allreduce": f"{TAGGER} --rule allreduce",
    "gossip": f"{PROBLEM} --rule gossip --schedule linear",
    "warm-up": f"{PROBLEM} --window 4 --schedule.warmup 100",
    "delay-adaptive": f"{PROBLEM} --rule delay-adaptive",
    "softsync": f"{PROBLEM} --rule softsync",
    "fedbuff": f"{PROBLEM} --rule fedbuff --window 2",
    "delayed-nesterov": f"{PROBLEM} --rule delayed-nesterov",
    "diloco": f"{PROBLEM} --rule diloco",
    "qsgd": f"{PROBLEM} --compression qsgd --compression.levels 2",
}
STOPPED, CONTINUED = 7, 1000


def write_inputs(folder: Path) -> None:
    random = np.random.default_rng(0)
    torch.manual_seed(0)
    y = np.arange(60) % 3
    x = (random.normal(size=(3, 4))[y] + random.normal(size=(60, 4))).astype("f4")
    np.savez(folder / "blobs.npz", x_train=x, y_train=y, x_test=x, y_test=y)
    network = nn.Sequential(nn.Linear(4, 5), nn.BatchNorm1d(5), nn.Tanh(), nn.Linear(5, 3))
    torch.jit.script(network).save(folder / "norm.pt")
    x = random.integers(0, 7, (60, 6))
    y = np.where(np.arange(6) < random.integers(1, 7, (60, 1)), x % 3, -100)
    np.savez(folder / "tags.npz", x_train=x, y_train=y, x_test=x, y_test=y)
    torch.jit.script(nn.Embedding(7, 3)).save(folder / "tagger.pt")


def fill(folder: Path) -> None:
    write_inputs(folder)
    expected = {}
    for name, flags in RUNS.items():
        if "cosine" in flags or "linear" in flags:
            flags += " --schedule.samples 200"
        words = ("run", COMMON, flags, "--quiet --max-commits")
        parasol(*words, STOPPED, f"--keep-checkpoint --out {name}.h5", cwd=folder)
        parasol(*words, CONTINUED, "--out longer.h5", cwd=folder)
        longer = Run(folder / "longer.h5")
        longer.path.unlink()
        kept = ("weights/final", "weights/buffers", "workers/samples", "evals/test_loss")
        expected[name] = {key: longer[key].tolist() for key in kept if key in longer.data}
    (folder / "expected.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        fill(Path(scratch))
        pack(Path(scratch), Path(sys.argv[1]))
