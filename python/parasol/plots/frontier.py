"""The result of each group against what it cost, and the groups that no other beats in both."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from parasol.collection import Runs
from parasol.errors import InputError
from parasol.measures import choose_measure, spent
from parasol.plots.canvas import Canvas, line_names, shared_start
from parasol.plots.lines import Lines
from parasol.plots.options import Options
from parasol.plots.series import point_of
from parasol.plots.style import finish, literal, shorten_counts
from parasol.positions import LABELS
from parasol.settings import listed
from parasol.traces import spans_decades

Place = tuple[float, float]


def frontier(places: Sequence[Place], *, higher_is_better: bool) -> list[Place]:
    """Of pairs of cost and result, those that are better than all cheaper ones."""
    sign = 1 if higher_is_better else -1
    kept: list[Place] = []
    for cost, result in sorted(places, key=lambda place: (place[0], -sign * place[1])):
        if not kept or sign * result > sign * kept[-1][1]:
            kept.append((cost, result))
    return kept


def _draw_frontier(axes: Axes, places: Sequence[Place], *, higher_is_better: bool) -> None:
    best = frontier(places, higher_is_better=higher_is_better)
    corners = np.array([*best, (max(cost for cost, _ in places), best[-1][1])])
    axes.step(*corners.T, where="post", color="0.6", linewidth=0.8, zorder=0)


def draw_frontier(runs: Runs, options: Options, canvas: Canvas) -> None:
    metric, name = options.metric or runs.metric, options.measure or "final"
    if name == "time-to-target":
        raise InputError("a frontier shows quality against cost: give another --measure")
    measure = choose_measure(name, runs.runs, metric, None, options.higher_is_better)
    if measure.higher_is_better is None:
        raise InputError(f"{metric} has no direction: add --higher-is-better or --lower-is-better")
    points = {id(group): point_of(group, measure) for group in runs.groups}
    measured = [point for point in points.values() if not point.problem]
    if not measured:
        raise InputError("no group has finished with all its seeds: draw curves instead")
    costs = listed(options.x) or ["bytes"]
    lines = Lines(runs, runs.groups, line_names(runs, options), options)
    log_y = not measure.percent and spans_decades([point.mean for point in measured])
    for panel in canvas.facets(runs.groups, lines.labeller, len(costs)):
        axes, x = panel.axes, costs[panel.view]
        rivals: dict[object, list[Place]] = {}
        for group in panel.groups:
            if (point := points[id(group)]).problem:
                lines.remark_on(group, point.problem + f" at {panel.label}" * bool(panel.label))
                continue
            amounts = [spent(run, x) for run in group.runs]
            cost = math.fsum(amounts) / len(amounts)
            rivals.setdefault(group.conditions, []).append((cost, point.mean))
            style = lines.style(group, marked=True)
            style.update(linestyle="", markersize=6)
            axes.plot(cost, point.mean, label=lines.label(group), **style)
            axes.vlines(cost, min(point.values), max(point.values), style["color"], linewidth=1)
            axes.hlines(point.mean, min(amounts), max(amounts), style["color"], linewidth=1)
        for places in rivals.values():
            _draw_frontier(axes, places, higher_is_better=measure.higher_is_better)
        axes.set(xlabel=LABELS[x], ylabel=literal(measure.label))
        every = [cost for places in rivals.values() for cost, _ in places]
        finish(axes, options, log_x=spans_decades(every), log_y=log_y)
        if axes.get_xscale() == "linear" and not options.xlim:
            axes.set_xlim(0, 1.05 * axes.get_xlim()[1])
        shorten_counts(axes)

    entries, remarks = lines.legend(marked=True)
    remarks += ["mean and range over seeds"] * any(len(point.values) > 1 for point in measured)
    if len({point.group.conditions for point in measured}) > len(canvas.all_axes) / len(costs):
        remarks.append("each task, split and cluster has its own frontier")
    remarks += shared_start([point.group for point in measured])
    entries = [(text, {"marker": "o"} | style | {"linestyle": ""}) for text, style in entries]
    canvas.legend([*entries, ("frontier", {"color": "0.6", "linewidth": 0.8})], remarks)
