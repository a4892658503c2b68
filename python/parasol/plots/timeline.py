"""What each worker did, and when."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from parasol.collection import Runs
from parasol.errors import InputError
from parasol.plots.options import Options
from parasol.plots.style import add_legend, colour_of, literal, panels
from parasol.runfile import Array, Run

MOST_PANELS = 8
MOST_VECTOR_BARS = 3000
# Dark and pale, so that they stand out against any rule's colour.
IDLE_COLOURS = {"slowed": "#F0E442", "waiting": "#DDDDDD", "transfer": "#332288"}


def _add_bars(axes: Axes, workers: Array, start: Array, end: Array, colour: str) -> bool:
    kept = end > start + 1e-9
    low, high = workers[kept] - 0.4, workers[kept] + 0.4
    corners = [(start[kept], low), (start[kept], high), (end[kept], high), (end[kept], low)]
    bars = PolyCollection(
        list(np.transpose(corners, (2, 0, 1))),
        facecolors=colour,
        linewidths=0,
        antialiaseds=False,
        rasterized=len(workers) > MOST_VECTOR_BARS,
    )
    axes.add_collection(bars)
    return bool(kept.any())


def _draw_run(axes: Axes, run: Run) -> set[str]:
    """Returns the kinds of idle time that it drew."""
    windows = run.columns("windows")
    if not windows or run.log_every > 1:
        raise InputError(f"{run.path.name} is a replay or has a thinned log: use a whole original")
    workers, start = windows["worker"], windows["start"]
    end = start + windows["computing"]
    sent = start - windows["transfer"]
    spans = {
        "slowed": (end - windows["slowed"], end),
        "waiting": (sent - windows["waiting"], sent),
        "transfer": (sent, start),
    }
    _add_bars(axes, workers, start, spans["slowed"][0], colour_of(str(run.settings["rule"])))
    drawn = {
        kind for kind, span in spans.items() if _add_bars(axes, workers, *span, IDLE_COLOURS[kind])
    }
    if len(workers) and np.bincount(workers).max() <= 100:
        axes.vlines(end, workers - 0.4, workers + 0.4, color="white", linewidth=0.5)
    axes.set(ylabel="worker", ylim=(int(str(run.settings["workers"])) - 0.4, -0.6))
    axes.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return drawn


def draw_timeline(runs: Runs, options: Options) -> Figure:
    """The first seed of each group."""
    shown = [(g, run) for g in runs.groups if (run := next((r for r in g.runs if r.started), None))]
    if len(shown) > MOST_PANELS:
        raise InputError(
            f"a timeline has room for {MOST_PANELS} runs, not {len(shown)}: choose with --where"
        )
    figure, all_axes = panels(len(shown), most_across=1, height=0.8 if len(shown) == 1 else 0.45)
    figure.set_figwidth(9)
    drawn: set[str] = set()
    for axes, (group, run) in zip(all_axes, shown, strict=True):
        drawn |= _draw_run(axes, run)
        label = group.label(dict.fromkeys(["rule", *runs.differing]))
        axes.set_title(literal(f"{label}, seed={run.seed}"), fontsize="small", loc="left")
    end = max(run.column("commits/time").max(initial=1e-9) for _, run in shown)
    for axes in all_axes:
        axes.set_xlim(options.xlim or (0, end))
    all_axes[-1].set_xlabel("time (s)")
    entries = [
        ("", kind, {"color": colour, "linewidth": 7})
        for kind, colour in IDLE_COLOURS.items()
        if kind in drawn
    ]
    add_legend(figure, entries, "computing is in the rule's colour")
    return figure
