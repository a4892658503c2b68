"""A result over two settings, with a panel for each rule."""

from collections.abc import Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from parasol.collection import Runs
from parasol.errors import InputError
from parasol.plots.options import Options
from parasol.plots.series import (
    Points,
    choose_settings,
    measure_of,
    measured_series,
    remarks_on,
    rules_with,
    spans_decades,
)
from parasol.plots.style import literal, mention_absent, panels
from parasol.settings import Value, is_number, to_text

MOST_PANELS = 12
MOST_WRITTEN_ACROSS = 9
MOST_TICKS = 12


def _in_order(values: Sequence[Value]) -> list[Value]:
    unique = list(dict.fromkeys(values))
    return sorted(unique, key=lambda v: float(str(v))) if all(map(is_number, unique)) else unique


def _draw_panel(axes: Axes, cells: Points, colours: ScalarMappable, percent: bool) -> None:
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
    for axis, values in ((axes.xaxis, across), (axes.yaxis, down)):
        ticks = range(0, len(values), 1 + len(values) // MOST_TICKS)
        axis.set_ticks(ticks, [literal(to_text(values[i])) for i in ticks], fontsize="small")


def draw_heatmap(runs: Runs, options: Options) -> Figure:
    every = rules_with(runs)
    runs, (x, y) = choose_settings(runs, [options.x, options.y])
    measure = measure_of(runs, options)
    maps = measured_series(runs, [x, y], measure, options)
    if len(maps) > MOST_PANELS:
        raise InputError(
            f"there is room for {MOST_PANELS} maps, not {len(maps)}: choose with --where"
        )
    means = [point.mean for _, cells in maps for point in cells.values() if not point.problem]
    scale = LogNorm if spans_decades(means) and not measure.percent else Normalize
    # Bright is better, whichever way the measure runs.
    palette = mpl.colormaps["viridis_r" if measure.higher_is_better is False else "viridis"]
    colours = ScalarMappable(
        scale(min(means, default=0), max(means, default=1)), palette.with_extremes(bad="0.88")
    )
    figure, all_axes = panels(len(maps), most_across=2 if len(maps) == 4 else 3)
    for axes, (label, cells) in zip(all_axes, maps, strict=True):
        _draw_panel(axes, cells, colours, measure.percent)
        axes.set(xlabel=x, ylabel=y)
        axes.set_title(literal(label), fontsize="medium")
    figure.colorbar(colours, ax=all_axes, label=measure.label, aspect=30)
    for remark in remarks_on([point for _, cells in maps for point in cells.values()]):
        figure.supxlabel(remark, fontsize="small")
    mention_absent(figure, every, rules_with(runs, x, y))
    return figure
