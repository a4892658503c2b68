"""Colours, text and panels that all figures share. The user's Matplotlib settings come first."""

import io
import math
import zlib
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from parasol.markup import escape_latex, one_line
from parasol.plots.options import Options

# Okabe and Ito's palette for colour-blind readers, less its pale yellow, and some of Paul Tol's.
PALETTE = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8C8C8C"),
    *("#882255", "#999933", "#332288", "#EE3377"),
)
# Rules that are often compared take the palette in this order.
FAMILIES = (
    ("agn", "downpour", "easgd", "adag", "aeasgd", "dynsgd", "sync", "averaging"),
    ("diloco", "streaming-diloco", "slowmo", "eager-diloco", "sparseloco", "des-loc", "allreduce"),
    ("fedavg", "scaffold", "fedprox", "fedadam", "fedavgm", "fedyogi", "fednova", "fedbuff"),
    ("dsgd", "gradient-tracking", "d2", "sgp", "choco", "gossip"),
)
RULE_COLOURS = {rule: PALETTE[n] for family in FAMILIES for n, rule in enumerate(family)}
# Those that lie far from the first two, which most comparisons have.
OTHER_COLOURS = (*PALETTE[2:4], *PALETTE[8:])
PANEL_INCHES = (5.2, 3.6)
MOST_PLAIN_TICK = 10_000

Style = dict[str, Any]


def colour_of(rule: str) -> str:
    """The same in every figure, unless another line there has it."""
    return RULE_COLOURS.get(rule, OTHER_COLOURS[zlib.crc32(rule.encode()) % len(OTHER_COLOURS)])


def is_users(setting: str) -> bool:
    """Whether a style has changed this entry of Matplotlib's rcParams."""
    return bool(mpl.rcParams[setting] != mpl.rcParamsDefault[setting])  # type: ignore[index]


def literal(text: str) -> str:
    """Matplotlib would read $...$ as maths, and hide a label that begins with an underscore."""
    if mpl.rcParams["text.usetex"]:
        return escape_latex(text)
    escaped = one_line(text).replace("$", r"\$")
    return " " + escaped if escaped.startswith("_") else escaped


def true_type_fonts() -> dict[Any, int]:
    """For rcParams. Many publishers refuse Matplotlib's Type 3 fonts."""
    return {"pdf.fonttype": 42, "ps.fonttype": 42}


class PaperFigure(Figure):
    """It shows in a notebook without pyplot, and is saved with TrueType fonts."""

    def savefig(self, *arguments: Any, **options: Any) -> None:  # noqa: ANN401
        with mpl.rc_context(true_type_fonts()):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        output = io.BytesIO()
        # Without rc_context(), which a live curve's thread must not touch.
        super().savefig(output, format="png", dpi=2 * self.dpi)
        return output.getvalue(), {"width": round(self.dpi * self.get_figwidth())}


def panels(count: int, most_across: int = 3, height: float = 1) -> tuple[Figure, list[Axes]]:
    across = min(count, most_across)
    down = math.ceil(count / across)
    width = PANEL_INCHES[0] * across**0.75 if across > 1 else 1.25 * PANEL_INCHES[0]
    size = (width, 0.4 + PANEL_INCHES[1] * height * down)
    figure = PaperFigure(figsize=size, layout="constrained")
    return figure, [figure.add_subplot(down, across, index + 1) for index in range(count)]


def finish(axes: Axes, options: Options, *, log_x: bool = False, log_y: bool = False) -> None:
    """The scales, limits and labels that were asked for, or else the kind's own."""
    if log_x if options.log_x is None else options.log_x:
        axes.set_xscale("log", nonpositive="mask")
    if log_y if options.log_y is None else options.log_y:
        axes.set_yscale("log", nonpositive="clip")
    if options.xlim:
        axes.set_xlim(options.xlim)
    if options.ylim:
        axes.set_ylim(options.ylim)
    if options.xlabel is not None:
        axes.set_xlabel(options.xlabel)
    if options.ylabel is not None:
        axes.set_ylabel(options.ylabel)
    if not any(map(is_users, ("axes.grid", "axes.spines.top", "xtick.top", "axes.facecolor"))):
        axes.grid(alpha=0.25, linewidth=0.6)
        axes.spines[["top", "right"]].set_visible(False)


def shorten_counts(axes: Axes) -> None:
    """Along x: 20M or 50k, for rows of zeros or an exponent in the corner."""
    if axes.get_xscale() == "linear" and max(axes.get_xlim()) > MOST_PLAIN_TICK:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.locator_params(axis="x", nbins=5)
