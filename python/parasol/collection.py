"""Several runs, as data frames."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from parasol.errors import InputError, unknown
from parasol.groups import Group, differing, group_runs
from parasol.measures import final
from parasol.metrics import usual_metric
from parasol.notes import about_groups, about_warnings
from parasol.runfile import Run, Tables
from parasol.settings import flatten, plain, same_value, to_text

NO_METRICS = ("version", "samples", "tokens", "rounds", "time", "wall_time")


def python_strings() -> AbstractContextManager[None]:
    """For frames with settings in them, since Arrow's strings refuse a path that is not UTF-8."""
    return pd.option_context("mode.string_storage", "python")


@dataclass(frozen=True)
class Tuning:
    axes: tuple[str, ...]
    criterion: str
    metric: str
    target: float | None


def matches(run: Run, conditions: Mapping[str, object]) -> bool:
    """A list or a tuple allows any of its values."""
    return all(
        same_value(run.settings.get(name), wanted)
        or (
            isinstance(wanted, tuple) and any(same_value(run.settings.get(name), w) for w in wanted)
        )
        for name, wanted in conditions.items()
    )


@dataclass(frozen=True, repr=False)
class Runs(Tables):
    """What load() returns. Of a tuned sweep it holds the results; the rest is under `trials`."""

    runs: Sequence[Run]
    #: The settings that a sweep varied.
    axes: Sequence[str] = ()
    tuning: Tuning | None = None
    trial_runs: Sequence[Run] = ()
    #: What the sweeps warned of, and what loading left out.
    source_notes: Sequence[str] = ()
    are_trials: bool = False
    #: The copies and replays of other runs.
    repeats: Sequence[Run] = ()
    #: The runs that where() has chosen these from.
    chosen_from: "Runs | None" = None

    def __len__(self) -> int:
        return len(self.runs)

    def __iter__(self) -> Iterator[Run]:
        return iter(self.runs)

    def __getitem__(self, index: int) -> Run:
        return self.runs[index]

    def __repr__(self) -> str:
        return f"<{len(self)} runs in {len(self.groups)} groups>"

    @property
    def trials(self) -> "Runs":
        if self.are_trials:
            return self
        if not self.trial_runs:
            raise InputError("these runs have no tuning trials: give a sweep with [tune]")
        return replace(self, runs=self.trial_runs, are_trials=True)

    def where(self, conditions: Mapping[str, object] | None = None, **more: object) -> "Runs":
        """The runs with these settings, as in where(rule=["agn", "adag"], workers=8)."""
        wanted = flatten(plain({**(conditions or {}), **more}))
        for name in wanted:
            self.check_setting(name)
        kept = [run for run in self.runs if matches(run, wanted)]
        if not kept:
            text = " and ".join(f"{name}={to_text(value)}" for name, value in wanted.items())
            raise InputError(f"no run has {text}: check the values")
        # Trials have seeds of their own.
        wanted.pop("seed", None)
        trials = [run for run in self.trial_runs if matches(run, wanted)]
        return replace(self, runs=kept, trial_runs=trials, chosen_from=self.chosen_from or self)

    def one(self, **conditions: object) -> Run:
        """The only run with these settings."""
        found = self.where(conditions)
        if len(found) > 1:
            names = ", ".join(found.differing or ["seed"])
            raise InputError(f"{len(found)} runs match, which differ in {names}: name that too")
        return found[0]

    def check_setting(self, name: str) -> None:
        if not any(name in run.settings for run in self.runs):
            raise unknown("setting", name, sorted({n for run in self.runs for n in run.settings}))

    @cached_property
    def groups(self) -> list[Group]:
        return group_runs(self.runs)

    @cached_property
    def differing(self) -> list[str]:
        return differing(self.groups, self.axes)

    @cached_property
    def row_names(self) -> list[str]:
        """The settings that say what a row of a table is."""
        named = ["name"] * any("name" in group.settings for group in self.groups)
        return list(dict.fromkeys([*named, "rule", *self.differing, *self.tuned]))

    @cached_property
    def notes(self) -> list[str]:
        """What a reader of the results should know."""
        groups = about_groups(self.groups, self.differing)
        return [*self.source_notes, *groups, *about_warnings(self.groups, self.differing)]

    @property
    def tuned(self) -> list[str]:
        return list(self.tuning.axes) if self.tuning else []

    @property
    def metric(self) -> str:
        """What tables and plots show unless they are told."""
        return self.tuning.metric if self.tuning and self.are_trials else self._usual_metric

    @cached_property
    def _usual_metric(self) -> str:
        """Runs that go by different ones have only the loss in common."""
        started = [run for run in self.runs if run.started]
        started = started or [run for run in self.trial_runs if run.started] or [self[0]]
        usual = {usual_metric(run) for run in started}
        return usual.pop() if len(usual) == 1 else "test_loss"

    def target_for(self, metric: str) -> float | None:
        """The one that the runs were tuned for or stopped at, if it is a value of this metric."""
        if self.tuning and self.tuning.target is not None:
            if self.tuning.metric.removeprefix("val_") in (metric, metric.partition("_")[2]):
                return self.tuning.target
            return None
        targets = {run.settings.get("target") for run in self.runs}
        target = targets.pop()
        fits = not targets and all(metric == usual_metric(run) for run in self if run.started)
        return target if fits and isinstance(target, float) else None

    def _identifying(self, run: Run) -> dict[str, object]:
        names = [*self.row_names, "seed"]
        known = run.attrs | run.deciding | run.settings
        return {name: known.get(name) for name in names}

    @property
    def frame(self) -> pd.DataFrame:
        """A row for each run: the settings that differ, its status and its final metrics."""
        records = [
            self._identifying(run)
            | {"status": run.status}
            | {name: final(run, name) for name in run.columns("evals") if name not in NO_METRICS}
            | {"path": run.path if run.started else None}
            for run in self.runs
        ]
        with python_strings():
            return pd.DataFrame(records)

    def table(self, group: str) -> pd.DataFrame:
        """That group's rows from all runs, with `run`, a row of `frame`, and the settings."""
        frames = []
        for index, run in enumerate(self.runs):
            frame = run.table(group)
            for name, value in ({"run": index} | self._identifying(run)).items():
                # steps/ has an lr of its own, for one.
                with python_strings():
                    column = pd.Series([value] * len(frame))
                frame[f"run.{name}" if name in frame else name] = column
            frames.append(frame)
        return pd.concat([f for f in frames if len(f)] or frames, ignore_index=True)
