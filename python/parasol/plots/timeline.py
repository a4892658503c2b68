"""What each worker did, and when."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import MaxNLocator

from parasol.collection import Runs
from parasol.errors import InputError
from parasol.labels import Labeller, short_list
from parasol.plots.canvas import Canvas
from parasol.plots.options import Options
from parasol.plots.style import literal
from parasol.runfile import Array, Run

MOST_PANELS = 12
MOST_VECTOR_BARS = 3000
# Of each worker. More would be thinner than a printed line.
MOST_WINDOWS = 200
COLOURS = {"computing": "#0072B2", "slowed": "#E69F00", "waiting": "#D9D9D9", "transfer": "#000000"}


def has_timeline(run: Run) -> bool:
    return run.has_column("windows/start") and run.log_every == 1


def _workers(run: Run) -> int:
    return int(str(run.settings["workers"]))


def _add_bars(axes: Axes, workers: Array, start: Array, end: Array, colour: str) -> bool:
    kept = end > start + 1e-9
    low, high = workers[kept] - 0.4, workers[kept] + 0.4
    corners = [(start[kept], low), (start[kept], high), (end[kept], high), (end[kept], low)]
    bars = PolyCollection(
        np.transpose(corners, (2, 0, 1)),  # type: ignore[arg-type]
        facecolors=colour,
        linewidths=0,
        antialiaseds=False,
        rasterized=len(workers) > MOST_VECTOR_BARS,
    )
    axes.add_collection(bars)
    return bool(kept.any())


def _draw_run(axes: Axes, run: Run, limits: tuple[float, float]) -> set[str]:
    """Returns the kinds of time that it drew."""
    start = run.column("windows/start")
    end, sent = start + run.column("windows/computing"), start - run.column("windows/transfer")
    asked = sent - run.column("windows/waiting")
    shown = (end >= limits[0]) & (asked <= limits[1])
    workers, slowed = (run.column(f"windows/{name}")[shown] for name in ("worker", "slowed"))
    start, end, sent, asked = start[shown], end[shown], sent[shown], asked[shown]
    spans = {
        "computing": (start, end - slowed),
        "slowed": (end - slowed, end),
        "waiting": (asked, sent),
        "transfer": (sent, start),
    }
    drawn = {kind for kind, span in spans.items() if _add_bars(axes, workers, *span, COLOURS[kind])}
    if 0 < len(workers) <= MOST_VECTOR_BARS and np.bincount(workers).max() <= 40:
        axes.vlines(end, workers - 0.4, workers + 0.4, color="white", linewidth=0.5)
    axes.set(ylabel="worker", xlim=limits, ylim=(_workers(run) - 0.4, -0.6))
    axes.yaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    axes.grid(visible=False)
    return drawn


def _span(runs: list[Run]) -> tuple[float, float]:
    """The time of the last commit, and that up to which the windows can still be told apart."""
    last, crowded = 1e-9, np.inf
    for run in runs:
        times, most = run.column("commits/time"), MOST_WINDOWS * min(_workers(run), 100)
        last = max(last, times.max(initial=0))
        crowded = min(crowded, times[most] if len(times) > most and times[most] > 0 else np.inf)
    return float(last), float(min(last, crowded))


def draw_timeline(runs: Runs, options: Options, canvas: Canvas) -> None:
    """The first seed of each group."""
    shown = [(g, run) for g in runs.groups if (run := next((r for r in g.runs if r.started), None))]
    if len(shown) > MOST_PANELS:
        raise InputError(
            f"a timeline has room for {MOST_PANELS} runs, not {len(shown)}: choose with --where"
        )
    for _, run in shown:
        if not has_timeline(run):
            raise InputError(
                f"{run.path.name} is a replay or has a thinned log: use a whole original"
            )
    names = short_list(runs, runs.groups, list(dict.fromkeys(["rule", *runs.differing])))
    labeller = Labeller([group for group, _ in shown], names, options.labels, literal)
    labeller.check_words(runs.groups)
    across = 1 if len(shown) <= 4 else 2
    all_axes = canvas.panels(len(shown), across, 0.8 if len(shown) == 1 else 0.42)
    last, end = _span([run for _, run in shown])
    drawn: set[str] = set()
    for axes, (group, run) in zip(all_axes, shown, strict=True):
        drawn |= _draw_run(axes, run, options.xlim or (0, end))
        axes.set_title(f"{labeller.label(group)}, seed={run.seed}", fontsize="small", loc="left")
    for axes in all_axes[-across:]:
        axes.set_xlabel("time (s)")
    remarks = [f"the first {end:.3g} s of {last:.3g}"] * (end < last and not options.xlim)
    if any("clients" in run.settings for _, run in shown):
        remarks.append("a window that was dropped or missed its deadline is not drawn")
    entries = [(k, {"color": c, "linewidth": 7}) for k, c in COLOURS.items() if k in drawn]
    canvas.legend(entries, remarks)
