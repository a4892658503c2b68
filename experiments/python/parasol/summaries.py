"""A row of numbers for each group of seeds."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from parasol import measures
from parasol.collection import Runs
from parasol.errors import InputError
from parasol.groups import Group, needed
from parasol.intervals import Interval, difference, interval, ratio
from parasol.loading import Source, load
from parasol.runfile import Run
from parasol.settings import flatten

TASK = ("problem", "model", "data")


@dataclass(frozen=True)
class Row:
    """An interval is NaN unless every run of the group counts towards it."""

    group: Group
    #: By name: final, best, staleness, and where they apply time_to_target, speed_up, difference.
    values: dict[str, Interval]
    reached: int
    is_baseline: bool


@dataclass(frozen=True)
class Summary:
    names: list[str]
    metric: str
    target: float | None
    rows: list[Row]
    #: Where some row differs from its baseline, beyond what was named or tuned.
    confounders: list[str]

    def frame(self) -> pd.DataFrame:
        records = []
        for row in self.rows:
            record: dict[str, object] = {n: row.group.settings.get(n) for n in self.names}
            record |= {"runs": len(row.group.runs), "status": row.group.shortfall or "finished"}
            record["metric"] = self.metric
            if self.target is not None:
                record |= {"goal": self.target, "reached": row.reached}
            for name, value in row.values.items():
                record |= {name: value.mean, f"{name}_low": value.low, f"{name}_high": value.high}
            if "difference" in row.values:
                record["paired"] = row.values["difference"].paired
            records.append(record)
        return pd.DataFrame(records)


def parse_condition(text: str) -> dict[str, object]:
    """NAME=VALUE, or a rule's name."""
    name, equals, value = text.partition("=")
    return {name.strip(): value.strip()} if equals else {"rule": text.strip()}


def _baselines(runs: Runs, condition: Mapping[str, object]) -> list[Group | None]:
    """For each group, the baseline that agrees with it wherever the baselines differ."""
    chosen = {id(run) for run in runs.where(condition)}
    candidates = [group for group in runs.groups if id(group.runs[0]) in chosen]
    untuned = [name for name in runs.differing if name not in runs.tuned]
    names = needed(candidates, [], untuned + runs.tuned)
    # Results on different tasks cannot be compared, unless the task is what is being compared.
    if not any(name in TASK for name in flatten(condition)):
        names = [*dict.fromkeys([*names, *TASK])]
    by_key = {group.key(names): group for group in candidates}
    found = [by_key.get(group.key(names)) for group in runs.groups]
    if len(candidates) < len(found) and sum(group is not None for group in found) == len(
        candidates
    ):
        shared = ", ".join(name for name in names if name in runs.differing)
        raise InputError(
            f"no other row shares the baseline's {shared}: "
            "choose another, or name it fully with a further --baseline NAME=VALUE"
        )
    return found


def _by_seed(group: Group, measure: Callable[[Run], float]) -> list[tuple[int, float]]:
    return [(run.seed, math.nan if group.shortfall else measure(run)) for run in group.runs]


def summarise(
    runs: Runs,
    metric: str | None = None,
    target: float | None = None,
    baseline: str | Mapping[str, object] | None = None,
) -> Summary:
    metric = metric or runs.metric
    goal = runs.target_for(metric) if target is None else target

    def final(run: Run) -> float:
        return measures.final(run, metric)

    def time(run: Run) -> float:
        return math.nan if goal is None else measures.time_to_target(run, goal, metric)

    columns = {"final": final, "best": lambda run: measures.best(run, metric)}
    if goal is not None:
        columns["time_to_target"] = time
    columns["staleness"] = measures.mean_staleness

    condition = parse_condition(baseline) if isinstance(baseline, str) else baseline
    others: Sequence[Group | None] = (
        _baselines(runs, condition) if condition else [None] * len(runs.groups)
    )
    rows = []
    for group, other in zip(runs.groups, others, strict=True):
        values = {
            name: interval(value for _, value in _by_seed(group, measure))
            for name, measure in columns.items()
        }
        if condition and goal is not None:
            values["speed_up"] = (
                ratio(_by_seed(other, time), _by_seed(group, time)) if other else Interval()
            )
        if condition:
            values["difference"] = (
                difference(_by_seed(group, final), _by_seed(other, final)) if other else Interval()
            )
        reached = sum(math.isfinite(time(run)) for run in group.runs)
        rows.append(Row(group, values, reached, is_baseline=other is group))
    names = list(dict.fromkeys(["rule", *runs.differing, *runs.tuned]))
    confounders = [
        name
        for name in names
        if name not in (*flatten(condition or {}), *runs.tuned)
        and any(
            other and name in other.settings and group.key([name]) != other.key([name])
            for group, other in zip(runs.groups, others, strict=True)
        )
    ]
    return Summary(names, metric, goal, rows, confounders)


def summary(
    *sources: Source,
    metric: str | None = None,
    target: float | None = None,
    baseline: str | Mapping[str, object] | None = None,
) -> pd.DataFrame:
    """A row for each group of seeds, with means and the ends of their 95% intervals.

    With a baseline, such as "sync" or {"workers": 1}, also the speed-up to the target and the
    difference of the final values. The runs' notes are in the frame's attrs["notes"].
    """
    runs = load(*sources)
    frame = summarise(runs, metric, target, baseline).frame()
    frame.attrs["notes"] = list(runs.notes)
    return frame
