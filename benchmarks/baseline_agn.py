"""AGN's centre, and workers that take turns at it."""

import math
import time
from contextlib import AbstractContextManager

import torch
from torch import Tensor

from baseline_record import CommitRow, Record
from baseline_training import Replica, Trainer
from workloads import Work

# A commit goes over blocks of this many weights, so that its later passes hit the cache.
BLOCK = 2**18


def squared_length(vector: Tensor) -> float:
    """BLAS is faster than `norm`."""
    return torch.dot(vector, vector).item()


class Centre:
    """The weights and their version. Each process keeps what its own workers last pulled."""

    def __init__(self, initial: Tensor, window: int, lock: AbstractContextManager[object]) -> None:
        self.initial = initial
        self.window = window
        self.lock = lock
        self.weights = initial.clone()
        self.version = torch.zeros(1, dtype=torch.int64)
        self.pulled: dict[int, Tensor] = {}
        self.pulled_version: dict[int, int] = {}

    def share_memory(self) -> None:
        for tensor in (self.weights, self.version):
            tensor.share_memory_()  # type: ignore[no-untyped-call]

    def pulled_by(self, worker: int) -> Tensor:
        if worker not in self.pulled:
            self.pulled[worker] = self.initial.clone()
        return self.pulled[worker]

    def commit(self, worker: int, change: Tensor) -> CommitRow:
        """Adds the mean step of a window's `change`, and pulls for the worker, all in place."""
        moved = changed = 0.0
        blocks = (
            torch.split(tensor, BLOCK) for tensor in (self.weights, self.pulled_by(worker), change)
        )
        with self.lock:
            for weights, pulled, step in zip(*blocks, strict=True):
                moved += squared_length(pulled.sub_(weights))
                changed += squared_length(step)
                pulled.copy_(weights.add_(step, alpha=1 / self.window))
            version = int(self.version)
            self.version.add_(1)
        staleness = version - self.pulled_version.get(worker, 0)
        self.pulled_version[worker] = version + 1
        distance, norm = math.sqrt(moved), math.sqrt(changed) / self.window
        return CommitRow(version, worker, staleness, distance, norm, time.monotonic())


def play_in_turn(work: Work, workers: range, trainer: Trainer, centre: Centre) -> Record:
    replicas = [Replica(worker, centre.initial, trainer.model) for worker in workers]
    record = Record(started=time.monotonic())
    for turn in range(work.rounds):
        for replica in replicas:
            pulled = centre.pulled_by(replica.worker)
            if turn > 0:
                # Only now, so that the step finds the weights in the cache.
                replica.weights.copy_(pulled)
            record.steps += trainer.train(replica, work.window)
            record.commits.append(centre.commit(replica.worker, replica.weights.sub_(pulled)))
    return record
