"""Takes one case through its faults, and checks what is left after each."""

import shutil
from collections import Counter
from pathlib import Path

from soak.cases import EXAMPLES, Case, Fault
from soak.faults import Disk, allowed_exits, inject
from soak.watching import Watched
from support.cli import Images, Run, command

FINISHED, BAD_INPUT, DIVERGED = 0, 2, 3
REPLAYED = ["weights", "commits", "evals", "order"]


class TrialError(Exception):
    pass


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise TrialError(otherwise)


class Trial:
    """`log` tells what was done, and `counts` which faults struck a live process."""

    def __init__(self, case: Case, disk: Disk, patience: float) -> None:
        self.case = case
        self.folder = disk.folder / "case"
        self.log: list[str] = []
        self.counts: Counter[str] = Counter()
        self._disk = disk
        self._patience = patience
        self._output = ""
        self._is_sweep = case.command == "sweep"
        shutil.rmtree(self.folder, ignore_errors=True)
        for name in ("whole", "struck"):
            (self.folder / name).mkdir(parents=True)
        if "--data images" in case.flags:
            Images(self.folder / "images", EXAMPLES)

    def is_accepted(self) -> bool:
        """Also makes the uninterrupted result, if there is one to compare with."""
        simulated = self.case.clock == "sim"
        code = self._execute(self._start("whole") if simulated else f"check {self.case.flags}")
        require(code in (FINISHED, BAD_INPUT, DIVERGED), "it fails without any fault")
        return code != BAD_INPUT

    def carry_out(self) -> None:
        for fault in self.case.faults:
            self._strike(fault)
        code = self._carry_on(None)
        require(code in (FINISHED, DIVERGED), "it cannot be carried on")
        runs = self._read("struck")
        left = {path for path in (self.folder / "struck").rglob("*") if path.is_file()}
        left -= {run.path for run in runs.values()} | {self.folder / "struck/sweep.json"}
        left = {path for path in left if not path.suffix.startswith(".kept-")}
        require(not left, f"it leaves {sorted(path.name for path in left)} behind")
        if self.case.clock == "sim":
            self._compare(runs, self._read("whole"))
        else:
            self._replay(runs["run.h5"], code)

    def _start(self, part: str) -> str:
        out = part if self._is_sweep else f"{part}/run.h5"
        return f"{self.case.command} {self.case.flags} --quiet --out {out}"

    def _stamps(self, pattern: str) -> dict[Path, int]:
        """Each publication renames a new file into place."""
        paths = (self.folder / "struck").rglob(pattern)
        return {path: path.stat().st_mtime_ns for path in paths}

    def _execute(self, words: str, fault: Fault | None = None) -> int:
        self.log.append(f"$ parasol {words}")
        before = self._stamps("*.h5")
        with Watched(command(words), self.folder, self._patience) as watched:
            if fault and fault.after_write:
                watched.wait_for(lambda: self._stamps("*.h5") != before)
            moment = watched.seconds + (fault.delay if fault else 0)
            if fault and watched.wait_for(lambda: watched.seconds >= moment):
                self.log.append(f"  {fault}")
                inject(fault, watched, self._disk)
            try:
                code = watched.finish()
            finally:
                self._disk.clear()
                self._output = watched.output()
                self.log += [f"  {line}" for line in self._output.splitlines()]
        self.log.append(f"  exit {code}")
        return code

    def _carry_on(self, fault: Fault | None) -> int:
        resumes = (self.folder / "struck/run.h5").exists()
        had_checkpoint = bool(self._stamps("*.checkpoint"))
        code = self._execute(
            "resume struck/run.h5 --quiet" if resumes else self._start("struck"), fault
        )
        if resumes and had_checkpoint:
            require("starting over" not in self._output, "it ignores its checkpoint")
        self.counts["resumes from a checkpoint"] += had_checkpoint
        return code

    def _strike(self, fault: Fault) -> None:
        before = self._stamps("*.h5")
        code = self._carry_on(fault)
        runs = self._read("struck")
        require(before.keys() <= {run.path for run in runs.values()}, "a run file is gone")
        if code in (FINISHED, DIVERGED):
            return
        require(code in allowed_exits(fault), f"{fault.kind} ends in exit code {code}")
        self.counts[fault.kind] += 1
        if code == 1:
            require("cannot write struck" in self._output, "the message does not name the path")
        for run in runs.values():
            if run.status == "interrupted":
                require(Path(f"{run.path}.checkpoint").exists(), "a signal leaves no checkpoint")

    def _read(self, part: str) -> dict[str, Run]:
        runs = {}
        for path in (self.folder / part).rglob("*.h5"):
            try:
                runs[path.name] = Run(path)
                runs[path.name].assert_whole()
            except (AssertionError, KeyError, OSError, ValueError) as error:
                raise TrialError(
                    f"{part}/{path.name} is not readable and whole: {error!r}"
                ) from error
        return runs

    def _compare(self, runs: dict[str, Run], expected: dict[str, Run]) -> None:
        require(runs.keys() == expected.keys(), "it has other runs than the uninterrupted one")
        for name, run in runs.items():
            whole = expected[name]
            for key in ("status", "reason", "samples", "warnings"):
                require(run.attrs[key] == whole.attrs[key], f"wrong resume: its {key} differs")
            require(run.data.keys() == whole.data.keys(), "wrong resume: it has other datasets")
            _require_same_bits(run, whole, None)

    def _replay(self, run: Run, code: int) -> None:
        again = self._execute("replay struck/run.h5 --quiet --out whole/run.h5")
        require(again == code, "wrong resume: it does not replay")
        # Under the real clock, evaluations that are under way when a run diverges may be dropped.
        groups = REPLAYED if code == FINISHED else ["weights", "commits", "order"]
        _require_same_bits(run, self._read("whole")["run.h5"], groups)
        if code != FINISHED:
            return
        config, samples = run.config, run.attrs["samples"]
        if "steps" in config:
            require(samples == config["steps"] * config["workers"], "wrong resume: steps are lost")
        if "epochs" in config:
            # Unless workers retire, the last window of batches of 4 may overshoot.
            beyond = samples - config["epochs"] * EXAMPLES
            most = 1 if config["retire"] else 4 * config["window"]
            require(0 <= beyond < most, "wrong resume: examples are lost")
        require(samples >= config.get("max-samples", 0), "wrong resume: it ends early")


def _require_same_bits(run: Run, other: Run, groups: list[str] | None) -> None:
    try:
        run.assert_same_bits(other, groups)
    except (AssertionError, KeyError) as error:
        raise TrialError(f"wrong resume: {run.path.name} differs in {error}") from error
