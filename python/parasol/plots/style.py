"""Colours, lines and legends that all figures share."""

import math
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from parasol.groups import Group
from parasol.markup import one_line
from parasol.plots.options import Options

# Okabe and Ito's palette, which colour-blind readers can tell apart, with grey for its pale yellow.
RULE_COLOURS = {
    "agn": "#0072B2",
    "downpour": "#D55E00",
    "easgd": "#009E73",
    "adag": "#CC79A7",
    "aeasgd": "#E69F00",
    "dynsgd": "#56B4E9",
    "sync": "#000000",
    "averaging": "#8C8C8C",
}
# From Paul Tol's muted palette.
OTHER_COLOURS = ("#332288", "#882255", "#117733", "#999933", "#44AA99", "#AA4499", "#CC6677")
DASHES = ("-", "--", ":", "-.")
MARKERS = "os^DvPX"
MOST_LEGEND_ENTRIES = 20
PANEL_INCHES = (5.2, 3.6)

Style = dict[str, Any]


def colour_of(rule: str) -> str:
    """The same in every figure."""
    return RULE_COLOURS.get(rule, OTHER_COLOURS[zlib.crc32(rule.encode()) % len(OTHER_COLOURS)])


def _shade(colour: str, share: float) -> str:
    """From paler at 0 to darker at 1."""
    rgb = np.array(to_rgb(colour))
    palest, darkest = rgb + 0.5 * (1 - rgb), 0.55 * rgb
    red, green, blue = palest + share * (darkest - palest)
    return to_hex((red, green, blue))


def styles_of(rules: Sequence[str]) -> list[Style]:
    """One for each line. Lines of one colour differ in their dashes and, beyond three, in shade."""
    colours = [colour_of(rule) for rule in rules]
    totals, seen = Counter(colours), Counter[str]()
    styles = []
    for colour in colours:
        index, total = seen[colour], totals[colour]
        seen[colour] += 1
        styles.append(
            {
                "color": _shade(colour, index / (total - 1)) if total > 3 else colour,
                "linestyle": DASHES[index % len(DASHES)],
            }
        )
    return styles


def literal(text: str) -> str:
    """Matplotlib would read $...$ as maths, and hide a label that begins with an underscore."""
    escaped = one_line(text).replace("$", r"\$")
    return " " + escaped if escaped.startswith("_") else escaped


def mention_absent(figure: Figure, every: Iterable[str], drawn: Iterable[str]) -> None:
    """Names the rules that have nothing to show in this figure."""
    if absent := sorted(set(every) - set(drawn)):
        text = literal(f"not shown: {', '.join(absent)}")
        figure.text(0.005, 0.005, text, fontsize="x-small", color="0.35", va="bottom")


def shared_start(groups: Sequence[Group]) -> list[str]:
    """A remark for the legend, if a spread over seeds leaves out that of the initial weights."""
    sharing = [group.shares_start for group in groups if len(group.runs) > 1]
    where = "" if all(sharing) else "in some lines, "
    return [f"{where}all seeds start from the same weights"] * any(sharing)


def panels(count: int, most_across: int = 3, height: float = 1) -> tuple[Figure, list[Axes]]:
    across = min(count, most_across)
    down = math.ceil(count / across)
    width = PANEL_INCHES[0] * across**0.75 if across > 1 else 1.25 * PANEL_INCHES[0]
    figure = Figure(figsize=(width, 0.4 + PANEL_INCHES[1] * height * down), layout="constrained")
    return figure, [figure.add_subplot(down, across, index + 1) for index in range(count)]


def finish(axes: Axes, options: Options, *, log_x: bool = False, log_y: bool = False) -> None:
    """The scales and limits that were asked for, or else the kind's own."""
    if log_x if options.log_x is None else options.log_x:
        axes.set_xscale("log", nonpositive="mask")
    if log_y if options.log_y is None else options.log_y:
        axes.set_yscale("log", nonpositive="clip")
    if options.xlim:
        axes.set_xlim(options.xlim)
    if options.ylim:
        axes.set_ylim(options.ylim)
    axes.grid(alpha=0.25, linewidth=0.6)
    axes.spines[["top", "right"]].set_visible(False)


def add_legend(
    figure: Figure, entries: Sequence[tuple[str, str, Style]], title: str | None = None
) -> None:
    """Below the panels. An entry is a rule, a label and a style. Too many become one per rule."""
    if len(entries) > MOST_LEGEND_ENTRIES:
        rules = dict.fromkeys(rule for rule, _, _ in entries)
        title = f"{len(entries)} lines" + (f"; {title}" if title else "")
        entries = [(rule, rule, {"color": colour_of(rule)}) for rule in rules]
    entries = [entry for entry in entries if entry[1]]
    if not entries:
        if title:
            figure.supxlabel(title, fontsize="small")
        return
    width, height = figure.get_size_inches()
    longest = max(len(label) for _, label, _ in entries)
    most_across = max(1, int(width / (0.6 + 0.068 * longest)))
    down = math.ceil(len(entries) / most_across)
    more = (title or "").count("\n")
    figure.set_size_inches(max(width, 0.8 + 0.07 * longest), height + 0.2 * (down + more))
    figure.legend(
        [Line2D([], [], **style) for _, _, style in entries],
        [literal(label) for _, label, _ in entries],
        loc="outside lower center",
        ncols=math.ceil(len(entries) / down),
        frameon=False,
        fontsize="small",
        title=title,
        title_fontsize="small",
    )
