"""What a baseline logs, and the file in which it leaves that under the names of a run file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
from numpy.typing import ArrayLike


class StepRow(NamedTuple):
    worker: int
    loss: float
    accuracy: float
    time: float


class CommitRow(NamedTuple):
    version: int
    worker: int
    staleness: int
    distance: float
    norm: float
    time: float


@dataclass
class Record:
    """One process' rows. Times are `time.monotonic()`, which all processes share."""

    started: float
    steps: list[StepRow] = field(default_factory=list)
    commits: list[CommitRow] = field(default_factory=list)


def write_totals(path: Path, samples: int, seconds: float) -> None:
    with h5py.File(path, "w") as file:
        file.attrs.update(samples=samples, train_seconds=seconds)


def write_result(path: Path, samples: int, seconds: float, final: ArrayLike) -> None:
    write_totals(path, samples, seconds)
    with h5py.File(path, "a") as file:
        file["weights/final"] = final


def write_records(path: Path, records: list[Record], batch_size: int, final: ArrayLike) -> None:
    """The timed span is from the first step of any process to the last commit."""
    steps = [row for record in records for row in record.steps]
    commits = sorted(row for record in records for row in record.commits)
    started = min(record.started for record in records)
    write_result(path, len(steps) * batch_size, max(row.time for row in commits) - started, final)
    with h5py.File(path, "a") as file:
        for group, rows in (("steps", steps), ("commits", commits)):
            for name, column in zip(rows[0]._fields, zip(*rows, strict=True), strict=True):
                file[f"{group}/{name}"] = np.array(column) - (started if name == "time" else 0)
