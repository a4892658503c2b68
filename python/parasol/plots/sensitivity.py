"""A result against one setting, and the special case of scaling with the workers."""

from collections.abc import Sequence
from dataclasses import replace

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from parasol.collection import Runs
from parasol.errors import InputError
from parasol.markup import TIMES
from parasol.measures import Measure, throughput
from parasol.plots.options import Options
from parasol.plots.series import (
    Point,
    choose_settings,
    measure_of,
    measured_series,
    remarks_on,
    rules_with,
    spans_decades,
)
from parasol.plots.style import (
    MARKERS,
    Style,
    add_legend,
    finish,
    literal,
    mention_absent,
    panels,
    shared_start,
    styles_of,
)
from parasol.settings import Value, is_number, to_text

MOST_TICK_LETTERS = 56

Line = tuple[str, dict[Value, Point]]


def _lines(runs: Runs, name: str, measure: Measure, options: Options) -> list[Line]:
    series = measured_series(runs, [name], measure, options)
    return [(label, {x: point for (x,), point in points.items()}) for label, points in series]


def _draw_line(axes: Axes, points: list[tuple[float, Point]], style: Style, index: int) -> None:
    x = [place for place, _ in points]
    axes.plot(x, [point.mean for _, point in points], markersize=4.5, **style)
    for place, point in points:
        if point.problem:
            # Along the top, a row for each line, since such a point has no height of its own.
            height, edge = 1.03 + 0.035 * (index % 8), axes.get_xaxis_transform()
            axes.plot(place, height, "x", color=style["color"], transform=edge, clip_on=False)
        else:
            axes.vlines(place, min(point.values), max(point.values), style["color"], linewidth=1)


def _draw_lines(lines: Sequence[Line], name: str, label: str, options: Options) -> Figure:
    figure, (axes,) = panels(1)
    values = list(dict.fromkeys(x for _, points in lines for x in points))
    numeric = all(map(is_number, values))
    places = {x: float(str(x)) if numeric else index for index, x in enumerate(values)}
    rules = [next(iter(points.values())).group.rule for _, points in lines]
    entries = []
    for index, ((text, points), style) in enumerate(zip(lines, styles_of(rules), strict=True)):
        style["marker"] = MARKERS[index % len(MARKERS)]
        _draw_line(axes, sorted((places[x], point) for x, point in points.items()), style, index)
        entries.append((rules[index], text, style))

    every = [point for _, points in lines for point in points.values()]
    heights = [point.mean for point in every if not point.problem]
    log_x = numeric and spans_decades(list(places.values()))
    finish(axes, options, log_x=log_x, log_y=spans_decades(heights) and "%)" not in label)
    widest = max(len(to_text(x)) + 1 for x in values)
    if widest * len(values) <= MOST_TICK_LETTERS or not numeric:
        axes.set_xticks(list(places.values()), [literal(to_text(x)) for x in places])
        axes.set_xticks([], minor=True)
        axes.margins(x=0.05)
    axes.set(xlabel=name, ylabel=label)
    remarks = ["mean and range over seeds"] * any(len(point.values) > 1 for point in every)
    if any(point.problem for point in every):
        remarks.append(f"{TIMES} diverged, missed the target or unfinished")
    if not heights:
        axes.set_yticks([])
        remarks.append("no point has a value: try another --measure")
    remarks += shared_start([point.group for point in every if not point.problem])
    add_legend(figure, entries, "\n".join([*remarks, *remarks_on(every)]) or None)
    return figure


def draw_sensitivity(runs: Runs, options: Options) -> Figure:
    """Of several tuned settings, each point has the others at their best."""
    shown, (name,) = choose_settings(runs, [options.x])
    measure = measure_of(shown, options)
    figure = _draw_lines(_lines(shown, name, measure, options), name, measure.label, options)
    mention_absent(figure, rules_with(runs), rules_with(shown, name))
    return figure


def draw_scaling(runs: Runs, options: Options) -> Figure:
    """Speed-up over each line's fewest workers: to the target, or without one, in throughput."""
    if "workers" not in runs.differing:
        raise InputError("scaling needs runs that differ in workers: add that axis")
    timed = options.target is not None or runs.target_for(options.metric or runs.metric) is not None
    if (options.metric or options.higher_is_better is not None) and not timed:
        raise InputError("a metric or its direction needs a target here: add --target")
    measure = (
        measure_of(runs, replace(options, measure="time-to-target"))
        if timed
        else Measure(throughput, "samples per second", higher_is_better=True)
    )
    counts = [int(str(run.settings["workers"])) for run in runs]
    lines, fewest, most = [], min(counts), max(counts)
    for label, points in _lines(runs, "workers", measure, options):
        workers = min(int(str(x)) for x in points)
        label += f" (over {workers} workers)" if workers != fewest else ""
        lines.append((label, {x: _relative(p, points[workers], timed) for x, p in points.items()}))
    figure = _draw_lines(
        lines,
        "workers",
        f"speed-up in {measure.label.removesuffix(' (s)')}",
        replace(options, log_x=options.log_x is not False, log_y=options.log_y is not False),
    )
    axes = figure.axes[0]
    axes.plot([fewest, most], [1, most / fewest], color="0.6", linewidth=0.8, zorder=0)
    axes.annotate(
        "linear", (most, most / fewest), color="0.4", fontsize="small", ha="right", va="bottom"
    )
    if axes.get_yscale() == "log":
        axes.set_yscale("log", base=2)
        axes.yaxis.set_major_formatter("{x:g}")
    return figure


def _relative(point: Point, base: Point, timed: bool) -> Point:
    if point.problem or base.problem or min(*point.values, base.mean) == 0:
        return replace(point, problem=point.problem or "no baseline")
    if not timed:
        return replace(point, values=[value / base.mean for value in point.values])
    # Scaled so that the mean is the ratio of the mean times, which is 1 for the baseline itself.
    ratios = [1 / value for value in point.values]
    scale = base.mean / point.mean / (sum(ratios) / len(ratios))
    return replace(point, values=[scale * ratio for ratio in ratios])
