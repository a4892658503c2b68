"""A column against time, samples, commits or bytes."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from parasol.collection import Runs
from parasol.errors import InputError, unknown
from parasol.groups import Group
from parasol.intervals import t_quantile
from parasol.metrics import declared_direction, is_accuracy
from parasol.plots.options import Options
from parasol.plots.series import spans_decades
from parasol.plots.style import (
    Style,
    add_legend,
    finish,
    mention_absent,
    panels,
    shared_start,
    styles_of,
)
from parasol.positions import LABELS, positions
from parasol.runfile import Array, Run
from parasol.traffic import is_estimated

BANDS = {"range": "mean and range", "ci": "mean and 95% interval", "none": "mean"}
FALLING = ("steps/loss", "commits/norm", "evals/consensus")
MOST_POINTS = 1000
# A run on its way to infinity would overflow the scales.
LARGEST_DRAWN = 1e100

Curve = tuple[Array, Array]


def _curve(run: Run, column: str, x: str, smooth: int) -> Curve:
    values = run.column(column).astype(float) * (100 if is_accuracy(column) else 1)
    where = positions(run, column.rpartition("/")[0] or "evals", x).astype(float)
    order = np.argsort(where, kind="stable")
    where, values = where[order], np.where(abs(values) < LARGEST_DRAWN, values, np.nan)[order]
    if smooth == 1 or len(where) == 0:
        return where, values
    starts = np.arange(0, len(where), smooth)
    sizes = np.diff(starts, append=len(where))
    return np.add.reduceat(where, starts) / sizes, np.add.reduceat(values, starts) / sizes


def _draw_group(axes: Axes, group: Group, curves: list[Curve], band: str, style: Style) -> bool:
    """Whether it drew a mean."""
    first, last = max(x[0] for x, _ in curves), min(x[-1] for x, _ in curves)
    # A mean over the survivors would flatter the rule.
    if group.shortfall or len(curves) == 1 or first >= last:
        for x, y in curves:
            marker = "o" if len(x) == 1 else ""
            axes.plot(x, y, linewidth=1.5 if len(curves) == 1 else 0.8, marker=marker, **style)
        return False
    grid = np.unique(np.concatenate([x for x, _ in curves]))
    grid = grid[(grid >= first) & (grid <= last)]
    grid = np.append(grid[: -1 : math.ceil(len(grid) / MOST_POINTS)], last)
    values = np.array([np.interp(grid, x, y) for x, y in curves])
    mean = values.mean(axis=0)
    axes.plot(grid, mean, linewidth=1.5, **style)
    if band != "none":
        half = t_quantile(0.95, len(curves) - 1) * values.std(axis=0, ddof=1) / len(curves) ** 0.5
        ends = (mean - half, mean + half) if band == "ci" else (values.min(0), values.max(0))
        axes.fill_between(grid, *ends, color=style["color"], alpha=0.18, linewidth=0)
    # Seeds that go on after the first has ended.
    for x, y in curves:
        if x[-1] > 1.02 * last:
            tail = np.append(last, x[x > last])
            axes.plot(tail, np.interp(tail, x, y), linewidth=0.6, **style)
    return True


def _keep_blow_ups_out(axes: Axes, curves: list[Curve]) -> None:
    """Ends the scale just above the highest start, if some curve goes far beyond."""
    top = max((y[0] for _, y in curves if y[0] > 0), default=math.inf)
    values = np.concatenate([y[y > 0] for _, y in curves])
    if len(values) and values.max() > 1e3 * top:
        axes.set_ylim(values.min() / 2, 10 * top)


def draw_curves(runs: Runs, options: Options) -> Figure:
    if options.y and options.metric:
        raise InputError("--y and --metric both name the column: give one")
    column, x = options.y or options.metric or runs.metric, options.x or "time"
    band = options.band or "range"
    if band not in BANDS:
        raise unknown("band", band, BANDS)
    # A rule's own metric is in that rule's runs only.
    table, _, name = column.rpartition("/")
    started = [run for run in runs if run.started]
    having = [run for run in started if table != "commits" or name in run.columns(table)]
    having = having or started
    rows = max(len(run.column(column)) for run in having)
    if rows == 0:
        raise InputError(f"no run has logged {column} yet: try again later")
    smooth = options.smooth or (1 if table in ("", "evals") else math.ceil(rows / MOST_POINTS))
    drawn = {id(run): _curve(run, column, x, smooth) for run in having if len(run.column(column))}

    figure, (axes,) = panels(1)
    entries, averaged = [], []
    for group, style in zip(runs.groups, styles_of([g.rule for g in runs.groups]), strict=True):
        if curves := [drawn[id(run)] for run in group.runs if id(run) in drawn]:
            if _draw_group(axes, group, curves, band, style):
                averaged.append(group)
            remark = f" ({group.shortfall})" if group.shortfall else ""
            entries.append((group.rule, (group.label(runs.differing) + remark).strip(), style))
    if options.target is not None:
        level = options.target * (100 if is_accuracy(column) else 1)
        axes.axhline(level, color="0.4", linewidth=0.8, linestyle="--")

    units = ["%"] * is_accuracy(column) + [f"means of {smooth} rows"] * (smooth > 1)
    words = column.replace("_", " ").replace("/", ": ")
    estimated = x == "bytes" and any(map(is_estimated, having))
    across = LABELS[x] + " (estimated from a thinned log)" * estimated
    axes.set(xlabel=across, ylabel=words + (f" ({', '.join(units)})" if units else ""))
    heights = np.concatenate([y[np.isfinite(y) & (y != 0)] for _, y in drawn.values()])
    falls = column in FALLING or declared_direction(having, column.removeprefix("evals/")) is False
    finish(axes, options, log_y=falls and spans_decades(heights.tolist()))
    if falls and axes.get_yscale() == "log" and not options.ylim:
        _keep_blow_ups_out(axes, list(drawn.values()))
    counts = {len(group.runs) for group in averaged}
    seeds = f"{counts.pop()} seeds" if len(counts) == 1 else "seeds"
    remarks = [f"{BANDS[band]} of {seeds}", *shared_start(averaged)]
    add_legend(figure, entries, "\n".join(remarks) if averaged else None)
    mention_absent(figure, (g.rule for g in runs.groups), (rule for rule, _, _ in entries))
    return figure
