"""How the training set is divided: the parts' classes and sizes."""

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from parasol.collection import Runs
from parasol.errors import InputError
from parasol.plots.canvas import Canvas
from parasol.plots.options import Options
from parasol.plots.style import finish, literal
from parasol.runfile import Columns, Run
from parasol.settings import to_text

MOST_ROWS = 6
MOST_CLASSES = 100
MOST_IN_LEGEND = 20
# Sizes that differ by more than this factor get a logarithmic axis.
WIDE_RANGE = 100
DECIDING = (
    *("data.partition", "data.alpha", "data.shards-each", "data.classes-each"),
    "data.size-exponent",
)


def _owners(run: Run) -> str:
    return "clients" if "clients" in run.settings else "workers"


def _title(run: Run) -> str:
    names = [name for name in (_owners(run), *DECIDING, "seed") if name in run.settings]
    return ", ".join(f"{n.removeprefix('data.')}={to_text(run.settings[n])}" for n in names)


def _distinct_partitions(runs: Runs) -> list[Run]:
    """Of each group's first seed. Rules that are compared mostly share theirs."""
    found: dict[tuple[bytes, ...], Run] = {}
    for group in runs.groups:
        for run in [run for run in group.runs if run.started][:1]:
            tables = run.columns("partition/sizes"), run.columns("partition/labels")
            if key := tuple(column.tobytes() for table in tables for column in table.values()):
                found.setdefault(key, run)
    return list(found.values())


def _colour(label: int, labels: list[int]) -> tuple[float, ...]:
    place = labels.index(label)
    if len(labels) <= MOST_IN_LEGEND:
        return mpl.colormaps["tab10" if len(labels) <= 10 else "tab20"](place)
    return mpl.colormaps["turbo"](place / (len(labels) - 1))


def _draw_classes(axes: Axes, table: Columns, labels: list[int]) -> int:
    """Returns how many parts it shows."""
    parts, column = np.unique(table["part"], return_inverse=True)
    # The last row is for the classes that have no colour.
    row = np.where(np.isin(table["label"], labels), np.searchsorted(labels, table["label"]), -1)
    counts = np.zeros((len(labels) + 1, len(parts)))
    np.add.at(counts, (row, column), table["examples"])
    shares = counts / counts.sum(0)
    tops = shares[:, np.lexsort((-shares.max(0), shares.argmax(0)))].cumsum(0)
    edges, bottom = np.arange(len(parts) + 1), np.zeros(len(parts))
    for label, top in zip(labels, tops, strict=False):
        axes.stairs(top, edges, baseline=bottom, fill=True, color=_colour(label, labels), lw=0)
        bottom = top
    axes.set(xlim=(0, len(parts)), ylim=(0, 1), ylabel="share of each class")
    return len(parts)


def _draw_sizes(axes: Axes, table: Columns) -> None:
    sizes, edges = table["examples"][::-1], np.append(0, table["parts"][::-1].cumsum())
    is_wide = bool(sizes[0] > WIDE_RANGE * sizes[-1])
    axes.stairs(sizes, edges, fill=True, color="0.45")
    finish(axes, Options(), log_y=is_wide)
    axes.set(xlim=(0, edges[-1]), ylim=(0.5 if is_wide else 0, None), ylabel="examples")


def _commonest_labels(tables: list[Columns]) -> list[int]:
    if not tables:
        return []
    labels, places = np.unique(np.concatenate([t["label"] for t in tables]), return_inverse=True)
    totals = np.bincount(places, np.concatenate([t["examples"] for t in tables]))
    return sorted(labels[np.argsort(-totals, kind="stable")[:MOST_CLASSES]].tolist())


def draw_partition(runs: Runs, _options: Options, canvas: Canvas) -> None:
    shown = _distinct_partitions(runs)
    if not shown:
        raise InputError("no run records a partition: give one with clients, or with unlike parts")
    if len(shown) > MOST_ROWS:
        raise InputError(
            f"a figure has room for {MOST_ROWS} partitions, not {len(shown)}: choose with --where"
        )
    labels = _commonest_labels([t for run in shown if (t := run.columns("partition/labels"))])
    across = 2 if labels else 1
    all_axes = canvas.panels(across * len(shown), most_across=across, height=0.7)
    for row, run in enumerate(shown):
        own, sizes = all_axes[across * row : across * (row + 1)], run.columns("partition/sizes")
        _draw_sizes(own[-1], sizes)
        own[-1].set_xlabel(f"{_owners(run)}, by size")
        if table := run.columns("partition/labels"):
            count = _draw_classes(own[0], table, labels)
            sample = f"a sample of {count} " if count < sizes["parts"].sum() else ""
            own[0].set_xlabel(f"{sample}{_owners(run)}, by their commonest class")
        elif labels:
            own[0].set_axis_off()
        own[0].set_title(literal(_title(run)), fontsize="small", loc="left")
        for axes in own:
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    if 0 < len(labels) <= MOST_IN_LEGEND:
        entries = [(str(n), {"color": _colour(n, labels), "linewidth": 7}) for n in labels]
        canvas.legend(entries, ["class"])
