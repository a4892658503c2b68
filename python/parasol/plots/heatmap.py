"""A result over two settings, with a panel for each rule."""

from collections.abc import Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize

from parasol.collection import Runs
from parasol.errors import InputError
from parasol.labels import Labeller
from parasol.plots.canvas import Canvas, absent
from parasol.plots.options import Options
from parasol.plots.series import (
    Points,
    choose_settings,
    measure_of,
    measured_series,
    remarks_on,
    rules_with,
)
from parasol.plots.style import literal
from parasol.settings import Value, is_number
from parasol.traces import spans_decades

MOST_PANELS = 12
MOST_WRITTEN_ACROSS = 9
MOST_TICKS = 12


def _in_order(values: Sequence[Value]) -> list[Value]:
    unique = list(dict.fromkeys(values))
    return sorted(unique, key=lambda v: float(str(v))) if all(map(is_number, unique)) else unique


def _draw_panel(
    axes: Axes, cells: Points, colours: ScalarMappable, texts: list[dict[Value, str]], percent: bool
) -> None:
    across, down = (_in_order([place[axis] for place in cells]) for axis in (0, 1))
    means = np.full((len(down), len(across)), np.nan)
    for (x, y), point in cells.items():
        row, column = down.index(y), across.index(x)
        means[row, column] = point.mean
        if max(len(across), len(down)) > MOST_WRITTEN_ACROSS:
            continue
        text = point.problem.replace(" ", "\n") or format(point.mean, ".1f" if percent else ".3g")
        red, green, blue, _ = colours.to_rgba(means[row : row + 1, column])[0]
        ink = "black" if 0.3 * red + 0.6 * green + 0.1 * blue > 0.45 else "white"
        axes.text(column, row, text, ha="center", va="center", color=ink, fontsize=7)
    image = axes.imshow(means, cmap=colours.cmap, origin="lower", aspect="auto")
    image.set_norm(colours.norm)
    for axis, values, own in ((axes.xaxis, across, texts[0]), (axes.yaxis, down, texts[1])):
        ticks = range(0, len(values), 1 + len(values) // MOST_TICKS)
        axis.set_ticks(ticks, [own[values[i]] for i in ticks], fontsize="small")


def draw_heatmap(runs: Runs, options: Options, canvas: Canvas) -> None:
    every = rules_with(runs)
    runs, (x, y) = choose_settings(runs, [options.x, options.y])
    measure = measure_of(runs, options)
    names, maps = measured_series(runs, [x, y], measure, options)
    if len(maps) > MOST_PANELS:
        raise InputError(
            f"there is room for {MOST_PANELS} maps, not {len(maps)}: choose with --where"
        )
    means = [point.mean for cells in maps for point in cells.values() if not point.problem]
    scale = LogNorm if spans_decades(means) and not measure.percent else Normalize
    # Bright is better, whichever way the measure runs.
    palette = mpl.colormaps["viridis_r" if measure.higher_is_better is False else "viridis"]
    colours = ScalarMappable(
        scale(min(means, default=0), max(means, default=1)), palette.with_extremes(bad="0.88")
    )
    points = [point for cells in maps for point in cells.values()]
    labeller = Labeller([point.group for point in points], names, options.labels, literal)
    labeller.check_words(runs.groups, runs.differing)
    texts = [{p.group.settings[n]: labeller.value(p.group, n) for p in points} for n in (x, y)]
    all_axes = canvas.panels(len(maps), 2 if len(maps) == 4 else 3, 1 if len(maps) < 2 else 0.8)
    for axes, cells in zip(all_axes, maps, strict=True):
        _draw_panel(axes, cells, colours, texts, measure.percent)
        axes.set(xlabel=options.xlabel or labeller.setting(x))
        axes.set(ylabel=options.ylabel or labeller.setting(y))
        axes.set_title(labeller.label(next(iter(cells.values())).group), fontsize="medium")
        axes.grid(visible=False)
    canvas.figure.colorbar(colours, ax=all_axes, label=literal(measure.label), aspect=30)
    canvas.legend([], [*remarks_on(points), *absent(every, rules_with(runs, x, y))])
