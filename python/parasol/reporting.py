"""The report: the table, every figure that fits the runs, and what it takes to trust them."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from parasol import earlier_output
from parasol.collection import Runs
from parasol.errors import InputError
from parasol.labels import Labels
from parasol.loading import Source, load
from parasol.markup import Grid, as_html
from parasol.measures import choose_measure, spent
from parasol.outputs import check_result_output, write_whole
from parasol.page import element, folded, page, picture
from parasol.plotting import plot, render
from parasol.runfile import PathLike
from parasol.settings import is_number, to_text
from parasol.summaries import Summary, summarise
from parasol.tables import grid_of
from parasol.traces import Chart, spans_decades

SCREEN_DPI = 100
SHARPNESS = 1.5
BUILD_FACTS = ("parasol_version", "git_commit", "build_hash", "libtorch_version", "hardware")


def _figure(runs: Runs, description: str, **options: Any) -> str:  # noqa: ANN401
    try:
        figure = plot(runs, **options)
    except InputError as error:
        return element("p", f"{description}: left out, since {error}.", "caption")
    png = render(figure, "png", dpi=round(SCREEN_DPI * SHARPNESS))
    return picture(png, description, round(SCREEN_DPI * figure.get_figwidth()))


def _charts(runs: Runs, column: str) -> list[Chart]:
    """Against each axis that these runs have."""
    axes = ["time", "samples", "bytes"]
    for own in ("rounds", "tokens"):
        if all(run.has_column(own) for run in runs if run.started):
            axes[1] = own
    charts = []
    for x in axes:
        with contextlib.suppress(InputError):
            charts.append(Chart(runs, column, x))
    return charts


def _results(runs: Runs, summary: Summary, labels: Labels | None) -> Iterator[str]:
    from parasol.charts import charts_html

    yield element("h2", "Results")
    yield as_html(grid_of(runs, summary, labels=labels))
    columns = dict.fromkeys([summary.metric, "test_loss", "consensus"])
    present = [name for name in columns if any(run.has_column(name) for run in runs)]
    if rows := [charts for name in present if (charts := _charts(runs, name))]:
        yield charts_html(runs, rows, summary.target, labels)
    finished = [group.runs[0] for group in runs.groups if not group.shortfall]
    with contextlib.suppress(InputError):
        if len(finished) > 2 and spans_decades([spent(run, "bytes") for run in finished]):
            yield _figure(runs, "Frontier", kind="frontier", metric=summary.metric)
    if (
        runs[0].has_column("trajectory/center")
        and len({r.settings.get("problem") for r in runs}) < 2
    ):
        yield _figure(runs, "Paths of the centre", kind="paths")


def _cluster(runs: Runs) -> Iterator[str]:
    from parasol.plots import timeline

    started = [run for run in runs if run.started]
    figures = []
    if any(run.column("commits/staleness").any() for run in started):
        figures.append(_figure(runs, "Staleness", kind="staleness"))
    if (
        started
        and len(runs.groups) <= timeline.MOST_PANELS
        and all(map(timeline.has_timeline, started))
    ):
        figures.append(_figure(runs, "Timeline", kind="timeline"))
    if any(run.has_column("partition/sizes/parts") for run in started):
        figures.append(_figure(runs, "Partition", kind="partition"))
    yield from [element("h2", "Workers"), *figures] if figures else ()


def _settings_swept(runs: Runs, summary: Summary, higher: bool | None) -> Iterator[str]:
    swept = [
        name
        for name in runs.differing
        if name not in runs.tuned
        and all(is_number(group.settings.get(name, 0)) for group in runs.groups)
        # A value for each rule is no axis.
        and len({g.key(["rule", name]) for g in runs.groups}) > len({g.rule for g in runs.groups})
    ]
    if swept:
        yield element("h2", "Settings swept")
    measured = {"metric": summary.metric, "target": summary.target, "higher_is_better": higher}
    if len(swept) == 2:
        yield _figure(runs, "Heat map", kind="heatmap", x=swept[0], y=swept[1], **measured)
    elif len(swept) == 1:
        yield _figure(runs, "Sensitivity", kind="sensitivity", x=swept[0], **measured)
    if "workers" in swept:
        yield _figure(runs, "Scaling", kind="scaling", **(measured if summary.target else {}))


def _tuning(runs: Runs) -> Iterator[str]:
    if not runs.tuning or not runs.trial_runs or runs.are_trials:
        return
    tuning, trials = runs.tuning, runs.trials
    criterion = choose_measure(tuning.criterion, trials.runs, tuning.metric, tuning.target).label
    seeds = ", ".join(str(seed) for seed in sorted({run.seed for run in trials}))
    yield element("h2", "Tuning")
    yield element(
        "p",
        f"{' and '.join(tuning.axes)}: chosen by {criterion} from {len(trials)} trials, on the "
        f"tuning seeds {seeds}.",
    )
    if any(run.status == "pruned" for run in trials):
        # Pruned trials have no score to draw.
        yield _figure(trials, "The trials, until they were pruned", col="rule")
    else:
        for name in tuning.axes:
            yield _figure(runs, f"Sensitivity to {name}", kind="sensitivity", x=name)
        if len(tuning.axes) == 2:
            yield _figure(runs, "Heat map of the trials", kind="heatmap")
    yield folded("All trials", as_html(grid_of(trials, summarise(trials))))


def _record(runs: Runs) -> Iterator[str]:
    every = list(dict.fromkeys([*runs, *runs.trial_runs]))
    troubled = [run for run in every if run.status in ("diverged", "failed")]
    yield element("h2", "Record")
    if troubled:
        rows = [[run.path.name, run.status, run.reason] for run in troubled]
        grid = Grid(["run", "status", "cause"], rows, text_columns=3)
        yield folded(f"{len(troubled)} runs diverged or failed", as_html(grid))
    shared = [
        [name, to_text(value)]
        for name, value in sorted(runs.groups[0].settings.items())
        if all(group.settings.get(name) == value for group in runs.groups if group.started)
    ]
    yield folded("Settings in common", as_html(Grid(["setting", "value"], shared, text_columns=2)))
    builds = Counter(tuple(run.attrs[f] for f in BUILD_FACTS) for run in every if run.started)
    rows = [[*facts, str(count)] for facts, count in builds.items()]
    yield folded("Builds", as_html(Grid([*BUILD_FACTS, "runs"], rows, len(BUILD_FACTS))))


def report(
    *sources: Source,
    title: str = "Parasol report",
    metric: str | None = None,
    target: float | None = None,
    baseline: str | Mapping[str, object] | None = None,
    best: bool = False,
    higher_is_better: bool | None = None,
    labels: Labels | None = None,
    out: PathLike | None = None,
    force: bool = False,
) -> str:
    """The text of one HTML page that needs no other file. It is also written to `out`, if that is
    given. `labels` are for its table and curves."""
    runs = load(*sources)
    if out is not None:
        check_result_output(Path(out), earlier_output.is_page, runs, force=force)
    summary = summarise(
        runs, metric, target, baseline, best=best, higher_is_better=higher_is_better
    )
    counts = ", ".join(f"{n} {status}" for status, n in Counter(r.status for r in runs).items())
    parts = [
        element("p", f"{len(runs)} runs: {counts}."),
        *(element("p", note, "note") for note in summary.notes),
        *_results(runs, summary, labels),
        *_tuning(runs),
        *_settings_swept(runs, summary, higher_is_better),
        *_cluster(runs),
        *_record(runs),
    ]
    text = page(title, "".join(parts))
    if out is not None:
        write_whole(Path(out), text.encode())
    return text
