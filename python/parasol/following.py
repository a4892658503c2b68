"""The runs of a file or a sweep's folder, each time that they change."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from parasol.loading import planned_run, read_manifest
from parasol.runfile import Run
from parasol.settings import from_stored_text

LEAST_GAP_SECONDS = 1
# Looking takes at most this share of the time.
MOST_SHARE = 0.05

Evaluation = dict[str, Any]


def evaluations(run: Run) -> list[Evaluation]:
    """The rows of evals/."""
    columns = {name: values.tolist() for name, values in run.columns("evals").items()}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def key_of(evaluation: Evaluation) -> str:
    """Tells a run's evaluations apart. Their places may change, by a search for the target."""
    return f"{evaluation['version']} {evaluation['samples']} {evaluation['time']!r}"


class Follower:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._stamps: dict[Path, tuple[int, int]] = {}
        self._entries: list[dict[str, Any]] = []
        self._next_look = 0.0

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._next_look

    def _has_changed(self, file: Path) -> bool:
        try:
            facts = file.stat()
        except OSError:
            return False
        before, self._stamps[file] = self._stamps.get(file), (facts.st_ino, facts.st_mtime_ns)
        return before != self._stamps[file]

    def forget(self, run: Run) -> None:
        """It will count as changed."""
        self._stamps.pop(run.path, None)

    def changed(self) -> Iterator[Run]:
        """Trials too."""
        began = time.monotonic()
        if self._has_changed(self._path / "sweep.json"):
            self._entries = [e for e in read_manifest(self._path)["runs"] if "file" in e]
        for entry in self._entries:
            if self._has_changed(self._path / from_stored_text(entry["file"])):
                run = planned_run(self._path, entry)
                yield from [run] * run.started
        if self._path.is_file() and self._has_changed(self._path):
            yield Run(self._path)
        took = time.monotonic() - began
        self._next_look = time.monotonic() + min(max(LEAST_GAP_SECONDS, took / MOST_SHARE), 30)
