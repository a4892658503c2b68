"""A result against one setting, and the special case of scaling with the workers."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from matplotlib.axes import Axes

from parasol.collection import Runs
from parasol.errors import InputError
from parasol.markup import TIMES
from parasol.measures import Measure, throughput
from parasol.plots.canvas import Canvas, absent, facet_names, shared_start
from parasol.plots.lines import Lines
from parasol.plots.options import Options
from parasol.plots.series import (
    Point,
    choose_settings,
    measure_of,
    measured_series,
    remarks_on,
    rules_with,
)
from parasol.plots.style import finish, literal
from parasol.settings import Value, is_number
from parasol.traces import spans_decades

MOST_TICK_LETTERS = 56

#: By the value of the setting on the axis.
Line = dict[Value, Point]


def _draw_line(axes: Axes, line: Line, places: dict[Value, float], lines: Lines) -> None:
    points = [(places[x], line[x]) for x in sorted(line, key=places.__getitem__)]
    group = points[0][1].group
    style = lines.style(group, marked=True)
    heights = [point.mean for _, point in points]
    axes.plot([place for place, _ in points], heights, label=lines.label(group), **style)
    for place, point in points:
        if point.problem:
            # Along the top, a row for each line, since such a point has no height of its own.
            height, edge = 1.03 + 0.03 * (lines.place(group) % 12), axes.get_xaxis_transform()
            axes.plot(place, height, "x", color=style["color"], transform=edge, clip_on=False, ms=4)
        else:
            axes.vlines(place, min(point.values), max(point.values), style["color"], linewidth=1)


def _remarks(points: Sequence[Point]) -> list[str]:
    remarks = ["mean and range over seeds"] * any(len(point.values) > 1 for point in points)
    if any(point.problem for point in points):
        remarks.append(f"{TIMES} above: diverged, missed the target or unfinished")
    if pruned := sum("pruned" in point.problem for point in points):
        remarks.append(f'{pruned} of those were pruned: tune with prune = "none" to see all')
    if all(point.problem for point in points):
        remarks.append("no point has a value: try another --measure")
    remarks += shared_start([point.group for point in points if not point.problem])
    return remarks + remarks_on(points)


def _draw_lines(
    runs: Runs,
    name: str,
    measure: Measure,
    options: Options,
    canvas: Canvas,
    convert: Callable[[Line, Lines], Line] = lambda line, _: line,
) -> tuple[Lines, list[str]]:
    """Returns what the legend needs."""
    names, series = measured_series(runs, [name, *facet_names(options)], measure, options)
    groups = [point.group for points in series for point in points.values()]
    lines = Lines(runs, groups, names, options)
    texts = {group.settings[name]: lines.labeller.value(group, name) for group in groups}
    numeric = all(map(is_number, texts))
    places = {x: float(str(x)) if numeric else index for index, x in enumerate(texts)}
    panels = canvas.facets(groups, lines.labeller)
    drawn: list[Point] = []
    for panel in panels:
        inside = set(map(id, panel.groups))
        for points in series:
            if line := {key[0]: p for key, p in points.items() if id(p.group) in inside}:
                line = convert(line, lines)
                _draw_line(panel.axes, line, places, lines)
                drawn += line.values()

    heights = [point.mean for point in drawn if not point.problem]
    log_x = numeric and spans_decades(list(places.values()))
    room = MOST_TICK_LETTERS / min(len(panels), 3) ** 0.5
    for axes in (panel.axes for panel in panels):
        axes.set(xlabel=lines.labeller.setting(name), ylabel=literal(measure.label))
        finish(axes, options, log_x=log_x, log_y=spans_decades(heights) and not measure.percent)
        if not numeric or max(len(text) + 1 for text in texts.values()) * len(texts) <= room:
            axes.set_xticks(list(places.values()), list(texts.values()))
            axes.set_xticks([], minor=True)
            axes.margins(x=0.05)
        if not heights:
            axes.set_yticks([])
        # The title stands above the crosses, and so makes room for them.
        if any(point.problem for point in drawn):
            rows = 1 + max(lines.place(point.group) % 12 for point in drawn if point.problem)
            axes.set_title(axes.get_title() or " ", fontsize="medium", y=1.02 + 0.03 * rows)
    return lines, _remarks(drawn)


def draw_sensitivity(runs: Runs, options: Options, canvas: Canvas) -> None:
    """Of several tuned settings, each point has the others at their best."""
    taken = [*facet_names(options), options.hue, options.style]
    shown, (name,) = choose_settings(runs, [options.x], taken)
    lines, remarks = _draw_lines(shown, name, measure_of(shown, options), options, canvas)
    remarks += absent(rules_with(runs), rules_with(shown, name, *facet_names(options)))
    canvas.legend_of(lines, remarks, marked=True)


def draw_scaling(runs: Runs, options: Options, canvas: Canvas) -> None:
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
    fewest, most = min(counts), max(counts)

    def speed_ups(line: Line, lines: Lines) -> Line:
        workers = min(int(str(x)) for x in line)
        if workers != fewest:
            lines.remark_on(line[workers].group, f"over {workers} workers")
        return {x: _relative(point, line[workers], timed) for x, point in line.items()}

    measure = replace(measure, label=f"speed-up in {measure.label.removesuffix(' (s)')}")
    options = replace(options, log_x=options.log_x is not False, log_y=options.log_y is not False)
    lines, remarks = _draw_lines(runs, "workers", measure, options, canvas, speed_ups)
    for axes in canvas.all_axes:
        axes.plot([fewest, most], [1, most / fewest], color="0.6", linewidth=0.8, zorder=0)
        if axes.get_yscale() == "log":
            axes.set_yscale("log", base=2)
            axes.yaxis.set_major_formatter("{x:g}")
    canvas.legend_of(lines, [*remarks, "the thin grey line is linear speed-up"], marked=True)


def _relative(point: Point, base: Point, timed: bool) -> Point:
    if point.problem or base.problem or min(*point.values, base.mean) == 0:
        return replace(point, problem=point.problem or "no baseline")
    if not timed:
        return replace(point, values=[value / base.mean for value in point.values])
    # Scaled so that the mean is the ratio of the mean times, which is 1 for the baseline itself.
    ratios = [1 / value for value in point.values]
    scale = base.mean / point.mean / (sum(ratios) / len(ratios))
    return replace(point, values=[scale * ratio for ratio in ratios])
