"""The commands that the program hands over to Python."""

import argparse
import math
import signal
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from parasol import datasets, earlier_output
from parasol.collection import Runs
from parasol.console import Parser, complain, say, say_path
from parasol.errors import InputError, RunError
from parasol.host.main import host
from parasol.loading import load
from parasol.logs.command import log_command
from parasol.measures import MEASURES
from parasol.outputs import check_result_output, write_whole
from parasol.packs.commands import pack_command, verify_command
from parasol.papers.command import reproduce_command
from parasol.plots.options import Options
from parasol.plotting import KINDS, PICTURE_FORMATS, plot, render
from parasol.reporting import report
from parasol.summaries import parse_condition
from parasol.tables import FORMATS, format_of, table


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
    direction = parser.add_mutually_exclusive_group()
    for word, higher in (("higher", True), ("lower", False)):
        direction.add_argument(
            f"--{word}-is-better",
            dest="higher_is_better",
            action="store_const",
            const=higher,
            help="for a metric whose direction the runs do not declare",
        )
    add("--force", action="store_true", help="let --out replace a file that is not Parasol's")
    return parser


def _add_rename_flag(parser: Parser) -> None:
    parser.add_argument(
        "--rename",
        nargs=2,
        action="append",
        default=[],
        metavar=("OLD", "NEW"),
        help="what to call a rule, a setting, a value or a column; repeat it for more",
    )


def _add_table_flags(parser: Parser) -> None:
    _add_rename_flag(parser)
    parser.add_argument(
        "--best",
        action="store_true",
        help="show the best evaluation even without a validation set, picked on the test set",
    )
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


def _chosen(runs: Runs, arguments: argparse.Namespace) -> Runs:
    return (runs.trials if arguments.trials else runs).where(_conditions(arguments.where))


def _compared(arguments: argparse.Namespace) -> dict[str, Any]:
    """What table() and report() share."""
    names = ("metric", "target", "best", "higher_is_better")
    return {name: getattr(arguments, name) for name in names} | {
        "baseline": _conditions(arguments.baseline),
        "labels": dict(arguments.rename) or None,
    }


def _show_notes(notes: Sequence[str]) -> None:
    for note in notes:
        complain(f"note: {note}")


def table_command(words: Sequence[str]) -> None:
    parser = _runs_parser("table", "Prints a row for each group of seeds, with 95% intervals.")
    _add_table_flags(parser)
    parser.add_argument(
        "--columns",
        metavar="A,B,...",
        help="settings, results such as final or time-to-target, costs such as bytes, and metrics",
    )
    parser.add_argument(
        "--best-within", default=(), metavar="SETTINGS", help="a bold best for each of their values"
    )
    parser.add_argument("--format", type=str.lower, choices=FORMATS, help="by default text")
    parser.add_argument("--out", type=Path, help="a file, whose ending may tell the format")
    arguments = parser.parse_intermixed_args(words)
    if arguments.force and not arguments.out:
        raise InputError("--force has no effect without --out: remove it")
    runs = load(*arguments.runs)
    if arguments.out:
        check_result_output(arguments.out, earlier_output.is_table, runs, force=arguments.force)
    format = arguments.format or format_of(Path(arguments.out or ""))
    found = table(
        _chosen(runs, arguments),
        format=format,
        columns=arguments.columns,
        best_within=arguments.best_within,
        **_compared(arguments),
    )
    if arguments.out:
        write_whole(arguments.out, found.encode())
    else:
        say(found, end="")
    if format in ("csv", "latex"):
        _show_notes(found.notes)


def limits(text: str) -> tuple[float, float]:
    low, high = map(float, text.split(","))
    if not -math.inf < low < high < math.inf:
        raise ValueError(text)
    return low, high


def inches(text: str) -> tuple[float, float]:
    width, height = map(float, text.split(","))
    if not (1 <= width <= 100 and 1 <= height <= 100):
        raise ValueError(text)
    return width, height


def plot_command(words: Sequence[str]) -> None:
    from parasol.plots.style import literal

    parser = _runs_parser("plot", "Draws runs, also while they are still going.")
    add = parser.add_argument
    add("--out", type=Path, required=True, help="a .pdf, .svg or .png file")
    add("--kind", type=str.lower, choices=KINDS, default="curves", help="by default curves")
    add(
        "--x",
        help="of curves: time, samples, tokens, rounds, commits, bytes, version or wall_time; "
        "else a setting. Curves and frontiers take several, as in time,bytes",
    )
    add("--y", help="of curves: columns, such as commits/staleness; of a heatmap: a setting")
    add("--measure", choices=MEASURES, help="of a metric; by default what the runs were tuned by")
    add("--band", choices=("range", "ci", "none"), help="over seeds; by default their range")
    add("--smooth", type=int, metavar="ROWS", help="average this many rows into each point")
    for axis in "xy":
        add(f"--log-{axis}", action=argparse.BooleanOptionalAction, help="by default as fits")
        add(f"--{axis}lim", type=limits, metavar="LOW,HIGH", help=f"as in --{axis}lim=-1,5")
        add(f"--{axis}label")
    add("--title")
    add("--hue", metavar="SETTING", help="a colour for each of its values")
    add("--style", metavar="SETTING", help="dashes for each of its values")
    add("--palette", help="one of Matplotlib's colour maps")
    add("--col", metavar="SETTING", help="a column of panels for each of its values")
    add("--row", metavar="SETTING", help="a row of panels for each of its values")
    add("--sharey", action=argparse.BooleanOptionalAction, help="among those panels; by default on")
    add("--legend", action=argparse.BooleanOptionalAction, help="by default on")
    add("--figsize", type=inches, metavar="WIDTH,HEIGHT", help="in inches")
    _add_rename_flag(parser)
    arguments = parser.parse_intermixed_args(words)
    format = arguments.out.suffix.lower().removeprefix(".")
    if format not in PICTURE_FORMATS:
        raise InputError(f"--out {arguments.out} names no format: end it in .pdf, .svg or .png")
    runs = load(*arguments.runs)
    check_result_output(arguments.out, earlier_output.is_figure, runs, force=arguments.force)
    runs = _chosen(runs, arguments)
    options = {option.name: getattr(arguments, option.name, None) for option in fields(Options)}
    # As with a title, what the shell passes on is no formula.
    texts = {name: literal(str(options[name])) for name in ("xlabel", "ylabel") if options[name]}
    options |= texts | {"labels": {old: literal(new) for old, new in arguments.rename} or None}
    figure = plot(runs, kind=arguments.kind, title=arguments.title, **options)
    write_whole(arguments.out, render(figure, format))
    _show_notes(runs.notes)


def report_command(words: Sequence[str]) -> None:
    parser = _runs_parser("report", "Writes one self-contained HTML page, with table and figures.")
    _add_table_flags(parser)
    parser.add_argument("--out", type=Path, help="by default report.html in the sweep's folder")
    parser.add_argument("--title", help="by default the name of the first of RUNS")
    arguments = parser.parse_intermixed_args(words)
    first = Path(arguments.runs[0])
    runs = load(*arguments.runs)
    if not arguments.out and not (len(arguments.runs) == 1 and first.is_dir()):
        raise InputError("no page is named: add --out REPORT.html")
    path = arguments.out or first / "report.html"
    check_result_output(path, earlier_output.is_page, runs, force=arguments.force)
    title = arguments.title or first.resolve().name
    text = report(_chosen(runs, arguments), title=title, **_compared(arguments))
    write_whole(path, text.encode())
    say_path(path)


def data_command(words: Sequence[str]) -> None:
    parser = Parser("data", "Downloads a dataset into the cache, and checks its published sums.")
    parser.add_argument("action", choices=["fetch"])
    parser.add_argument("name", help=", ".join(datasets.DATASETS))
    parser.add_argument("--from", dest="source", metavar="URL", help="a mirror's folder")
    arguments = parser.parse_args(words)
    say_path(datasets.fetch(arguments.name, arguments.source))


COMMANDS: dict[str, Callable[[Sequence[str]], None]] = {
    "table": table_command,
    "plot": plot_command,
    "report": report_command,
    "log": log_command,
    "pack": pack_command,
    "verify": verify_command,
    "reproduce": reproduce_command,
    "data": data_command,
}


def main(words: Sequence[str]) -> int:
    # As an exception, so that a sweep that we started is stopped too.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        if words and words[0] == "host":
            host(list(words[1:]))
        if not words or words[0] not in COMMANDS:
            raise InputError(f"give one of the commands {', '.join(COMMANDS)}")
        COMMANDS[words[0]](words[1:])
    except InputError as error:
        complain(str(error))
        return 2
    except BrokenPipeError:
        return 141
    except (RunError, OSError) as error:
        complain(str(error))
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
