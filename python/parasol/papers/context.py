"""Carries out a paper's sweeps in one folder."""

import contextlib
import csv
import hashlib
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from textwrap import shorten

from parasol.collection import Runs
from parasol.launch import flags_of
from parasol.loading import load
from parasol.papers.model import Sweep
from parasol.process import call, output_of


@dataclass(frozen=True)
class Cost:
    core_seconds: float = 0
    disk_bytes: float = 0
    runs: int = 0


@dataclass
class PaperContext:
    paper_folder: Path
    out: Path | None
    quick: bool
    data: Path | None = None
    #: Flags for every sweep, such as --threads.
    flags: Sequence[str] = ()
    _costs: dict[tuple[str, ...], dict[str, Cost]] = field(default_factory=dict)

    def _words(self, sweep: Sweep) -> tuple[str, ...]:
        settings = {**(sweep.quick if self.quick else {}), **sweep.chosen}
        return (sweep.name, *flags_of(settings, axes=True))

    def _folder(self, sweep: Sweep) -> Path:
        """Each sweep has a manifest of its own, but all share their runs, since figures do."""
        assert self.out is not None
        digest = hashlib.sha256(repr(self._words(sweep)).encode()).hexdigest()
        folder = self.out / "sweeps" / f"{sweep.name}-{digest[:8]}"
        folder.mkdir(parents=True, exist_ok=True)
        for part in ("runs", "trials", "claims"):
            (self.out / part).mkdir(exist_ok=True)
            with contextlib.suppress(FileExistsError):
                (folder / part).symlink_to(f"../../{part}")
        return folder

    def _command(self, sweep: Sweep) -> list[str]:
        name, *flags = self._words(sweep)
        data = [f"--data={self.data}"] if self.data and sweep.data else []
        plan = self.paper_folder / "sweeps" / f"{name}.toml"
        return ["sweep", str(plan), *flags, *data, *self._model(sweep), *self.flags]

    def _model(self, sweep: Sweep) -> list[str]:
        if sweep.model is None:
            return []
        # Runs need their model again for a resume, and count it by its contents.
        folder = self.out / "models" if self.out else Path(self._scratch.name)
        if not (path := folder / f"{sweep.name}.pt").exists():
            folder.mkdir(parents=True, exist_ok=True)
            sweep.model(path)
        return [f"--model={path}"]

    @cached_property
    def _scratch(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="parasol-")

    def _distinct(self, sweeps: Iterable[Sweep]) -> dict[tuple[str, ...], Sweep]:
        return {self._words(sweep): sweep for sweep in sweeps}

    def cost(self, sweeps: Iterable[Sweep]) -> Cost:
        """Of the runs that are still to do, each counted once."""
        by_identity: dict[str, Cost] = {}
        for words, sweep in self._distinct(sweeps).items():
            if words not in self._costs:
                self._costs[words] = self._estimate(sweep)
            by_identity |= self._costs[words]
        costs = by_identity.values()
        return Cost(
            sum(c.core_seconds for c in costs), sum(c.disk_bytes for c in costs), len(costs)
        )

    def _estimate(self, sweep: Sweep) -> dict[str, Cost]:
        out = [f"--out={self.out}"] if self.out else []
        plan = output_of(*self._command(sweep), "--dry-run", "--csv", *out)
        return {
            row["identity"]: Cost(float(row["core_seconds"]), float(row["disk_bytes"]), 1)
            for row in csv.DictReader(plan.splitlines())
            if row["state"] in ("pending", "cut", "running")
        }

    def work_through(self, sweeps: Iterable[Sweep]) -> None:
        """Moves on from runs that another machine is doing, so that none stands idle."""
        distinct = self._distinct(sweeps)
        for number, (words, sweep) in enumerate(distinct.items(), 1):
            print(f"[{number}/{len(distinct)}] {shorten(' '.join(words), 90)}", file=sys.stderr)
            call(*self._command(sweep), "--no-wait", f"--out={self._folder(sweep)}", summary=False)

    def results(self, sweep: Sweep) -> Runs:
        folder = self._folder(sweep)
        runs = load(folder)
        if all(run.status in ("finished", "diverged") for run in runs):
            return runs
        call(*self._command(sweep), f"--out={folder}", summary=False)
        return load(folder)
