"""Paths on the contours of a 2-D problem."""

import functools

import numpy as np
from matplotlib.axes import Axes

from parasol.collection import Runs
from parasol.errors import InputError
from parasol.plots.canvas import Canvas, line_names
from parasol.plots.lines import Lines
from parasol.plots.options import Options
from parasol.plots.style import Style
from parasol.process import output_of
from parasol.runfile import Array, Run

Region = tuple[float, float, float, float]

MOST_POINTS = 3000
MOST_WORKER_PATHS = 32
FARTHEST_DRAWN = 1e6
WORKER_STYLE: Style = {"color": "0.45", "linewidth": 0.5}


@functools.cache
def _surface(problem: str, region: Region) -> Array:
    """From the program, so that the function is written only once."""
    values = output_of("surface", problem, "--region=" + ",".join(str(float(v)) for v in region))
    return np.loadtxt(values.splitlines(), delimiter=",")


def draw_contours(axes: Axes, problem: str, region: Region) -> None:
    values = _surface(problem, region)
    x, y = np.linspace(*region[:2], values.shape[1]), np.linspace(*region[2:], values.shape[0])
    # Each band covers a similar share of the picture, however steep the function is.
    levels = np.unique(np.quantile(values, np.linspace(0.03, 0.98, 16) ** 2))
    axes.contour(x, y, values, levels, colors="0.75", linewidths=0.6, linestyles="solid", zorder=0)
    axes.set(xlim=region[:2], ylim=region[2:], xlabel="x", ylabel="y")


def thinned(path: Array, most: int = MOST_POINTS) -> Array:
    """Keeps the start, where paths move fastest, the end, and nothing near infinity."""
    path = path[(abs(path) < FARTHEST_DRAWN).all(axis=1)]
    if len(path) <= most:
        return path
    moved = np.cumsum(np.hypot(*np.diff(path, axis=0, prepend=path[:1]).T))
    rows = np.searchsorted(moved, np.linspace(0, moved[-1], most))
    return np.asarray(path[np.unique(np.append(rows, len(path) - 1))])


def worker_paths(run: Run) -> list[Array]:
    steps = run.columns("trajectory/workers")
    points = np.column_stack([steps["x"], steps["y"]])
    return [points[steps["worker"] == w] for w in np.unique(steps["worker"])[:MOST_WORKER_PATHS]]


def _region(paths: list[Array], options: Options) -> Region:
    # A path that blows up must not shrink the others to a dot.
    reach = 4 * max(1, *(abs(path[0]).max() for path in paths))
    points = np.concatenate([path[(abs(path) <= reach).all(axis=1)] for path in paths])
    low, high = points.min(axis=0), points.max(axis=0)
    margin = 0.15 * (high - low).max() or 1
    return (
        *(options.xlim or (low[0] - margin, high[0] + margin)),
        *(options.ylim or (low[1] - margin, high[1] + margin)),
    )


def draw_paths(runs: Runs, options: Options, canvas: Canvas) -> None:
    """Each seed's centre. A single run also shows its workers."""
    started = [run for run in runs if run.started]
    problems = {run.settings.get("problem") for run in started}
    if len(problems) > 1 or not started[0].columns("trajectory"):
        raise InputError("paths need runs of one 2-D problem: choose some with --where")
    lines = Lines(runs, runs.groups, line_names(runs, options), options)
    panels, paths = canvas.facets(runs.groups, lines.labeller), []
    if len(started) == 1:
        paths = [path for path in map(thinned, worker_paths(started[0])) if len(path)]
        for path in paths:
            panels[0].axes.plot(*path.T, **WORKER_STYLE)
    for panel in panels:
        for group in panel.groups:
            style = lines.style(group)
            for run in group.runs:
                if run.started and len(path := thinned(run.column("trajectory/center"))):
                    paths.append(path)
                    panel.axes.plot(*path.T, **style)
                    panel.axes.plot(*path[0], "o", color="black", fillstyle="none")
                    panel.axes.plot(*path[-1], "o", color=style["color"], markersize=5)
            if group.shortfall:
                lines.remark_on(group, group.shortfall + f" at {panel.label}" * bool(panel.label))
    if not paths:
        raise InputError("no run has logged a path yet: try again later")
    for panel in panels:
        draw_contours(panel.axes, str(started[0].settings["problem"]), _region(paths, options))
    entries, remarks = lines.legend()
    if len(runs.groups) == 1:
        entries = [(f"centre {text}".strip(), style) for text, style in entries]
    canvas.legend([("workers", WORKER_STYLE)] * (len(started) == 1) + entries, remarks)
