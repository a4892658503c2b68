"""The commands that the program hands over to Python."""

import argparse
import math
import os
import signal
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import fields
from pathlib import Path

from parasol import datasets
from parasol.collection import Runs
from parasol.console import Parser, complain, write_whole
from parasol.errors import InputError, RunError
from parasol.loading import load
from parasol.markup import one_line
from parasol.measures import MEASURES
from parasol.papers.command import reproduce_command
from parasol.plots.options import Options
from parasol.plotting import KINDS, PICTURE_FORMATS, plot, render
from parasol.reporting import report
from parasol.summaries import parse_condition
from parasol.tables import FORMATS, table

SUFFIXES = {".csv": "csv", ".md": "markdown", ".tex": "latex", ".html": "html"}


def _runs_parser(command: str, description: str) -> Parser:
    parser = Parser(command, description)
    add = parser.add_argument
    add("runs", nargs="+", metavar="RUNS", help="run files, sweep folders, or folders of either")
    add(
        "--where",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="keep only such runs; repeat it for more settings, or more values of one",
    )
    add("--trials", action="store_true", help="take a tuned sweep's trials instead of its results")
    add("--metric", help="a column of evals/; by default the one that target goes by")
    add("--target", type=float, help="for the time to target; by default the sweep's own")
    return parser


def _add_baseline(parser: Parser) -> None:
    parser.add_argument(
        "--baseline",
        action="append",
        default=[],
        metavar="RULE|NAME=VALUE",
        help="compare each row with this one; repeat it to name more settings",
    )


def _conditions(texts: Sequence[str]) -> dict[str, object]:
    values = defaultdict(list)
    for text in texts:
        for name, value in parse_condition(text).items():
            values[name].append(value)
    return dict(values)


def _load(arguments: argparse.Namespace) -> Runs:
    runs = load(*arguments.runs)
    return (runs.trials if arguments.trials else runs).where(_conditions(arguments.where))


def _check_output(path: Path) -> None:
    if path.is_dir() or path.suffix in (".h5", ".toml", ".json", ".checkpoint"):
        raise InputError(f"--out {path} is a folder, or named like a run's files: choose another")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: create the folder {path.parent} first")


def _deliver(content: bytes, path: Path | None, notes: Sequence[str] = ()) -> None:
    if path:
        write_whole(path, content)
    else:
        sys.stdout.buffer.write(content)
        sys.stdout.flush()
    for note in notes:
        complain(f"note: {note}")


def table_command(words: Sequence[str]) -> None:
    parser = _runs_parser("table", "Prints a row for each group of seeds, with 95% intervals.")
    _add_baseline(parser)
    parser.add_argument("--format", type=str.lower, choices=FORMATS, help="by default text")
    parser.add_argument("--out", type=Path, help="a file, whose ending may tell the format")
    arguments = parser.parse_intermixed_args(words)
    if arguments.out:
        _check_output(arguments.out)
    runs = _load(arguments)
    format = arguments.format or SUFFIXES.get(Path(arguments.out or "").suffix.lower(), "text")
    text = table(
        runs,
        format=format,
        metric=arguments.metric,
        target=arguments.target,
        baseline=_conditions(arguments.baseline),
    )
    _deliver(
        text.encode(errors="replace"),
        arguments.out,
        runs.notes if format in ("csv", "latex") else (),
    )


def limits(text: str) -> tuple[float, float]:
    low, high = map(float, text.split(","))
    if not -math.inf < low < high < math.inf:
        raise ValueError(text)
    return low, high


def plot_command(words: Sequence[str]) -> None:
    parser = _runs_parser("plot", "Draws runs, also while they are still going.")
    add = parser.add_argument
    add("--out", type=Path, required=True, help="a .pdf, .svg or .png file")
    add("--kind", type=str.lower, choices=KINDS, default="curves", help="by default curves")
    add(
        "--x", help="of curves: time, samples, commits, bytes, version or wall_time; else a setting"
    )
    add("--y", help="of curves: a column, such as commits/staleness; of a heatmap: a setting")
    add("--measure", choices=MEASURES, help="of a metric; by default what the runs were tuned by")
    add("--band", choices=("range", "ci", "none"), help="over seeds; by default their range")
    add("--smooth", type=int, metavar="ROWS", help="average this many rows into each point")
    for axis in "xy":
        add(f"--log-{axis}", action=argparse.BooleanOptionalAction, help="by default as fits")
        add(f"--{axis}lim", type=limits, metavar="LOW,HIGH", help=f"as in --{axis}lim=-1,5")
    add("--title")
    arguments = parser.parse_intermixed_args(words)
    format = arguments.out.suffix.lower().removeprefix(".")
    if format not in PICTURE_FORMATS:
        raise InputError(f"--out {arguments.out} names no format: end it in .pdf, .svg or .png")
    _check_output(arguments.out)
    runs = _load(arguments)
    options = {option.name: getattr(arguments, option.name) for option in fields(Options)}
    figure = plot(runs, kind=arguments.kind, title=arguments.title, **options)
    _deliver(render(figure, format), arguments.out, runs.notes)


def report_command(words: Sequence[str]) -> None:
    parser = _runs_parser("report", "Writes one self-contained HTML page, with table and figures.")
    _add_baseline(parser)
    parser.add_argument("--out", type=Path, help="by default report.html in the sweep's folder")
    parser.add_argument("--title", help="by default the name of the first of RUNS")
    arguments = parser.parse_intermixed_args(words)
    first = Path(arguments.runs[0])
    runs = _load(arguments)
    if not arguments.out and not (len(arguments.runs) == 1 and first.is_dir()):
        raise InputError("no page is named: add --out REPORT.html")
    path = arguments.out or first / "report.html"
    _check_output(path)
    text = report(
        runs,
        title=arguments.title or first.resolve().name,
        metric=arguments.metric,
        target=arguments.target,
        baseline=_conditions(arguments.baseline),
    )
    _deliver(text.encode(errors="replace"), path)
    print(one_line(str(path)))


def data_command(words: Sequence[str]) -> None:
    parser = Parser("data", "Downloads a dataset into the cache, and checks its published sums.")
    parser.add_argument("action", choices=["fetch"])
    parser.add_argument("name", help=", ".join(datasets.DATASETS))
    parser.add_argument("--from", dest="source", metavar="URL", help="a mirror's folder")
    arguments = parser.parse_args(words)
    print(one_line(str(datasets.fetch(arguments.name, arguments.source))))


COMMANDS: dict[str, Callable[[Sequence[str]], None]] = {
    "table": table_command,
    "plot": plot_command,
    "report": report_command,
    "reproduce": reproduce_command,
    "data": data_command,
}


def main(words: Sequence[str]) -> int:
    # As an exception, so that a sweep that we started is stopped too.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        if not words or words[0] not in COMMANDS:
            raise InputError(f"give one of the commands {', '.join(COMMANDS)}")
        COMMANDS[words[0]](words[1:])
    except InputError as error:
        complain(str(error))
        return 2
    except BrokenPipeError:
        # Python would try to flush again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (RunError, OSError) as error:
        complain(str(error))
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
