"""The distribution of staleness, over all seeds of a group."""

import math

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from parasol.collection import Runs
from parasol.errors import InputError
from parasol.plots.options import Options
from parasol.plots.style import add_legend, finish, panels, styles_of

MOST_BINS = 200


def draw_staleness(runs: Runs, options: Options) -> Figure:
    pooled = [
        np.concatenate(
            [[], *(run.column("commits/staleness") for run in group.runs if run.started)]
        )
        for group in runs.groups
    ]
    if not any(map(len, pooled)):
        raise InputError("no run has logged a commit yet: try again later")
    # A few very late commits would squeeze all others into one bin.
    top = max(np.quantile(values, 0.995) for values in pooled if len(values)) + 1
    top = max(top, options.xlim[1]) if options.xlim else top
    width = math.ceil(top / MOST_BINS)
    edges = np.arange(0, top + width + 1, width) - 0.5

    figure, (histogram, cumulative) = panels(2)
    entries = []
    styles = styles_of([group.rule for group in runs.groups])
    # Rules on the same cluster often have the very same staleness, so later lines are thinner.
    widths = np.linspace(min(0.3 + 0.8 * len(styles), 3.5), 1.1, len(styles))
    for group, values, style, thickness in zip(runs.groups, pooled, styles, widths, strict=True):
        if len(values) == 0:
            continue
        style["linewidth"] = thickness
        shares = np.histogram(values, edges)[0] / len(values)
        histogram.stairs(shares, edges, **style)
        histogram.stairs(shares, edges, fill=True, color=style["color"], alpha=0.12)
        levels, counts = np.unique(values, return_counts=True)
        reached = np.cumsum(counts) / len(values)
        steps = [-0.5, *levels, max(levels[-1], edges[-1])], [0, *reached, 1]
        cumulative.step(*steps, where="post", **style)
        label = f"{group.label(runs.differing)} (mean {values.mean():.1f})"
        entries.append((group.rule, label.strip(), style))

    histogram.set_ylabel("share of commits" + (f", in bins of {width}" if width > 1 else ""))
    cumulative.set_ylabel("share of commits at most this stale")
    for axes in (histogram, cumulative):
        axes.set(xlabel="staleness", xlim=(0.8 if options.log_x else -0.5, edges[-1]))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        finish(axes, options)
    add_legend(figure, entries)
    return figure
