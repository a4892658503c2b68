"""One number from a run. It is NaN where the run has not finished, so that no early value can pass
for a result."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from parasol.errors import InputError, unknown
from parasol.metrics import (
    direction,
    is_accuracy,
    is_on_test_set,
    known_direction,
    picking_metric,
    usual_metric,
    values_of,
)
from parasol.positions import positions
from parasol.runfile import Array, Run

# A time to target is unresolved if it may be off by more than this share.
MOST_TIME_ERROR = 0.25
# Where a file does not say how many labels an accuracy counts.
USUAL_LABELS = 5000
EPSILON = float(np.finfo(float).eps)


def final(run: Run, metric: str | None = None) -> float:
    """Of the final centre. By default the metric that the run's `target` goes by."""
    if run.status != "finished":
        return math.nan
    return float(values_of(run, metric or usual_metric(run))[-1])


def best(run: Run, metric: str | None = None, *, higher_is_better: bool | None = None) -> float:
    """The value at the evaluation that did best on the validation set. Without such a set the
    metric picks its own best, which flatters a test score.

    `higher_is_better` is for a metric whose direction the run does not declare.
    """
    if run.status != "finished":
        return math.nan
    metric = metric or usual_metric(run)
    values, picking = values_of(run, metric), values_of(run, picking_metric(run, metric))
    pick = np.nanargmax if direction(run, metric, higher_is_better) else np.nanargmin
    return math.nan if np.isnan(picking).all() else float(values[pick(picking)])


def picks_on_test_set(run: Run, metric: str) -> bool:
    """Whether best() does."""
    return is_on_test_set(picking_metric(run, metric))


def _first_to_meet(
    run: Run, target: float, metric: str | None, higher_is_better: bool | None
) -> int | None:
    """A row of evals/."""
    metric = metric or usual_metric(run)
    if not math.isfinite(target) or (is_accuracy(metric) and not 0 <= target <= 1):
        raise InputError(f"the target cannot be {target:g}: give a number, 0 to 1 for an accuracy")
    if not run.started:
        return None
    values = values_of(run, metric)
    met = values >= target if direction(run, metric, higher_is_better) else values <= target
    return int(met.argmax()) if met.any() else None


def time_to_target(
    run: Run,
    target: float,
    metric: str | None = None,
    x: str = "time",
    *,
    higher_is_better: bool | None = None,
) -> float:
    """When an evaluation first met the target: infinite if the run ended without, NaN if it still
    may. `x` may also be samples, commits or bytes."""
    row = _first_to_meet(run, target, metric, higher_is_better)
    if row is not None:
        return float(positions(run, "evals", x)[row])
    return math.inf if run.started and run.status in ("finished", "diverged") else math.nan


def time_resolution(run: Run, target: float, metric: str, higher_is_better: bool | None) -> float:
    """How much sooner than time_to_target() the centre may have met it, between evaluations.

    It says nothing of an earlier touch that no evaluation saw.
    """
    row = _first_to_meet(run, target, metric, higher_is_better)
    if row is None:
        return math.nan
    updates, seconds = (np.diff(run.column(name), prepend=0)[row] for name in ("version", "time"))
    return float(seconds) if updates > 1 else 0.0


def may_hide_a_touch(run: Run, target: float, metric: str, higher_is_better: bool | None) -> bool:
    """Whether a noisy curve came so near the target, beside a long gap in its evaluations, that it
    may have met it there. Its largest fall before it met the target stands for the noise."""
    if run.status != "finished":
        return False
    row = _first_to_meet(run, target, metric, higher_is_better)
    rows = slice(None if row is None else row + 1)
    sign = 1 if direction(run, metric, higher_is_better) else -1
    values, times = sign * values_of(run, metric)[rows], run.column("time")[rows]
    noise = np.max(-np.diff(values), initial=0)
    is_near = np.maximum(values[:-1], values[1:]) + 2 * noise >= sign * target
    is_long = np.diff(times) > MOST_TIME_ERROR * times[-1]
    has_updates = np.diff(run.column("version")[rows]) > 1
    return bool(noise > 0 and np.any(is_near & is_long & has_updates))


def is_unresolved(times: Sequence[float], resolutions: Sequence[float]) -> bool:
    """Of a mean over seeds."""
    return sum(resolutions) > MOST_TIME_ERROR * sum(times)


def _errors(run: Run, metric: str, higher_is_better: bool | None) -> Array:
    """What the metric stands for, raised to the least that it can tell from 0."""
    values = values_of(run, metric)
    higher = direction(run, metric, higher_is_better)
    if higher and metric.endswith("psnr"):
        values = 10 ** (-values / 10)
    elif higher:
        if (values < 0).any() or (values > 1).any():
            raise InputError(f"{metric} is no share from 0 to 1, so it has no area: use a loss")
        labels = run.attrs.get(f"{metric.partition('_')[0]}_labels", USUAL_LABELS)
        return np.asarray(np.maximum(1 - values, 0.5 / labels))
    scale = values[0] if values[0] > 0 else 1
    # Rounding may take a gap just below 0.
    if (values < -math.sqrt(EPSILON) * scale).any():
        raise InputError(f"{metric} falls below 0, so it has no area: use another metric")
    # A problem's gap is a square of float64 differences, and so resolves far more.
    rounding = EPSILON**2 if "gap" in run.columns("evals") else EPSILON
    return np.asarray(np.maximum(values, rounding * scale))


def area(run: Run, metric: str | None = None, *, higher_is_better: bool | None = None) -> float:
    """The area under the log curve, per second: the mean over time of log10 of the metric or,
    where higher is better, of the error that it stands for. No error counts as half a label's."""
    if run.status != "finished":
        return math.nan
    heights = np.log10(_errors(run, metric or usual_metric(run), higher_is_better))
    time = run.column("time")
    if time[-1] == time[0]:
        return float(heights[-1])
    return _integral(time, heights) / float(time[-1] - time[0])


def speed_up(
    run: Run,
    baseline: Run,
    target: float,
    metric: str | None = None,
    *,
    higher_is_better: bool | None = None,
) -> float:
    """How many times sooner than the baseline the run met the target. NaN unless both did."""
    own, other = (
        time_to_target(each, target, metric, higher_is_better=higher_is_better)
        for each in (run, baseline)
    )
    return other / own if 0 < own < math.inf and other < math.inf else math.nan


def spent(run: Run, x: str) -> float:
    """The time, samples or bytes up to the final evaluation."""
    return float(positions(run, "evals", x)[-1]) if run.status == "finished" else math.nan


def throughput(run: Run) -> float:
    """Samples per second on the run's clock."""
    if run.status != "finished" or run.attrs["samples"] == 0:
        return math.nan
    return float(run.attrs["samples"] / run.column("order/time")[-1])


def mean_staleness(run: Run) -> float:
    staleness = run.column("commits/staleness") if run.status == "finished" else np.empty(0)
    return float(staleness.mean()) if len(staleness) else math.nan


def _integral(x: Array, y: Array) -> float:
    return float(np.sum(np.diff(x) * (y[1:] + y[:-1]) / 2))


def training_curve(run: Run, width: float = 5, every: float = 1) -> tuple[Array, Array]:
    """Seconds, and the workers' mean accuracy on their own batches, as Hermans (2017) draws it.

    Time starts at the first step. The point at t averages the steps in [t, t + width), and is left
    out if there are none.
    """
    if not run.started or np.isnan(run.column("steps/accuracy")).all():
        raise InputError(f"{run.path.name} logs no training accuracy: use a run of a classifier")
    time = run.column("steps/time")
    order = np.argsort(time, kind="stable")
    time = time[order] - time[order[0]]
    sums = np.concatenate([[0], np.cumsum(run.column("steps/accuracy")[order])])
    starts = every * np.arange(math.floor(time[-1] / every) + 1)
    first, last = np.searchsorted(time, starts), np.searchsorted(time, starts + width)
    kept = last > first
    return starts[kept], (sums[last] - sums[first])[kept] / (last - first)[kept]


def temporal_efficiency(run: Run, other: Run, width: float = 5, every: float = 1) -> float:
    """Hermans' E: the area under the run's training curve over that under the other's, up to the
    earlier end. Above 1, the run is ahead."""
    if run.status != "finished" or other.status != "finished":
        return math.nan
    curves = [training_curve(each, width, every) for each in (run, other)]
    if min(time[-1] for time, _ in curves) == 0:
        raise InputError(f"a run lasts under {every:g} s: give a smaller width and every")
    return ratio_of_areas(*curves)


def ratio_of_areas(curve: tuple[Array, Array], other: tuple[Array, Array]) -> float:
    """Up to the earlier end."""
    end = min(curve[0][-1], other[0][-1])
    areas = []
    for time, accuracy in (curve, other):
        knots = np.append(time[time < end], end)
        areas.append(_integral(knots, np.interp(knots, time, accuracy)))
    return areas[0] / areas[1]


@dataclass(frozen=True)
class Measure:
    """One of the above, ready for any run."""

    of: Callable[[Run], float]
    label: str
    #: None if nobody has said.
    higher_is_better: bool | None
    percent: bool = False
    #: How far below its value the truth may lie.
    resolution: Callable[[Run], float] = lambda _: 0.0


MEASURES = ("final", "best", "time-to-target", "area")


def _best_label(runs: Sequence[Run], metric: str) -> str:
    words = metric.replace("_", " ")
    finished = [run for run in runs if run.status == "finished"]
    if any(picks_on_test_set(run, metric) for run in finished):
        return f"best {words}, picked on the test set"
    return f"{words} at the best validation" if is_on_test_set(metric) else f"best {words}"


def choose_measure(
    name: str,
    runs: Sequence[Run],
    metric: str,
    target: float | None = None,
    higher_is_better: bool | None = None,
) -> Measure:
    words, accuracy = metric.replace("_", " "), is_accuracy(metric)
    higher = known_direction(runs, metric, higher_is_better)
    unit = " (%)" if accuracy else ""
    if name == "final":
        return Measure(lambda run: final(run, metric), f"final {words}{unit}", higher, accuracy)
    if name == "best":
        label = _best_label(runs, metric) + unit
        return Measure(lambda r: best(r, metric, higher_is_better=higher), label, higher, accuracy)
    if name == "area":
        error = words.replace("accuracy", "error").replace("psnr", "squared error")
        label = f"mean log10 (1 - {words})" if higher and error == words else f"mean log10 {error}"
        return Measure(lambda run: area(run, metric, higher_is_better=higher), label, False)
    if name != "time-to-target":
        raise unknown("measure", name, MEASURES)
    if target is None:
        raise InputError("time-to-target needs its target: add --target")
    goal = f"{100 * target:.6g}%" if accuracy else f"{target:g}"
    return Measure(
        lambda run: time_to_target(run, target, metric, higher_is_better=higher),
        f"time to {words} {goal} (s)",
        higher_is_better=False,
        resolution=lambda run: time_resolution(run, target, metric, higher),
    )
