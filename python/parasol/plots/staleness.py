"""The distribution of staleness, over all seeds of a group."""

import math

import numpy as np
from matplotlib.ticker import MaxNLocator

from parasol.collection import Runs
from parasol.errors import InputError
from parasol.groups import Group
from parasol.plots.canvas import Canvas, facet_names, line_names
from parasol.plots.lines import Lines
from parasol.plots.options import Options
from parasol.plots.style import finish
from parasol.runfile import Array

MOST_BINS = 200
# More areas would hide each other.
MOST_FILLED = 4


def staleness_counts(group: Group) -> Array:
    """How many commits had a staleness of 0, of 1, and so on."""
    own = [np.bincount(run.column("commits/staleness")) for run in group.runs if run.started]
    total = np.zeros(max(map(len, own), default=0), dtype=int)
    for counts in own:
        total[: len(counts)] += counts
    return total


def _without_repeats(
    groups: list[Group], names: list[str], pooled: dict[int, Array]
) -> tuple[list[Group], list[str], list[str]]:
    """Rules on one cluster often have the very same staleness. Returns a group for each line, the
    settings that tell those apart, and a remark on the others."""
    idle: list[str] = []
    for name in names:
        rest = [other for other in names if other not in (*idle, name)]
        firsts = {group.key(rest): group for group in reversed(groups)}
        same = all(np.array_equal(pooled[id(g)], pooled[id(firsts[g.key(rest)])]) for g in groups)
        if same and len(firsts) < len(groups) and not any(g.text("name") for g in groups):
            groups = [group for group in groups if firsts[group.key(rest)] is group]
            idle.append(name)
    remarks = [f"the same for each {' and '.join(idle)}"] * bool(idle)
    return groups, [name for name in names if name not in idle], remarks


def draw_staleness(runs: Runs, options: Options, canvas: Canvas) -> None:
    pooled = {id(group): staleness_counts(group) for group in runs.groups}
    groups = [group for group in runs.groups if len(pooled[id(group)])]
    if not groups:
        raise InputError("no run has logged a commit yet: try again later")
    shares = {id(group): pooled[id(group)] / pooled[id(group)].sum() for group in groups}
    # A few very late commits would squeeze all others into one bin.
    top = max(int(np.searchsorted(own.cumsum(), 0.995)) for own in shares.values()) + 1.0
    top = max(top, options.xlim[1]) if options.xlim else top
    width = math.ceil(top / MOST_BINS)
    edges = np.arange(0, top + width + 1, width) - 0.5

    names = line_names(runs, options)
    remarks: list[str] = []
    if not (options.hue or options.style or options.labels or facet_names(options)):
        groups, names, remarks = _without_repeats(groups, names, pooled)
        stale = [group for group in groups if len(pooled[id(group)]) > 1]
        if stale and len(groups) - len(stale) > MOST_FILLED:
            remarks.append(f"{len(groups) - len(stale)} others have no staleness")
            groups = stale
    lines = Lines(runs, groups, names, options)
    for panel in canvas.facets(groups, lines.labeller, views=2):
        axes, is_histogram = panel.axes, panel.view == 0
        for group in panel.groups:
            own, style = shares[id(group)], lines.style(group)
            levels = np.arange(len(own))
            if is_histogram:
                heights = np.histogram(levels, edges, weights=own)[0]
                axes.step(edges, [0, *heights], label=lines.label(group), **style)
                if len(panel.groups) <= MOST_FILLED:
                    axes.stairs(heights, edges, fill=True, color=style["color"], alpha=0.12)
            else:
                steps = [-0.5, *levels, max(levels[-1], edges[-1])], [0, *own.cumsum(), 1]
                axes.step(*steps, where="post", **style)
            if not panel.label:
                lines.remark_on(group, f"mean {levels @ own:.1f}")
        bins = f", in bins of {width}" if width > 1 else ""
        axes.set_ylabel("share of commits" + bins if is_histogram else "cumulative share")
        axes.set(xlabel="staleness", xlim=(0.8 if options.log_x else -0.5, edges[-1]))
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
        finish(axes, options)
    canvas.legend_of(lines, remarks)
