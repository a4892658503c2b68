"""Carries out a paper's sweeps in one folder."""

import contextlib
import csv
import hashlib
import shlex
import sys
import tempfile
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from textwrap import shorten

from parasol.collection import Runs
from parasol.launch import flags_of
from parasol.loading import load
from parasol.papers.model import Sweep
from parasol.papers.stored import SUFFIX, ReducedRun, read_stored, record_of, write_stored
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
    #: A folder of reduced runs at full scale. Those in it are not redone, and new ones join them.
    stored: Path | None = None
    _costs: dict[tuple[str, ...], dict[str, Cost]] = field(default_factory=dict)

    def _words(self, sweep: Sweep, start: Path = Path()) -> tuple[str, ...]:
        """Without `start`, as typed in the paper's folder, and so the same on every machine."""
        settings = {**(sweep.quick if self.quick else {}), **sweep.chosen}
        if sweep.rule:
            settings["rule"] = str(start / sweep.rule)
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
        _, *flags = self._words(sweep, start=self.paper_folder)
        data = [f"--data={self.data}"] if self.data and sweep.data else []
        return ["sweep", str(self._plan(sweep)), *flags, *data, *self._model(sweep), *self.flags]

    def _plan(self, sweep: Sweep) -> Path:
        return self.paper_folder / "sweeps" / f"{sweep.name}.toml"

    def _stored_file(self, part: Sweep) -> Path | None:
        """Named by the settings and not by the code, so that it outlasts a build."""
        if self.stored is None or part.reduce is None:
            return None
        plan = tomllib.loads(self._plan(part).read_text("utf-8-sig"))
        key = (plan, sorted(self._words(part)), part.reduce.__name__)
        digest = hashlib.sha256(repr(key).encode()).hexdigest()
        return self.stored / f"{part.name}-{digest[:10]}{SUFFIX}"

    def _parts(self, sweep: Sweep) -> list[Sweep]:
        return sweep.parts() if self.stored and sweep.reduce else [sweep]

    def to_do(self, sweeps: Iterable[Sweep]) -> list[Sweep]:
        """Their parts that are not stored, each once."""
        parts = {
            self._stored_file(part) or self._words(part): part
            for sweep in sweeps
            for part in self._parts(sweep)
        }
        return [part for key, part in parts.items() if not (isinstance(key, Path) and key.exists())]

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

    def cost(self, sweeps: Iterable[Sweep]) -> Cost:
        """Of the runs that are still to do, each counted once."""
        by_identity: dict[str, Cost] = {}
        for sweep in self.to_do(sweeps):
            if (words := self._words(sweep)) not in self._costs:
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
        parts = self.to_do(sweeps)
        for number, part in enumerate(parts, 1):
            # Another machine may have stored it meanwhile.
            if not self.to_do([part]):
                continue
            words = " ".join(self._words(part))
            print(f"[{number}/{len(parts)}] {shorten(words, 90)}", file=sys.stderr)
            self._sweep(part, "--no-wait")
            if self._stored_file(part) and _have_ended(runs := load(self._folder(part))):
                self._reduced(part, runs)

    def _sweep(self, part: Sweep, *flags: str) -> None:
        out = f"--out={self._folder(part)}"
        call(*self._command(part), *flags, out, summary=False)

    def results(self, sweep: Sweep) -> Runs:
        parts = [self._results_of_part(part) for part in self._parts(sweep)]
        return parts[0] if len(parts) == 1 else Runs([run for part in parts for run in part])

    def _results_of_part(self, part: Sweep) -> Runs:
        file = self._stored_file(part)
        if file and file.exists():
            return Runs(read_stored(file))
        folder = self._folder(part)
        if not _have_ended(runs := load(folder)):
            self._sweep(part)
            runs = load(folder)
        return self._reduced(part, runs)

    def _reduced(self, part: Sweep, runs: Runs) -> Runs:
        """Stores them too, if the part has a file."""
        if part.reduce is None:
            return runs
        records = [record_of(run, part.reduce) for run in runs]
        if file := self._stored_file(part):
            name, *flags = self._words(part)
            command = shlex.join(["parasol", "sweep", f"sweeps/{name}.toml", *flags])
            write_stored(file, command, records)
        return Runs([ReducedRun(record) for record in records])


def _have_ended(runs: Runs) -> bool:
    return all(run.status in ("finished", "diverged") for run in runs)
