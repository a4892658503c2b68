"""What is logged of a run, whatever the tool."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from parasol.collection import NO_METRICS
from parasol.following import evaluations, key_of
from parasol.markup import one_line
from parasol.runfile import Array, Run
from parasol.settings import CONTACT_SETTINGS, to_text

MOST_BINS = 100


@dataclass(frozen=True)
class Record:
    """An evaluation, and what happened since the one before."""

    key: str
    #: Its samples, time and so on.
    place: dict[str, float]
    #: By their names in the run file. That of steps/loss is a mean.
    scalars: dict[str, float]
    staleness: Array

    def histogram(self) -> tuple[Array, Array]:
        """Counts, and the edges of their bins."""
        low, high = self.staleness.min(), self.staleness.max() + 1
        width = math.ceil((high - low) / MOST_BINS)
        return np.histogram(self.staleness, np.arange(low, high + width, width) - 0.5)


class Writer(Protocol):
    def write(self, records: list[Record]) -> None:
        """Takes all that the run has now."""

    def close(self, status: str) -> None: ...


def records_of(run: Run) -> list[Record]:
    rows = evaluations(run)
    staleness, times = run.column("commits/staleness"), run.column("steps/time")
    order = np.argsort(times, kind="stable")
    losses = run.column("steps/loss")[order]
    commits = [0, *np.searchsorted(run.column("commits/time"), run.column("time"), "right")]
    steps = [0, *np.searchsorted(times[order], run.column("time"), "right")]
    records = []
    for n, row in enumerate(rows):
        scalars = {f"evals/{name}": row[name] for name in row if name not in NO_METRICS}
        if steps[n + 1] > steps[n]:
            scalars["steps/loss"] = float(losses[steps[n] : steps[n + 1]].mean())
        place = {name: row[name] for name in NO_METRICS if name in row}
        records.append(Record(key_of(row), place, scalars, staleness[commits[n] : commits[n + 1]]))
    return records


def settings_of(run: Run) -> dict[str, bool | float | str]:
    """Without the addresses and keys of nodes."""
    return {
        name: one_line(to_text(value)) if isinstance(value, str | tuple) else value
        for name, value in run.settings.items()
        if name not in CONTACT_SETTINGS
    }
