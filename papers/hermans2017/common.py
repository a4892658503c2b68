"""Measures and panels that the figures share."""

from collections.abc import Mapping, Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes

import parasol
from parasol import Run
from parasol.plots.options import Options
from parasol.plots.paths import Region, draw_contours, thinned, worker_paths
from parasol.plots.style import colour_of, finish
from parasol.runfile import Array

OPTIMUM = np.array([3, 0.5])
BEALE: Region = (-4, 4, -4, 4)
LAST_STEPS = 10


def percent(share: float) -> str:
    return f"{100 * share:.2f}%"


def point(place: Array) -> str:
    return f"({place[0]:.2f}, {place[1]:.2f})"


def listing(values: Sequence[float], form: str) -> str:
    return ", ".join(format(value, form) for value in values)


def setting(run: Run, name: str) -> int:
    return int(str(run.settings[name]))


def training_accuracy(run: Run) -> float:
    """At the end. The thesis takes one batch of each worker, which is too noisy to compare."""
    return float(run.steps.groupby("worker").tail(LAST_STEPS).accuracy.mean())


def seconds(run: Run) -> float:
    return float(run.column("order/time")[-1])


def centre(run: Run) -> Array:
    return run.column("trajectory/center")


def from_optimum(place: Array) -> float:
    return float(np.linalg.norm(place - OPTIMUM))


def versions_to_optimum(run: Run) -> float:
    """Until the centre is within 0.1 of it."""
    near = np.linalg.norm(centre(run) - OPTIMUM, axis=1) < 0.1
    return float(run.column("trajectory/version")[near.argmax()]) if near.any() else np.inf


def rule_colour(run: Run) -> str:
    return colour_of(str(run.settings["rule"]))


def tidy(axes: Axes, title: str = "") -> None:
    finish(axes, Options())
    axes.set_title(title, fontsize="medium")
    if axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize="x-small")


def draw_beale(axes: Axes, run: Run, title: str, region: Region = BEALE, workers: int = 0) -> None:
    """The centre's path, and those of that many workers."""
    for index, path in enumerate(worker_paths(run)[:workers] if workers else []):
        axes.plot(
            *thinned(path).T, color="#332288", linewidth=0.7, label=None if index else "workers"
        )
    axes.plot(*thinned(centre(run)).T, color=rule_colour(run), linewidth=2, label="centre")
    axes.plot(*centre(run)[-1], "o", color=rule_colour(run))
    axes.plot(*OPTIMUM, "k*", markersize=9, label="optimum")
    draw_contours(axes, "beale", region)
    tidy(axes, title)
    axes.grid(False)


def draw_curves(axes: Axes, runs: Mapping[str, Run], title: str = "", floor: float = 0) -> None:
    """Training accuracy against seconds. Runs of one rule go from dark to bright."""
    one_rule = len(runs) > 1 and len({run.settings["rule"] for run in runs.values()}) == 1
    for index, (label, run) in enumerate(runs.items()):
        shade = mpl.colormaps["viridis"](0.9 * index / max(len(runs) - 1, 1))
        time, accuracy = parasol.training_curve(run)
        colour = shade if one_rule else rule_colour(run)
        axes.plot(time, 100 * accuracy, color=colour, linewidth=1, label=label or None)
    axes.set(xlabel="time (s)", ylabel="training accuracy (%)", ylim=(floor, 100.2))
    tidy(axes, title)
