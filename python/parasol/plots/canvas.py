"""Where a figure's panels and legend go: into a new figure, or onto the user's axes."""

import math
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D

from parasol.collection import Runs
from parasol.errors import InputError
from parasol.groups import Group, needed
from parasol.labels import Labeller
from parasol.plots.lines import Entry, Lines, thicken_hidden_lines
from parasol.plots.options import Options
from parasol.plots.style import Style, is_users, literal, panels, true_type_fonts
from parasol.settings import is_number

MOST_PANELS = 24
HANDLE_LENGTH = 2.8
NARROW_INCHES = 4.5
NARROW_POINTS = 8


@dataclass(frozen=True)
class Panel:
    axes: Axes
    groups: list[Group]
    #: Which of the figure's views it shows, such as that against bytes.
    view: int
    #: Of the settings that only this panel's groups have.
    label: str


def facet_names(options: Options) -> list[str]:
    return [name for name in (options.row, options.col) if name]


def line_names(runs: Runs, options: Options) -> list[str]:
    """The settings that tell the groups of a panel apart. A tuned value may differ by panel."""
    facets = facet_names(options)
    if not facets:
        return runs.differing
    groups, tuned = runs.groups, [] if runs.are_trials else runs.tuned
    names = [n for n in runs.differing if n not in tuned and needed(groups, facets, [n])]
    return names + needed(groups, [*facets, *names], runs.differing)


def shared_start(groups: Sequence[Group]) -> list[str]:
    """A remark for the legend, if a spread over seeds leaves out that of the initial weights."""
    sharing = [group.shares_start for group in groups if len(group.runs) > 1]
    where = "" if all(sharing) else "in some lines, "
    return [f"{where}all seeds start from the same weights"] * any(sharing)


def absent(every: Iterable[str], drawn: Iterable[str]) -> list[str]:
    """A remark on the rules that have nothing to show in this figure."""
    missing = sorted(set(every) - set(drawn))
    return [f"not shown: {', '.join(missing)}"] * bool(missing)


def _split(groups: Sequence[Group], name: str | None) -> list[list[Group]]:
    parts: dict[object, list[Group]] = {}
    for group in groups:
        parts.setdefault(group.settings.get(name or ""), []).append(group)
    keys = sorted(parts, key=lambda v: float(str(v))) if all(map(is_number, parts)) else parts
    return [parts[key] for key in keys]


class Canvas:
    figure: Figure
    all_axes: list[Axes]

    def __init__(self, options: Options) -> None:
        if options.ax is not None and options.figsize:
            raise InputError("figsize has no effect with ax: give it to the figure of those axes")
        self._options = options
        self.is_own = options.ax is None
        self._size = options.figsize
        # A notebook's backend sets a size of its own.
        if is_users("figure.figsize") and tuple(mpl.rcParams["figure.figsize"]) != (6, 4):
            self._size = self._size or tuple(mpl.rcParams["figure.figsize"])

    @property
    def _is_narrow(self) -> bool:
        """As a column of a paper, for which Matplotlib's default fonts are too large."""
        return bool(self._size and self._size[0] < NARROW_INCHES and not is_users("font.size"))

    def panels(self, count: int, most_across: int = 3, height: float = 1) -> list[Axes]:
        if self.is_own:
            self.figure, self.all_axes = panels(count, most_across, height)
            if self._size:
                self.figure.set_size_inches(self._size)
            for axes in self.all_axes if self._is_narrow else ():
                axes.tick_params(labelsize=NARROW_POINTS - 1)
                for label in (axes.xaxis.label, axes.yaxis.label):
                    label.set_fontsize(NARROW_POINTS)
            return self.all_axes
        self.all_axes = list(np.array(self._options.ax, dtype=object).ravel())
        if len(self.all_axes) != count or not all(isinstance(a, Axes) for a in self.all_axes):
            raise InputError(f"this figure has {count} panels: give as many Matplotlib axes as ax")
        self.figure = self.all_axes[0].figure.figure
        # Their figure will be saved without us.
        mpl.rcParams.update(true_type_fonts())
        return self.all_axes

    def facets(
        self, groups: Sequence[Group], labeller: Labeller, views: int = 1, across: int = 3
    ) -> list[Panel]:
        """A panel for each value of col and of row, and for each view. Views stand `across` side
        by side, unless col needs the columns."""
        options, names = self._options, facet_names(self._options)
        rows, columns = _split(groups, options.row), _split(groups, options.col)
        if len(rows) * len(columns) * views > MOST_PANELS:
            raise InputError(f"there is room for {MOST_PANELS} panels: choose runs with --where")
        cells = [
            [g for g in row if any(g is c for c in column)] for row in rows for column in columns
        ]
        places = [(cell, view) for cell in range(len(cells)) for view in range(views)]
        if options.col:
            places.sort(key=lambda place: (place[0] // len(columns), place[1]))
            wraps = views == 1 and not options.row and len(columns) > 4
            across = 3 if wraps else len(columns)
        elif options.row:
            across = views
        all_axes = self.panels(len(places), across, 1 if len(places) == 1 else 0.8)
        found: list[Panel] = []
        for axes, (cell, view) in zip(all_axes, places, strict=True):
            if not cells[cell]:
                axes.set_axis_off()
                continue
            label = labeller.parts(cells[cell][0], names)
            if names:
                axes.set_title(label, fontsize="medium")
            first = next((panel.axes for panel in found if panel.view == view), None)
            if first and self.is_own and options.sharey is not False:
                axes.sharey(first)
            found.append(Panel(axes, cells[cell], view, label))
        return found

    def legend_of(self, lines: Lines, remarks: Sequence[str], *, marked: bool = False) -> None:
        for axes in self.all_axes:
            thicken_hidden_lines(axes)
        entries, own = lines.legend(marked=marked)
        self.legend(entries, [*own, *remarks])

    def legend(self, entries: Sequence[Entry], remarks: Sequence[str] = ()) -> None:
        """Below the panels, or inside the user's first axes."""
        if self._options.legend is False:
            return
        entries = [entry for entry in entries if entry[0]]
        title = "\n".join(map(literal, remarks)) or None
        if not entries and not title:
            return
        if not entries and self.is_own:
            self.figure.supxlabel(title or "", fontsize="small")
            return
        size = NARROW_POINTS - 2 if self._is_narrow else "small"
        size = mpl.rcParams["legend.fontsize"] if is_users("legend.fontsize") else size
        points = FontProperties(size=size).get_size_in_points()
        handles = [Line2D([], [], **style) for _, style in entries]
        for handle in handles:
            handle.set(markevery=None, gid=None)
        texts = [text for text, _ in entries]
        looks: Style = {"fontsize": size, "title": title, "title_fontsize": 0.9 * points}
        looks["handlelength"] = HANDLE_LENGTH
        if not self.is_own:
            earlier = self.all_axes[0].get_legend()
            if earlier is not None:
                handles[:0] = earlier.legend_handles  # type: ignore[assignment]
                texts[:0] = [text.get_text() for text in earlier.get_texts()]
            self.all_axes[0].legend(handles, texts, **looks)
            return
        width, height = self.figure.get_size_inches()
        entry_width = points / 72 * (HANDLE_LENGTH + 2.2 + 0.56 * max(map(len, texts)))
        down = math.ceil(len(entries) / max(1, int(width / entry_width)))
        needed_height = points / 42 * (down + max(len(remarks) - 1, 0))
        if not self._size:
            self.figure.set_size_inches(max(width, entry_width), height + needed_height)
        elif needed_height > 0.4 * height or entry_width > width:
            advice = "give shorter labels, fewer lines, legend=False or a larger figsize"
            warnings.warn(f"the legend crowds out the figure: {advice}", stacklevel=2)
        legend = self.figure.legend(
            handles,
            texts,
            loc="outside lower center",
            ncols=math.ceil(len(entries) / down),
            frameon=False,
            columnspacing=1.4,
            **looks,
        )
        legend.get_title().set_multialignment("center")
