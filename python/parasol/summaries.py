"""A row of numbers for each group of seeds."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import pandas as pd

from parasol import measures
from parasol.collection import NO_METRICS, Runs, python_strings
from parasol.errors import InputError
from parasol.groups import Group, needed
from parasol.intervals import Interval, difference, interval, ratio
from parasol.loading import Source, load
from parasol.metrics import declared_direction, is_on_test_set, known_direction
from parasol.notes import some_rows
from parasol.runfile import Run
from parasol.settings import flatten

COSTS = ("time", "samples", "tokens", "rounds", "commits", "bytes")
TASK = ("problem", "task", "model", "data")


@dataclass(frozen=True)
class Row:
    """An interval is NaN unless every run of the group counts towards it."""

    group: Group
    #: By name: final, best, staleness, and where they apply worst_tenth, time_to_target, speed_up
    #: and difference. Then any that were asked for.
    values: dict[str, Interval]
    reached: int
    is_baseline: bool
    #: By how much the mean time to target may be too long, since evaluations lie apart.
    time_resolution: float
    unresolved: bool
    baseline_unresolved: bool


@dataclass(frozen=True)
class Summary:
    names: list[str]
    metric: str
    target: float | None
    rows: list[Row]
    #: What picked the best evaluations: validation, test, or for a metric of neither set, itself.
    best_picked_by: set[str]
    notes: list[str]
    #: By the names in the rows' values. None where nobody has said, or neither is better.
    higher_is_better: dict[str, bool | None]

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
            record.setdefault("cluster", row.group.settings.get("cluster"))
            record["shared_start"] = row.group.shares_start
            if self.target is not None:
                record |= {"time_resolution": row.time_resolution, "unresolved": row.unresolved}
            records.append(record)
        with python_strings():
            return pd.DataFrame(records)


def parse_condition(text: str) -> dict[str, object]:
    """NAME=VALUE, or a rule's name."""
    name, equals, value = text.partition("=")
    return {name.strip(): value.strip()} if equals else {"rule": text.strip()}


def _on_same_data(*groups: Group) -> bool:
    return len({group.settings.get("data_hash") for group in groups if group.started}) < 2


def _baselines(runs: Runs, condition: Mapping[str, object]) -> list[Group | None]:
    """For each group, the baseline that agrees with it wherever the baselines differ."""
    chosen = {id(run) for run in runs.where(condition)}
    candidates = [group for group in runs.groups if id(group.runs[0]) in chosen]
    untuned = [name for name in runs.differing if name not in runs.tuned]
    names = needed(candidates, [], untuned + runs.tuned)
    # Results on different tasks cannot be compared, unless the task is what is being compared.
    same_task = not any(name in TASK for name in flatten(condition))
    if same_task:
        names = [*dict.fromkeys([*names, *TASK])]
    by_key = {group.key(names): group for group in candidates}
    found = [by_key.get(group.key(names)) for group in runs.groups]
    # Nor is one path always the same data.
    if same_task:
        pairs = zip(runs.groups, found, strict=True)
        found = [other if other and _on_same_data(group, other) else None for group, other in pairs]
    if len(found) > len(candidates) == sum(group is not None for group in found):
        shared = ", ".join(name for name in names if name in runs.differing)
        raise InputError(
            f"no other row shares the baseline's {shared}: "
            "choose another, or name it fully with a further --baseline NAME=VALUE"
        )
    return found


def _by_seed(group: Group, measure: Callable[[Run], float]) -> list[tuple[int, float]]:
    return [(run.seed, math.nan if group.shortfall else measure(run)) for run in group.runs]


def _mean(group: Group, measure: Callable[[Run], float]) -> Interval:
    return interval(value for _, value in _by_seed(group, measure))


def metrics_of(runs: Runs) -> list[str]:
    names = dict.fromkeys(name for run in runs for name in run.columns("evals"))
    return [name for name in names if name not in NO_METRICS]


def _at_end(run: Run, name: str) -> float:
    if name in COSTS:
        return measures.spent(run, name)
    return measures.final(run, name) if run.has_column(name) else math.nan


def _picked_by(run: Run, metric: str) -> str:
    if measures.picks_on_test_set(run, metric):
        return "test"
    return "validation" if is_on_test_set(metric) else "itself"


def _about_comparisons(
    runs: Runs, others: Sequence[Group | None], condition: Mapping[str, object]
) -> Iterator[str]:
    if confounders := [
        name
        for name in runs.differing
        if name not in (*flatten(condition), *runs.tuned)
        and any(
            other and name in other.settings and group.key([name]) != other.key([name])
            for group, other in zip(runs.groups, others, strict=True)
        )
    ]:
        yield f"rows also differ from their baseline in {', '.join(confounders)}"


def summarise(
    runs: Runs,
    metric: str | None = None,
    target: float | None = None,
    baseline: str | Mapping[str, object] | None = None,
    *,
    best: bool = False,
    higher_is_better: bool | None = None,
    more: Iterable[str] = (),
) -> Summary:
    """Those of `more` that are COSTS or metrics are measured too, at the end of each run."""
    metric = metric or runs.metric
    goal = runs.target_for(metric) if target is None else target
    higher = known_direction(runs, metric, higher_is_better)
    pickers: set[str] = set()

    def final(run: Run) -> float:
        return measures.final(run, metric)

    def best_of(run: Run) -> float:
        if not best and (higher is None or measures.picks_on_test_set(run, metric)):
            return math.nan
        pickers.add(_picked_by(run, metric))
        return measures.best(run, metric, higher_is_better=higher)

    def time(run: Run) -> float:
        if goal is None:
            return math.nan
        return measures.time_to_target(run, goal, metric, higher_is_better=higher)

    def resolution(run: Run) -> float:
        return math.nan if goal is None else measures.time_resolution(run, goal, metric, higher)

    def is_unresolved(group: Group | None) -> bool:
        if group is None or group.shortfall:
            return False
        return measures.is_unresolved([*map(time, group.runs)], [*map(resolution, group.runs)])

    columns = {"final": final, "best": best_of}
    worst = metric.replace("_", "_client_worst_tenth_", 1)
    if worst != metric and any(worst in run.columns("evals") for run in runs):
        columns["worst_tenth"] = lambda run: (
            measures.final(run, worst) if worst in run.columns("evals") else math.nan
        )
    if goal is not None:
        columns["time_to_target"] = time
    columns["staleness"] = measures.mean_staleness
    directions: dict[str, bool | None] = {"time_to_target": False}
    directions |= dict.fromkeys(("final", "best", "worst_tenth"), higher)
    for name in more:
        if name in COSTS or name in metrics_of(runs):
            columns[name] = partial(_at_end, name=name)
            directions[name] = False if name in COSTS else declared_direction(runs, name)

    condition = parse_condition(baseline) if isinstance(baseline, str) else baseline
    others: Sequence[Group | None] = (
        _baselines(runs, condition) if condition else [None] * len(runs.groups)
    )
    rows = []
    for group, other in zip(runs.groups, others, strict=True):
        values = {name: _mean(group, measure) for name, measure in columns.items()}
        if condition and goal is not None:
            values["speed_up"] = (
                ratio(_by_seed(other, time), _by_seed(group, time)) if other else Interval()
            )
        if condition:
            values["difference"] = (
                difference(_by_seed(group, final), _by_seed(other, final)) if other else Interval()
            )
        rows.append(
            Row(
                group,
                values,
                reached=sum(math.isfinite(time(run)) for run in group.runs),
                is_baseline=other is group,
                time_resolution=_mean(group, resolution).mean,
                unresolved=is_unresolved(group),
                baseline_unresolved=is_unresolved(other),
            )
        )
    names = runs.row_names
    notes = list(_about_comparisons(runs, others, condition or {}))
    if "test" in pickers:
        notes.append("without a validation set, best is picked on the test set, which flatters it")
    if unresolved := [row.group for row in rows if row.unresolved]:
        notes.append(
            f"in {some_rows(unresolved, runs.groups, names)}, the evaluations lie too far apart to "
            "resolve the time to target: lower eval-every or eval-seconds"
        )
    if noisy := [
        row.group
        for row in rows
        if goal is not None
        and not row.unresolved
        and any(measures.may_hide_a_touch(run, goal, metric, higher) for run in row.group.runs)
    ]:
        notes.append(
            f"in {some_rows(noisy, runs.groups, names)}, a noisy curve may have touched the target "
            "between two evaluations, which would change its time and rank: lower eval-every or "
            "eval-seconds"
        )
    return Summary(names, metric, goal, rows, pickers, [*notes, *runs.notes], directions)


def summary(
    *sources: Source,
    metric: str | None = None,
    target: float | None = None,
    baseline: str | Mapping[str, object] | None = None,
    best: bool = False,
    higher_is_better: bool | None = None,
) -> pd.DataFrame:
    """A row for each group of seeds, with means and the ends of their 95% intervals.

    With a baseline, such as "sync" or {"workers": 1}, also the speed-up to the target and the
    difference of the final values. The column best is picked by validation; `best` fills it also
    where only the test set can pick. The notes are in the frame's attrs["notes"].
    """
    runs = load(*sources)
    found = summarise(runs, metric, target, baseline, best=best, higher_is_better=higher_is_better)
    frame = found.frame()
    frame.attrs["notes"] = found.notes
    return frame
