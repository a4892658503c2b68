"""One number from a run. It is NaN where the run has not finished, so that no early value can pass
for a result."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from parasol.errors import InputError, unknown
from parasol.positions import positions
from parasol.runfile import Array, Run

# Of these, a model goes by the first that it has, as its `target` does.
USUAL_METRICS = ("test_bpc", "test_perplexity", "test_psnr", "test_accuracy", "test_loss")


def usual_metric(run: Run) -> str:
    if run.analytic:
        return "gap"
    return next((name for name in USUAL_METRICS if name in run.columns("evals")), "test_loss")


def is_accuracy(metric: str) -> bool:
    return metric.endswith("accuracy")


def is_higher_better(metric: str) -> bool:
    return metric.endswith(("accuracy", "psnr"))


def _values(run: Run, metric: str) -> Array:
    if metric not in run.columns("evals"):
        raise unknown(f"metric in {run.path.name} called", metric, run.columns("evals"))
    return run.column(metric)


def final(run: Run, metric: str | None = None) -> float:
    """Of the final centre. By default the metric that the run's `target` goes by."""
    if run.status != "finished":
        return math.nan
    return float(_values(run, metric or usual_metric(run))[-1])


def best(run: Run, metric: str | None = None) -> float:
    """The highest accuracy or PSNR, or the lowest of any other metric, at any evaluation."""
    if run.status != "finished":
        return math.nan
    metric = metric or usual_metric(run)
    return float((np.nanmax if is_higher_better(metric) else np.nanmin)(_values(run, metric)))


def time_to_target(run: Run, target: float, metric: str | None = None, x: str = "time") -> float:
    """When an evaluation first met the target: infinite if the run ended without, NaN if it still
    may. `x` may also be samples, commits or bytes."""
    metric = metric or usual_metric(run)
    if not math.isfinite(target) or (is_accuracy(metric) and not 0 <= target <= 1):
        raise InputError(f"the target cannot be {target:g}: give a number, 0 to 1 for an accuracy")
    if not run.started:
        return math.nan
    values = _values(run, metric)
    met = values >= target if is_higher_better(metric) else values <= target
    if met.any():
        return float(positions(run, "evals", x)[met.argmax()])
    return math.inf if run.status in ("finished", "diverged") else math.nan


def area(run: Run, metric: str | None = None) -> float:
    """The area under the log curve, per second: the mean over time of log10 of the metric or, for
    an accuracy or a PSNR, of the error that it stands for."""
    if run.status != "finished":
        return math.nan
    metric = metric or usual_metric(run)
    values = _values(run, metric)
    if metric.endswith("psnr"):
        values = 10 ** (-values / 10)
    heights = np.log10(
        np.maximum(1 - values if is_accuracy(metric) else values, np.finfo(float).tiny)
    )
    time = run.column("time")
    if time[-1] == time[0]:
        return float(heights[-1])
    return _integral(time, heights) / float(time[-1] - time[0])


def speed_up(run: Run, baseline: Run, target: float, metric: str | None = None) -> float:
    """How many times sooner than the baseline the run met the target. NaN unless both did."""
    own, other = (time_to_target(each, target, metric) for each in (run, baseline))
    return other / own if 0 < own < math.inf and other < math.inf else math.nan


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
    end = min(time[-1] for time, _ in curves)
    if end == 0:
        raise InputError(f"a run lasts under {every:g} s: give a smaller width and every")
    areas = []
    for time, accuracy in curves:
        knots = np.append(time[time < end], end)
        areas.append(_integral(knots, np.interp(knots, time, accuracy)))
    return areas[0] / areas[1]


@dataclass(frozen=True)
class Measure:
    """One of the above, ready for any run."""

    of: Callable[[Run], float]
    label: str
    higher_is_better: bool
    percent: bool = False


MEASURES = ("final", "best", "time-to-target", "area")


def choose_measure(name: str, metric: str, target: float | None) -> Measure:
    words = metric.replace("_", " ")
    accuracy = is_accuracy(metric)
    if name in ("final", "best"):
        function = final if name == "final" else best
        label = f"{name} {words}" + (" (%)" if accuracy else "")
        higher = is_higher_better(metric)
        return Measure(lambda run: function(run, metric), label, higher, percent=accuracy)
    if name == "area":
        label = f"mean log10 {words.replace('accuracy', 'error').replace('psnr', 'squared error')}"
        return Measure(lambda run: area(run, metric), label, higher_is_better=False)
    if name != "time-to-target":
        raise unknown("measure", name, MEASURES)
    if target is None:
        raise InputError("time-to-target needs its target: add --target")
    goal = f"{100 * target:.6g}%" if accuracy else f"{target:g}"
    return Measure(
        lambda run: time_to_target(run, target, metric),
        f"time to {words} {goal} (s)",
        higher_is_better=False,
    )
