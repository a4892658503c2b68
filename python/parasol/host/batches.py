"""Batches of a user's datasets."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import ConcatDataset, TensorDataset, default_collate

from parasol.host.randomness import PrivateRandom
from parasol.task import Task

# A DataLoader never calls one dataset from two threads, so few datasets would bear it.
_loading = threading.Lock()


def moved_to(batch: Any, device: torch.device) -> Any:  # noqa: ANN401
    if device.type == "cpu":
        return batch
    if hasattr(batch, "to"):
        return batch.to(device)
    if isinstance(batch, Mapping):
        return {name: moved_to(part, device) for name, part in batch.items()}
    if isinstance(batch, list | tuple):
        parts = [moved_to(part, device) for part in batch]
        return type(batch)(*parts) if hasattr(batch, "_fields") else type(batch)(parts)
    return batch


@dataclass(frozen=True)
class Examples:
    """A dataset, or those `rows` of it."""

    dataset: Any
    collate: Callable[[list[Any]], Any] | None
    rows: NDArray[np.int64] | None = None

    @classmethod
    def sets_of(cls, task: Task) -> dict[str, Self]:
        """The datasets of a list lie one after another."""
        sets: dict[str, Any] = {}
        for name in ("train", "test", "val"):
            parts: list[Any] = task.parts_of(name)
            sets[name] = ConcatDataset(parts) if parts else getattr(task, name)
        return {name: cls(one, task.collate) for name, one in sets.items() if one is not None}

    def __len__(self) -> int:
        return len(self.dataset if self.rows is None else self.rows)

    def only(self, places: NDArray[np.int64]) -> Self:
        return replace(self, rows=places if self.rows is None else self.rows[places])

    def sample(self, count: int) -> Self:
        """The same well-mixed ones in every run."""
        places = np.random.default_rng(0).choice(len(self), min(count, len(self)), replace=False)
        return self.only(places)

    def load(self, places: Sequence[int], seed: int) -> Any:  # noqa: ANN401
        rows = list(places) if self.rows is None else self.rows[list(places)].tolist()
        if type(self.dataset) is TensorDataset and self.collate is None:
            index = torch.tensor(rows)
            return [tensor.index_select(0, index) for tensor in self.dataset.tensors]
        with _loading, PrivateRandom(seed):
            at_once = getattr(self.dataset, "__getitems__", None)
            examples = at_once(rows) if at_once else [self.dataset[row] for row in rows]
            return (self.collate or default_collate)(examples)


@dataclass(frozen=True)
class Batches:
    """All examples in order, with the same random transforms each time. The batches are about
    equal, so that the last is no single example."""

    examples: Examples
    most: int
    device: torch.device

    def __len__(self) -> int:
        return -(-len(self.examples) // self.most)

    @property
    def sizes(self) -> list[int]:
        size, count = len(self.examples), len(self)
        return [(number + 1) * size // count - number * size // count for number in range(count)]

    def __iter__(self) -> Iterator[Any]:
        first = 0
        for size in self.sizes:
            yield moved_to(self.examples.load(range(first, first + size), seed=first), self.device)
            first += size
