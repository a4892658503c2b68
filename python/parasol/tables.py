"""A summary in words and rounded numbers."""

import math
from collections.abc import Mapping

from parasol import markup
from parasol.errors import unknown
from parasol.intervals import Interval
from parasol.loading import Source, load
from parasol.markup import DASH, MINUS, TIMES, Grid, one_line
from parasol.metrics import is_accuracy
from parasol.settings import to_text
from parasol.summaries import Row, Summary, summarise

WRITERS = {
    "text": markup.as_text,
    "markdown": markup.as_markdown,
    "latex": markup.as_latex,
    "html": markup.as_html,
}
FORMATS = ("csv", *WRITERS)


def with_margin(value: Interval, *, percent: bool = False, signed: bool = False) -> str:
    """Such as 84.12 ± 0.31, with both to the same place."""
    if math.isnan(value.mean):
        return DASH
    mean, half = (100 * v if percent else v for v in (value.mean, (value.high - value.low) / 2))
    size = max(abs(mean), half if math.isfinite(half) else 0)
    exponent = math.floor(math.log10(size)) if size else 0
    # Three digits, and up to six where the margin would otherwise read as 0.
    finer = exponent - math.floor(math.log10(half)) if 0 < half < math.inf else 0
    places = min(max(finer, 2), 5)
    form = f".{max(places - exponent, 0)}f" if -4 <= exponent < 5 else f".{places}e"
    form = ".2f" if percent else form
    text = format(mean, "+" * signed + form)
    text = MINUS + text[1:] if text.startswith("-") else text
    return text if math.isnan(half) else f"{text} ± {half:{form}}"


def _cell(name: str, row: Row, percent: bool) -> str:
    value = row.values[name]
    runs = len(row.group.runs)
    if name == "final" and row.group.shortfall:
        return row.group.shortfall
    if name == "time_to_target" and math.isnan(value.mean):
        ended = all(run.status in ("finished", "diverged") for run in row.group.runs)
        return f"reached {row.reached}/{runs}" if ended else DASH
    if name == "time_to_target" and row.unresolved:
        bounds = (max(value.mean - row.time_resolution, 0), value.mean)
        return " to ".join(with_margin(Interval(bound)) for bound in bounds)
    if name in ("speed_up", "difference") and row.is_baseline:
        return "baseline"
    if name == "speed_up" and not math.isnan(value.mean):
        if row.unresolved or row.baseline_unresolved:
            return "unresolved"
        ends = "" if math.isnan(value.low) else f" ({value.low:.2f} to {value.high:.2f})"
        return f"{value.mean:.2f}{TIMES}{ends}"
    if name == "staleness":
        return with_margin(Interval(value.mean))
    in_percent = percent and name != "time_to_target"
    return with_margin(value, percent=in_percent, signed=name == "difference")


def _caption(summary: Summary) -> str:
    if all(len(row.group.runs) == 1 for row in summary.rows):
        return "One seed each, so there are no intervals."
    text = "Means over seeds, with 95% confidence intervals."
    pairings = {
        row.values["difference"].paired
        for row in summary.rows
        if not math.isnan(row.values.get("difference", Interval()).mean) and not row.is_baseline
    }
    if pairings == {True}:
        return text + " Comparisons with the baseline are paired by seed."
    if pairings:
        return text + " Comparisons are paired where the seeds are the same, and otherwise Welch's."
    return text


def _about_clusters(summary: Summary) -> str:
    groups = [row.group for row in summary.rows]
    clusters = dict.fromkeys(g.cluster for g in [g for g in groups if g.started] or groups)
    if len(clusters) == 1:
        return one_line(f"Cluster: {next(iter(clusters))}.")
    presets = dict.fromkeys(cluster.partition(" ")[0] for cluster in clusters)
    return f"Cluster: {', '.join(presets)}, with each row's own settings."


def grid_of(summary: Summary, *, with_notes: bool = True) -> Grid:
    percent = is_accuracy(summary.metric)
    headers = {
        "final": f"final {summary.metric.replace('_', ' ')}" + " (%)" * percent,
        "best": "best by validation" if summary.best_picked_by == {"validation"} else "best",
        "worst_tenth": "worst tenth of clients",
        "staleness": "staleness",
        "speed_up": "speed-up",
        "difference": "final vs baseline",
    }
    if summary.target is not None:
        goal = f"{100 * summary.target:.6g}%" if percent else f"{summary.target:g}"
        headers["time_to_target"] = f"time to {goal} (s)"
    columns = [name for name in summary.rows[0].values if name != "best" or summary.best_picked_by]
    rows = [
        [
            *map(to_text, row.group.key(summary.names)),
            str(len(row.group.runs)),
            *(_cell(name, row, percent) for name in columns),
        ]
        for row in summary.rows
    ]
    titles = [*summary.names, "runs", *(headers[name] for name in columns)]
    notes = summary.notes if with_notes else []
    caption = "\n".join(
        [
            _caption(summary),
            _about_clusters(summary),
            *(f"Note: {one_line(note)}." for note in notes),
        ]
    )
    return Grid(titles, rows, len(summary.names), caption)


def written(summary: Summary, format: str) -> str:
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    return markup.as_csv(summary.frame()) if format == "csv" else WRITERS[format](grid_of(summary))


def table(
    *sources: Source,
    format: str = "text",
    metric: str | None = None,
    target: float | None = None,
    baseline: str | Mapping[str, object] | None = None,
    best: bool = False,
    higher_is_better: bool | None = None,
) -> str:
    """summary() as text, markdown, latex or html, or with every digit as csv."""
    runs = load(*sources)
    found = summarise(runs, metric, target, baseline, best=best, higher_is_better=higher_is_better)
    return written(found, format)
