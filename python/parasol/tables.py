"""A summary in words and rounded numbers."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import pandas as pd

from parasol import earlier_output, markup
from parasol.collection import Runs
from parasol.errors import InputError, unknown
from parasol.groups import needed
from parasol.intervals import Interval
from parasol.labels import Labeller, Labels
from parasol.loading import Source, load
from parasol.markup import DASH, MINUS, TIMES, Grid, one_line
from parasol.metrics import is_accuracy
from parasol.outputs import check_result_output, write_whole
from parasol.positions import LABELS
from parasol.runfile import PathLike
from parasol.settings import listed, short_name
from parasol.summaries import COSTS, Row, Summary, metrics_of, summarise

WRITERS = {
    "text": markup.as_text,
    "markdown": markup.as_markdown,
    "latex": markup.as_latex,
    "html": markup.as_html,
}
FORMATS = ("csv", *WRITERS)
SUFFIXES = {".csv": "csv", ".md": "markdown", ".tex": "latex", ".html": "html"}
OF_METRIC = ("final", "best", "worst_tenth", "difference")
NEEDS = {
    "time_to_target": "a target",
    "speed_up": "a target and a baseline",
    "difference": "a baseline",
    "worst_tenth": "runs with eval-clients",
}
UNITS = ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"))

#: In their order; or with their titles, where None keeps the usual one.
Columns = Sequence[str] | Mapping[str, str | None]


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


def _unit(summary: Summary, name: str) -> tuple[float, str]:
    """In which a column of counts has few digits."""
    means = [row.values[name].mean for row in summary.rows]
    largest = max((mean for mean in means if not math.isnan(mean)), default=0)
    is_count = name in COSTS and name != "time"
    return next(((size, p) for size, p in UNITS if is_count and largest >= 10 * size), (1, ""))


def _cell(name: str, row: Row, summary: Summary) -> str:
    value = row.values[name]
    runs = len(row.group.runs)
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
    if name == "staleness" or name in COSTS:
        return with_margin(Interval(value.mean / _unit(summary, name)[0]))
    percent = is_accuracy(summary.metric if name in OF_METRIC else name)
    return with_margin(value, percent=percent, signed=name == "difference")


def _caption(summary: Summary) -> str:
    counts = {len(row.group.runs) for row in summary.rows}
    if counts == {1}:
        return "One seed each, so there are no intervals."
    seeds = f"{counts.pop()} seeds" if len(counts) == 1 else "seeds"
    text = f"Means over {seeds}, with 95% confidence intervals."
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


def _header(summary: Summary, name: str) -> str:
    if name in COSTS:
        prefix = _unit(summary, name)[1]
        if name == "bytes":
            return f"sent ({prefix}B)"
        return LABELS[name] + f" ({prefix})" * bool(prefix)
    if name == "time_to_target" and summary.target is not None:
        percent = is_accuracy(summary.metric)
        return (
            "time to "
            + (f"{100 * summary.target:.6g}%" if percent else f"{summary.target:g}")
            + " (s)"
        )
    metric = summary.metric if name == "final" else name
    return {
        "best": "best by validation" if summary.best_picked_by == {"validation"} else "best",
        "worst_tenth": "worst tenth of clients",
        "runs": "runs",
        "staleness": "staleness",
        "speed_up": "speed-up",
        "difference": "final vs baseline",
    }.get(name, f"final {metric.replace('_', ' ')}" + " (%)" * is_accuracy(metric))


def _usual_columns(summary: Summary, *, relabelled: bool) -> list[str]:
    """Without those that say nothing."""
    rows, groups = summary.rows, [row.group for row in summary.rows]

    def says_something(name: str) -> bool:
        known = [row.values for row in rows if not math.isnan(row.values[name].mean)]
        if name == "best":
            return any(values["best"] != values["final"] for values in known)
        return name != "staleness" or any(values[name].mean for values in known)

    def is_switched_off(name: str) -> bool:
        """Such as a momentum of 0, beside optimizers that have none."""
        return name.startswith("optimizer.") and not any(g.settings.get(name) for g in groups)

    names = [name for name in summary.names if not is_switched_off(name)]
    names += needed(groups, names, summary.names)
    if relabelled or all("name" in group.settings for group in groups):
        names = ["name", *([] if relabelled else needed(groups, ["name"], names))]
    elif "name" not in names and len({group.rule for group in groups}) == 1:
        names = [name for name in names if name != "rule"] or names
    counts = ["runs"] * (len({len(group.runs) for group in groups}) > 1)
    return [*names, *counts, *filter(says_something, rows[0].values)]


def _titles(runs: Runs, summary: Summary, columns: Columns) -> dict[str, str | None]:
    """By the columns' own names."""
    measured = ["runs", *summary.rows[0].values]
    settings = ["name", *sorted({n for row in summary.rows for n in row.group.settings})]
    titles: dict[str, str | None] = {}
    for word in columns:
        name = word.replace("-", "_") if word.replace("-", "_") in (*measured, *NEEDS) else word
        if name in NEEDS and name not in measured:
            raise InputError(f"the column {name} needs {NEEDS[name]}: add that")
        if name not in measured and (name := short_name(word)) not in settings:
            known = [*summary.names, *measured, *COSTS, *metrics_of(runs)]
            raise unknown("column", word, dict.fromkeys(known))
        titles[name] = columns[word] if isinstance(columns, Mapping) else None
    if "best" in titles and not summary.best_picked_by:
        raise InputError("without a validation set, the test set would pick best: add --best")
    if not titles.keys() & set(measured[1:]):
        raise InputError("the columns hold no result: add one, such as final")
    return titles


def _best_rows(
    summary: Summary, name: str, cells: Sequence[str], within: Sequence[str]
) -> Iterator[int]:
    """Among the rows with the same conditions that agree on `within`. Those that read the same as
    the best are best too."""
    higher = summary.higher_is_better.get(name)
    rivals = defaultdict(list)
    for place, row in enumerate(summary.rows):
        if higher is not None and "unfinished" not in row.group.shortfall:
            rivals[row.group.conditions, row.group.key(within)].append(place)
    for places in rivals.values():
        means = {place: summary.rows[place].values[name].mean for place in places}
        means = {place: mean for place, mean in means.items() if not math.isnan(mean)}
        is_unresolved = len(means) > 1 and any(summary.rows[place].unresolved for place in means)
        if not means or (name == "time_to_target" and is_unresolved):
            continue
        best = (max if higher else min)(means, key=means.__getitem__)
        equal = [place for place in means if cells[place].split()[0] == cells[best].split()[0]]
        yield from equal if len(equal) < len(places) else ()


def grid_of(
    runs: Runs,
    summary: Summary,
    columns: Columns | None = None,
    labels: Labels | None = None,
    best_within: Sequence[str] = (),
) -> Grid:
    groups, measured = [row.group for row in summary.rows], summary.rows[0].values
    labeller = Labeller(groups, [name for name in summary.names if name != "name"], labels)
    whole = runs.chosen_from or runs
    labeller.check_words(whole.groups, [*whole.differing, *measured, "runs", *(columns or ())])
    relabelled = any(labeller.own_label(group) is not None for group in groups)
    usual = dict.fromkeys(_usual_columns(summary, relabelled=relabelled))
    titles = _titles(runs, summary, columns) if columns else usual
    names = [name for name in titles if name not in (*measured, "runs")]
    numbers = [name for name in titles if name not in names]

    def texts(name: str) -> list[str]:
        if name == "runs":
            return [str(len(group.runs)) for group in groups]
        if name in measured:
            return [_cell(name, row, summary) for row in summary.rows]
        if name == "name" and relabelled:
            return [labeller.label(group) for group in groups]
        return [labeller.value(group, name) for group in groups]

    cells = {name: texts(name) for name in (*names, *numbers)}
    if len({tuple(cells[name][r] for name in names) for r in range(len(groups))}) < len(groups):
        lacking = needed(groups, names, summary.names) if columns and not relabelled else []
        if lacking:
            raise InputError(f"some rows would look alike: add the column {', '.join(lacking)}")
    first = next(name for name in numbers if name != "runs")
    cells[first] = [g.shortfall or cell for g, cell in zip(groups, cells[first], strict=True)]
    renamed = labels if isinstance(labels, Mapping) else {}
    headers = [titles[name] or labeller.setting(name) for name in names]
    headers += [titles[name] or renamed.get(name) or _header(summary, name) for name in numbers]
    bold = {
        (place, column)
        for column, name in enumerate(cells)
        if name in measured
        for place in _best_rows(summary, name, cells[name], best_within)
    }
    caption = f"{_caption(summary)}\n{_about_clusters(summary)}"
    return Grid(
        headers, list(zip(*cells.values(), strict=True)), len(names), caption, frozenset(bold)
    )


class Table(str):
    """The text of a table, in the format that was asked for. A notebook shows it as a table."""

    __slots__ = ("_grid", "_runs", "_summary")
    _grid: Grid
    _runs: Runs
    _summary: Summary

    @classmethod
    def _of(cls, runs: Runs, summary: Summary, grid: Grid, format: str) -> Self:
        if format not in FORMATS:
            raise unknown("format", format, FORMATS)
        text = markup.as_csv(summary.frame()) if format == "csv" else WRITERS[format](grid)
        table = cls(text)
        table._runs, table._summary, table._grid = runs, summary, grid
        return table

    @property
    def frame(self) -> pd.DataFrame:
        """Its cells, as texts. `summary()` has the numbers."""
        return pd.DataFrame(list(self._grid.rows), columns=list(self._grid.headers), dtype=object)

    @property
    def notes(self) -> list[str]:
        """What a reader of the results should know."""
        return self._summary.notes

    def to_latex(self) -> str:
        """A `tabular` for the package booktabs, with the best mean of each column in bold."""
        return markup.as_latex(self._grid)

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """In the format that the ending names: `.tex`, `.md`, `.html`, `.csv`, or else text.
        `force` replaces a file that is no table of Parasol's."""
        check_result_output(Path(path), earlier_output.is_table, self._runs, force=force)
        table = self._of(self._runs, self._summary, self._grid, format_of(Path(path)))
        write_whole(Path(path), table.encode())

    def __repr__(self) -> str:
        return str.__str__(self)

    def _repr_html_(self) -> str:
        # MathJax would set what stands between dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{markup.as_html(self._grid)}</div>'


def format_of(path: Path) -> str:
    return SUFFIXES.get(path.suffix.lower(), "text")


def table(
    *sources: Source,
    format: str = "text",
    metric: str | None = None,
    target: float | None = None,
    baseline: str | Mapping[str, object] | None = None,
    best: bool = False,
    higher_is_better: bool | None = None,
    columns: Columns | None = None,
    labels: Labels | None = None,
    best_within: str | Sequence[str] = (),
    formulas: bool = False,
) -> Table:
    """`summary()` as text, markdown, latex or html, or with every digit as csv.

    `columns` chooses settings, results, costs such as `bytes`, and further metrics. As a dictionary
    it also gives their titles. `labels` renames as in `plot()`. With `best_within`, each value of
    those settings has its own best row. With `formulas`, what stands between dollar signs in those
    titles and labels stays a formula in LaTeX.
    """
    if format == "csv" and (columns or labels):
        raise InputError("a CSV table has all columns under their own names: choose another format")
    columns = listed(columns) if isinstance(columns, str) else columns
    runs, within = load(*sources), [short_name(name) for name in listed(best_within)]
    for name in within:
        runs.check_setting(name)
    found = summarise(
        runs,
        metric,
        target,
        baseline,
        best=best,
        higher_is_better=higher_is_better,
        more=columns or (),
    )
    grid = grid_of(runs, found, columns, labels, within)
    if formulas:
        given = [own.values() if isinstance(own, Mapping) else own for own in (columns, labels)]
        texts = [str(text) for own in given if isinstance(own, Iterable) for text in own]
        grid = replace(grid, formulas=re.findall(r"\$[^$\n]+\$", "\n".join(texts)))
    notes = "".join(f"\nNote: {one_line(note)}." for note in found.notes)
    return Table._of(runs, found, replace(grid, caption=grid.caption + notes), format)
