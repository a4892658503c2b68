"""Columns against time, samples, commits or bytes."""

import matplotlib as mpl
from matplotlib.axes import Axes

from parasol.collection import Runs
from parasol.errors import InputError
from parasol.groups import Group
from parasol.metrics import is_accuracy
from parasol.plots.canvas import Canvas, absent, line_names, shared_start
from parasol.plots.lines import Lines
from parasol.plots.options import Options
from parasol.plots.style import finish, literal, shorten_counts
from parasol.settings import listed
from parasol.traces import BANDS, Chart

# As shares of the usual width.
WIDTHS = {"run": 1, "mean": 1, "seed": 0.55, "tail": 0.4}
# So few points get markers, or the straight lines between them would pass for measured.
MOST_MARKED = 8


def _draw_group(axes: Axes, chart: Chart, group: Group, lines: Lines) -> None:
    if 0 < chart.most_points(group) <= MOST_MARKED:
        lines.mark(group)
    for number, trace in enumerate(chart.traces(group)):
        style = lines.style(group, marked=len(trace.x) == 1)
        if trace.kind == "tail":
            style["marker"] = ""
        elif trace.kind == "mean" and "markevery" not in style:
            # The mean has a point wherever any seed has one.
            style["markevery"] = len(group.runs) if len(trace.x) > MOST_MARKED else None
        width = WIDTHS[trace.kind] * mpl.rcParams["lines.linewidth"]
        label = None if number else lines.label(group)
        axes.plot(trace.x, trace.y, linewidth=width, label=label, **style)
        if trace.band:
            axes.fill_between(trace.x, *trace.band, color=style["color"], alpha=0.15, linewidth=0)


def _finish(axes: Axes, chart: Chart, options: Options) -> None:
    axes.set(xlabel=chart.x_label, ylabel=literal(chart.y_label))
    finish(axes, options, log_y=chart.wants_log_scale)
    if axes.get_yscale() == "log" and not options.ylim and chart.log_limits:
        axes.set_ylim(chart.log_limits)
    shorten_counts(axes)


def draw_curves(runs: Runs, options: Options, canvas: Canvas) -> None:
    if options.y and options.metric:
        raise InputError("--y and --metric both name the column: give one")
    columns, across = listed(options.y or options.metric or [runs.metric]), listed(options.x)
    band = options.band or "range"
    charts = [Chart(runs, y, x, band, options.smooth) for y in columns for x in across or ["time"]]
    groups = [group for group in runs.groups if any(chart.traces(group) for chart in charts)]
    lines = Lines(runs, groups, line_names(runs, options), options)
    most_across = len(across) if len(across) > 1 else 2 if len(charts) == 4 else 3
    for panel in canvas.facets(groups, lines.labeller, len(charts), most_across):
        chart = charts[panel.view]
        for group in panel.groups:
            _draw_group(panel.axes, chart, group, lines)
            if group.shortfall:
                lines.remark_on(group, group.shortfall + f" at {panel.label}" * bool(panel.label))
        # Of several columns, it is a value of the first.
        if options.target is not None and chart.column == columns[0]:
            level = options.target * (100 if is_accuracy(chart.column) else 1)
            panel.axes.axhline(level, color="0.4", linewidth=0.6)
        _finish(panel.axes, chart, options)

    averaged = [group for group in groups if any(chart.is_averaged(group) for chart in charts)]
    counts = {len(group.runs) for group in averaged}
    seeds = f"{counts.pop()} seeds" if len(counts) == 1 else "seeds"
    remarks = [f"{BANDS[band]} of {seeds}", *shared_start(averaged)] if averaged else []
    remarks += absent((g.rule for g in runs.groups), (g.rule for g in groups))
    canvas.legend_of(lines, remarks)
