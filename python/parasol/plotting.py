"""The kinds of figure, and saving one."""

import io
from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from parasol.collection import Runs
from parasol.earlier_output import FIGURE_MARK
from parasol.errors import InputError, unknown
from parasol.loading import Source, load
from parasol.plots.options import Options

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SCALES = ("log_x", "log_y", "xlim", "ylim")
MEASURED = ("metric", "measure", "target", "higher_is_better")
# The options that each kind takes.
KINDS = {
    "curves": ("x", "y", "metric", "target", "band", "smooth", *SCALES),
    "sensitivity": ("x", *MEASURED, *SCALES),
    "staleness": SCALES,
    "timeline": ("xlim",),
    "heatmap": ("x", "y", *MEASURED),
    "scaling": ("metric", "target", "higher_is_better", *SCALES),
    "paths": ("xlim", "ylim"),
    "partition": (),
}
METADATA: dict[str, dict[str, str | None]] = {
    "pdf": {"Creator": FIGURE_MARK, "CreationDate": None},
    "svg": {"Creator": FIGURE_MARK, "Date": None},
    "png": {"Software": FIGURE_MARK},
}
PICTURE_FORMATS = tuple(METADATA)


def _painter(kind: str) -> Callable[[Runs, Options], "Figure"]:
    # Only now, since Matplotlib takes longer to import than a table takes to make.
    from parasol.plots import curves, heatmap, partition, paths, sensitivity, staleness, timeline

    return {
        "curves": curves.draw_curves,
        "sensitivity": sensitivity.draw_sensitivity,
        "staleness": staleness.draw_staleness,
        "timeline": timeline.draw_timeline,
        "heatmap": heatmap.draw_heatmap,
        "scaling": sensitivity.draw_scaling,
        "paths": paths.draw_paths,
        "partition": partition.draw_partition,
    }[kind]


def plot(
    *sources: Source,
    kind: str = "curves",
    title: str | None = None,
    **options: Any,  # noqa: ANN401
) -> "Figure":
    """A Matplotlib figure. The options are those of `parasol plot`, as in log_y=True."""
    from parasol.plots.style import literal

    if kind not in KINDS:
        raise unknown("kind of figure", kind, KINDS)
    for name in options.keys() - asdict(Options()).keys():
        raise unknown("option", name, KINDS[kind])
    chosen = Options(**options)
    for name, value in asdict(chosen).items():
        if value is not None and name not in KINDS[kind]:
            flag = "lower_is_better" if (name, value) == ("higher_is_better", False) else name
            raise InputError(f"--{flag.replace('_', '-')} has no effect on {kind}: remove it")
    if chosen.smooth is not None and chosen.smooth < 1:
        raise InputError(f"--smooth cannot be {chosen.smooth}: give 1 or more rows")
    runs = load(*sources)
    if not any(run.started for run in runs):
        if not any(run.started for run in runs.trial_runs):
            raise InputError("no run has started yet: try again later")
        if kind not in ("sensitivity", "heatmap"):
            raise InputError("tuning has not chosen yet: add --trials, or try again later")
    figure = _painter(kind)(runs, chosen)
    if title:
        figure.suptitle(literal(title))
    return figure


def render(figure: "Figure", format: str, dpi: int = 200) -> bytes:
    """The same figure gives the same bytes, and a PDF has the TrueType fonts that journals want."""
    import matplotlib as mpl

    output = io.BytesIO()
    with mpl.rc_context({"pdf.fonttype": 42, "svg.hashsalt": "parasol"}):
        figure.savefig(output, format=format, dpi=dpi, metadata=METADATA[format])
    return output.getvalue()
