import itertools

import numpy as np
import pytest
import torch

from parasol import save_model
from support.cli import PARASOL


@pytest.fixture(autouse=True)
def _seeded(monkeypatch):
    monkeypatch.setenv("PARASOL_BINARY", PARASOL)
    torch.set_num_threads(1)
    torch.manual_seed(0)


@pytest.fixture
def npz(tmp_path):
    """Saves arrays in a new file, and returns its path."""
    numbers = itertools.count()

    def npz(arrays, **changes):
        path = tmp_path / f"data{next(numbers)}.npz"
        np.savez(path, **{n: a for n, a in (arrays | changes).items() if a is not None})
        return path

    return npz


@pytest.fixture
def script(tmp_path):
    """Saves a module in a new file, and returns its path."""
    numbers = itertools.count()
    return lambda module, *example: save_model(
        module, tmp_path / f"model{next(numbers)}.pt", example or None
    )


class MeanTarget(torch.nn.Linear):
    """Its loss tells which examples it was given."""

    @torch.jit.export
    def loss(self, x, y):
        return y.float().mean() + 0 * self.forward(torch.zeros(1)).sum()


@pytest.fixture
def spy(script):
    return ["--model", script(MeanTarget(1, 1))]
