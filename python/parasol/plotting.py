"""The kinds of figure, and saving one."""

import io
from collections.abc import Callable
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

from parasol.collection import Runs
from parasol.earlier_output import FIGURE_MARK
from parasol.errors import InputError, unknown
from parasol.loading import Source, load
from parasol.plots.options import Options
from parasol.settings import short_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from parasol.plots.canvas import Canvas

CANVAS = ("ax", "figsize", "legend")
TEXTS = ("xlabel", "ylabel")
SCALES = ("log_x", "log_y", "xlim", "ylim", *TEXTS)
MEASURED = ("metric", "measure", "target", "higher_is_better")
SETTINGS = ("hue", "style", "col", "row")
LINES = (*SETTINGS, "palette", "labels", "sharey", *CANVAS)
# The options that each kind takes.
KINDS = {
    "curves": ("x", "y", "metric", "target", "band", "smooth", *SCALES, *LINES),
    "frontier": ("x", "metric", "measure", "higher_is_better", *SCALES, *LINES),
    "sensitivity": ("x", *MEASURED, *SCALES, *LINES),
    "staleness": (*SCALES, *LINES),
    "timeline": ("xlim", "labels", *CANVAS),
    "heatmap": ("x", "y", *MEASURED, *TEXTS, "labels", *CANVAS),
    "scaling": ("metric", "target", "higher_is_better", *SCALES, *LINES),
    "paths": ("xlim", "ylim", *LINES),
    "partition": CANVAS,
}
METADATA: dict[str, dict[str, str | None]] = {
    "pdf": {"Creator": FIGURE_MARK, "CreationDate": None},
    "svg": {"Creator": FIGURE_MARK, "Date": None},
    "png": {"Software": FIGURE_MARK},
}
PICTURE_FORMATS = tuple(METADATA)


def _painter(kind: str) -> Callable[[Runs, Options, "Canvas"], None]:
    # Only now, since Matplotlib takes longer to import than a table takes to make.
    from parasol.plots import (
        curves,
        frontier,
        heatmap,
        partition,
        paths,
        sensitivity,
        staleness,
        timeline,
    )

    return {
        "curves": curves.draw_curves,
        "frontier": frontier.draw_frontier,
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
    """Draws runs, and returns the Matplotlib figure.

    The options are those of `parasol plot`, as in `log_y=True`, and `ax`, `labels` and `palette`.
    `x=["time", "bytes"]` gives a panel for each, and `col="workers"` one for each value.
    """
    from parasol.plots.canvas import Canvas
    from parasol.plots.style import literal

    if kind not in KINDS:
        raise unknown("kind of figure", kind, KINDS)
    for name in options.keys() - {option.name for option in fields(Options)}:
        raise unknown("option", name, KINDS[kind])
    chosen = Options(**options)
    for name, value in options.items():
        if value is not None and name not in KINDS[kind]:
            flag = "lower_is_better" if name == "higher_is_better" and not value else name
            raise InputError(f"--{flag.replace('_', '-')} has no effect on {kind}: remove it")
    if chosen.smooth is not None and chosen.smooth < 1:
        raise InputError(f"--smooth cannot be {chosen.smooth}: give 1 or more rows")
    runs = load(*sources)
    if not any(run.started for run in runs):
        if not any(run.started for run in runs.trial_runs):
            raise InputError("no run has started yet: try again later")
        if kind not in ("sensitivity", "heatmap"):
            raise InputError("tuning has not chosen yet: add --trials, or try again later")
    settings: dict[str, Any] = {o: short_name(options[o]) for o in SETTINGS if options.get(o)}
    for option, name in settings.items():
        if name == "seed":
            raise InputError(f"--{option} cannot be the seed, since a line stands for all seeds")
        runs.check_setting(name)
    chosen = replace(chosen, **settings)
    canvas = Canvas(chosen)
    _painter(kind)(runs, chosen, canvas)
    if title and canvas.is_own:
        canvas.figure.suptitle(literal(title))
    elif title:
        canvas.all_axes[0].set_title(literal(title))
    return canvas.figure


def render(figure: "Figure", format: str, dpi: int = 200) -> bytes:
    """The same figure gives the same bytes."""
    import matplotlib as mpl

    output = io.BytesIO()
    with mpl.rc_context({"svg.hashsalt": "parasol"}):
        figure.savefig(output, format=format, dpi=dpi, metadata=METADATA[format])
    return output.getvalue()
