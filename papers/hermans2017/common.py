"""Measures and panels that the figures share."""

from collections.abc import Iterable, Mapping, Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes

from parasol import Run
from parasol.measures import ratio_of_areas
from parasol.papers import Check
from parasol.plots.options import Options
from parasol.plots.paths import Region, draw_contours
from parasol.plots.style import colour_of, finish
from parasol.runfile import Array

from .reducing import OPTIMUM

BEALE: Region = (-4, 4, -4, 4)


def percent(share: float) -> str:
    return f"{100 * share:.2f}%"


def point(place: Array) -> str:
    return f"({place[0]:.2f}, {place[1]:.2f})"


def listing(values: Sequence[float], form: str) -> str:
    return ", ".join(format(value, form) for value in values)


def setting(run: Run, name: str) -> int:
    return int(str(run.settings[name]))


def number(run: Run, name: str) -> float:
    """One that reducing has kept."""
    return float(run.column(name)[0])


def training_accuracy(run: Run) -> float:
    return number(run, "training")


def validation_accuracy(run: Run) -> float:
    return number(run, "validation")


def ends(
    name: str, seeds: Iterable[Run], theirs: str, *, above: float = 0, below: float = np.inf
) -> Check:
    """Of the training accuracy, on every seed."""
    accuracies = [training_accuracy(run) for run in seeds]
    bound = f"above {above:.0%}" if above else f"below {below:.0%}"
    holds = all(above < accuracy < below for accuracy in accuracies)
    return Check(f"{name} ends {bound}", theirs, ", ".join(map(percent, accuracies)), holds)


def sorted_staleness(run: Run) -> Array:
    """Of every commit, from the kept counts."""
    counts = run.column("staleness/count")
    return np.repeat(np.arange(len(counts)), counts)


def curve(run: Run) -> tuple[Array, Array]:
    return run.column("curve/time"), run.column("curve/accuracy")


def temporal_efficiency(run: Run, other: Run) -> float:
    return ratio_of_areas(curve(run), curve(other))


def centre(run: Run) -> Array:
    return run.column("centre/path")


def worker_paths(run: Run) -> list[Array]:
    return list(run.columns("paths").values())


def from_optimum(place: Array) -> float:
    return float(np.linalg.norm(place - OPTIMUM))


def rule_colour(run: Run) -> str:
    rule = str(run.settings["rule"])
    # As a thin line, its usual pale blue would pass for AGN's.
    return "#882255" if rule == "dynsgd" else colour_of(rule)


def tidy(axes: Axes, title: str = "") -> None:
    finish(axes, Options())
    axes.set_title(title, fontsize="medium")
    if axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize="x-small")


def draw_beale(axes: Axes, run: Run, title: str, region: Region = BEALE, workers: int = 0) -> None:
    """The centre's path, and those of that many workers."""
    for index, path in enumerate(worker_paths(run)[:workers] if workers else []):
        axes.plot(*path.T, color="#332288", linewidth=0.7, label=None if index else "workers")
    axes.plot(*centre(run).T, color=rule_colour(run), linewidth=2, label="centre")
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
        time, accuracy = curve(run)
        colour = shade if one_rule else rule_colour(run)
        axes.plot(time, 100 * accuracy, color=colour, linewidth=1, label=label or None)
    axes.set(xlabel="time (s)", ylabel="training accuracy (%)", ylim=(floor, 100.2))
    tidy(axes, title)
