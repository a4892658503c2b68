"""For figures with settings on their axes: one measured point for each group of seeds."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from parasol.collection import Runs
from parasol.errors import InputError
from parasol.groups import Group, needed
from parasol.intervals import interval
from parasol.measures import Measure, choose_measure, is_unresolved
from parasol.metrics import is_on_test_set
from parasol.plots.options import Options
from parasol.settings import Value, is_number, listed, short_name


@dataclass(frozen=True)
class Point:
    group: Group
    #: By seed, as they are drawn.
    values: list[float]
    #: Why there is no mean; otherwise empty.
    problem: str
    unresolved: bool = False

    @property
    def mean(self) -> float:
        return math.nan if self.problem else interval(self.values).mean


#: By the values of the settings on the axes.
Points = dict[tuple[Value, ...], Point]


def measure_of(runs: Runs, options: Options) -> Measure:
    """What was asked for, or else what the runs were tuned by."""
    metric = options.metric or runs.metric
    target = runs.target_for(metric) if options.target is None else options.target
    if options.target is not None and options.measure not in (None, "time-to-target"):
        raise InputError(f"--target has no effect on the measure {options.measure}: remove it")
    usual = runs.tuning.criterion if runs.tuning and runs.are_trials else "final"
    if target is not None and (options.target is not None or not options.metric):
        usual = "time-to-target"
    elif usual == "time-to-target":
        usual = "final"
    name = options.measure or usual
    return choose_measure(name, runs.runs, metric, target, options.higher_is_better)


def _judge_of(runs: Runs, options: Options, shown: Measure) -> Measure:
    """What picks among trials that share a place. The test set never does."""
    tuning = runs.tuning
    if tuning and (is_on_test_set(options.metric or runs.metric) or shown.higher_is_better is None):
        return choose_measure(tuning.criterion, runs.runs, tuning.metric, tuning.target)
    return shown


def point_of(group: Group, measure: Measure) -> Point:
    values = [measure.of(run) * (100 if measure.percent else 1) for run in group.runs]
    reached = sum(map(math.isfinite, values))
    missed = f"reached {reached}/{len(values)}" if reached < len(values) else ""
    problem = group.shortfall or missed
    resolutions = [] if problem else [measure.resolution(run) for run in group.runs]
    return Point(group, values, problem, any(resolutions) and is_unresolved(values, resolutions))


def choose_settings(
    runs: Runs, given: Sequence[str | Sequence[str] | None], taken: Sequence[str | None] = ()
) -> tuple[Runs, list[str]]:
    """Fills in the axes that were not named, from the settings that are not `taken`. A tuned
    setting is shown on the trials."""
    if any(len(listed(name)) > 1 for name in given):
        raise InputError("only curves take several of --x or --y: give one")
    names = [short_name(listed(name)[0]) if name else None for name in given]
    pool = runs.trials if runs.trial_runs and runs.tuning else runs
    numeric = [n for n in pool.differing if any(is_number(g.settings.get(n)) for g in pool.groups)]
    spare = [n for n in dict.fromkeys(pool.tuned + numeric + pool.differing) if n not in names]
    spare = [name for name in spare if name not in ("rule", *taken)]
    if names.count(None) > len(spare):
        raise InputError(f"this figure needs runs that differ in {len(names)} of their settings")
    chosen = [name or spare.pop(0) for name in names]
    shown = pool if any(name in runs.tuned for name in chosen) else runs
    for name in chosen:
        shown.check_setting(name)
    if "seed" in chosen or len(set(chosen)) < len(chosen):
        raise InputError("the axes must be different settings, and not the seed")
    return shown, chosen


def _split_series(runs: Runs, axes: Sequence[str]) -> tuple[list[str], list[list[Group]]]:
    """Lines or panels: the groups that agree on all that is neither an axis nor tuned. The settings
    that tell those apart come first."""
    groups = [group for group in runs.groups if all(name in group.settings for name in axes)]
    if not groups:
        raise InputError(f"no run has both {' and '.join(axes)}: choose other settings")
    others = [name for name in runs.differing if name not in (*axes, *runs.tuned)]
    # Only among trials may the best stand for the rest: on results, that would be cherry-picking.
    others += [] if runs.are_trials else [name for name in runs.tuned if name not in axes]
    rule = ["rule"] if "rule" in others else []
    names = rule + needed(groups, [*rule, *axes], others)
    series = defaultdict(list)
    for group in groups:
        series[group.key(names)].append(group)
    return names, list(series.values())


def rules_with(runs: Runs, *names: str) -> set[str]:
    return {group.rule for group in runs.groups if all(name in group.settings for name in names)}


def measured_series(
    runs: Runs, axes: Sequence[str], measure: Measure, options: Options
) -> tuple[list[str], list[Points]]:
    """As _split_series(). Of candidates that share a place, and differ in another tuned setting,
    each has the best."""
    judge = _judge_of(runs, options, measure)

    def rank(group: Group) -> float:
        point = point_of(group, judge)
        return math.inf if point.problem else point.mean * (-1 if judge.higher_is_better else 1)

    def points_of(groups: Sequence[Group]) -> Points:
        sharing = defaultdict(list)
        for group in groups:
            sharing[tuple(group.settings[name] for name in axes)].append(group)
        return {
            place: point_of(min(rivals, key=rank) if len(rivals) > 1 else rivals[0], measure)
            for place, rivals in sharing.items()
        }

    names, series = _split_series(runs, axes)
    return names, [points_of(groups) for groups in series]


def remarks_on(points: Sequence[Point]) -> list[str]:
    """What a figure of these points must own up to."""
    unresolved = any(point.unresolved for point in points)
    return ["evaluations lie too far apart to resolve some times"] * unresolved
