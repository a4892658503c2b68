"""parasol reproduce."""

import argparse
import io
import os
import shlex
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from parasol import datasets, earlier_output
from parasol.console import Parser, say
from parasol.errors import InputError
from parasol.markup import Grid, as_text
from parasol.outputs import check_output, write_whole
from parasol.papers.context import Cost, PaperContext
from parasol.papers.model import Item, Paper, find_paper
from parasol.papers.writing import Result, documents, tally
from parasol.plotting import render
from parasol.runfile import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICTURE_DPI = 90

#: The version, the processor and the commit.
Build = tuple[str, str, str]


def _parse(words: Sequence[str]) -> argparse.Namespace:
    parser = Parser(
        "reproduce",
        "Redoes a paper's figures, and reports which of its claims hold. Repeating the command "
        "does only what is missing, and several machines can share one --out.",
    )
    add = parser.add_argument
    add("paper", help="a folder's name in papers/, such as hermans2017, or the path of your own")
    add("--out", type=Path, help="the folder for the runs, the pictures and the report")
    add(
        "--scale",
        type=str.lower,
        choices=("quick", "full", "stored"),
        default="quick",
        help="by default quick; stored redraws earlier results at full scale, and runs nothing",
    )
    add(
        "--stored",
        type=Path,
        help="a folder of reduced results, which the full scale adds to and does not redo; for "
        "the stored scale, by default the paper's own",
    )
    add("--figure", action="append", default=[], help="only these, as in 2.7,table3.1")
    add("--list", action="store_true", help="show each figure with its cost, and do nothing")
    add("--data", type=Path, help="a folder with the paper's dataset, instead of downloading it")
    add("--threads", type=int, help="for all runs together; by default the available cores")
    add("--memory", type=float, help="GB for all runs together")
    add("--retry-failed", action="store_true", help="try failed runs again")
    add("--force", action="store_true", help="replace reports and pictures that are not Parasol's")
    arguments = parser.parse_args(words)
    if not arguments.out and not arguments.list:
        raise InputError("no folder is named: add --out DIR")
    if arguments.out and arguments.out.exists() and not arguments.out.is_dir():
        raise InputError(f"--out {arguments.out} is a file: give a folder")
    if arguments.data and not arguments.data.is_dir():
        raise InputError(f"there is no folder {arguments.data}: check --data")
    if arguments.stored and arguments.scale == "quick":
        raise InputError("--stored holds results at full scale: add --scale full or stored")
    if arguments.data and (arguments.stored or arguments.scale == "stored"):
        raise InputError(
            "stored results are of the paper's own dataset: remove --data, and see 'parasol data'"
        )
    if arguments.stored and arguments.stored.exists() and not arguments.stored.is_dir():
        raise InputError(f"--stored {arguments.stored} is a file: give a folder")
    if arguments.stored and arguments.scale == "stored" and not arguments.stored.exists():
        raise InputError(f"there is no folder {arguments.stored}: check --stored")
    return arguments


def _span(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s" if seconds >= 1 else "< 1 s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def _describe(cost: Cost, threads: int) -> list[str]:
    return [str(cost.runs), _span(cost.core_seconds / threads), f"{cost.disk_bytes / 1e6:.0f} MB"]


def _missing_data(items: Sequence[Item], context: PaperContext) -> list[str]:
    names = {part.data for item in items for part in context.to_do(item.sweeps) if part.data}
    return [] if context.data else sorted(n for n in names if not datasets.is_installed(n))


def _total(items: Sequence[Item], context: PaperContext, threads: int) -> str:
    cost = context.cost(sweep for item in items for sweep in item.sweeps)
    return "{} runs to do: about {} on {threads} threads, and {} of disk".format(
        *_describe(cost, threads), threads=threads
    )


def _list(items: Sequence[Item], context: PaperContext, threads: int) -> None:
    rows = []
    for item in items:
        missing = _missing_data([item], context)
        cost = (
            ["", f"needs {missing[0]}", ""]
            if missing
            else _describe(context.cost(item.sweeps), threads)
        )
        rows.append([item.key, *cost, item.claim])
    say(as_text(Grid(["figure", "runs", "time", "disk", "claim"], rows, text_columns=5)))
    ready = [item for item in items if not _missing_data([item], context)]
    say(f"Figures share runs. In all, {_total(ready, context, threads)}.")
    for name in _missing_data(items, context):
        say(f"That is without {name}: run 'parasol data fetch {name}', or give --data.")


def _small_png(figure: "Figure") -> bytes:
    """With a palette, which takes a third of the space."""
    from PIL import Image, PngImagePlugin

    picture = Image.open(io.BytesIO(render(figure, "png", PICTURE_DPI))).convert("RGB")
    output, notes = io.BytesIO(), PngImagePlugin.PngInfo()
    notes.add_text("Software", earlier_output.FIGURE_MARK)
    picture.quantize(method=Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
        output, "png", optimize=True, pnginfo=notes
    )
    return output.getvalue()


def _check_outputs(out: Path, items: Sequence[Item], force: bool) -> None:
    checks = {
        "report.md": earlier_output.is_reproduction,
        "report.html": earlier_output.is_page,
        "verdicts.csv": earlier_output.is_verdicts,
    }
    for name, is_ours in checks.items():
        if (out / name).exists():
            check_output(out / name, is_ours, force=force)
    report = out / "report.md"
    shown = report.read_bytes() if report.is_file() and not force else b""
    for item in items:
        if (out / item.picture).exists():
            # A picture that our report shows is ours.
            ours = force or f"]({item.picture})".encode() in shown
            check_output(out / item.picture, earlier_output.is_figure, force=ours)


def _list_stored(items: Sequence[Item], context: PaperContext) -> None:
    rows = [[i.key, "no" if context.to_do(i.sweeps) else "yes", i.claim] for i in items]
    say(as_text(Grid(["figure", "stored", "claim"], rows, text_columns=3)))


def _report(
    paper: Paper, items: Sequence[Item], context: PaperContext, command: str, only_stored: bool
) -> None:
    assert context.out is not None
    (context.out / "figures").mkdir(parents=True, exist_ok=True)
    results, builds = [], set()
    for item in items:
        if only_stored and context.to_do(item.sweeps):
            results.append(Result(item, None))
        else:
            loaded = [context.results(sweep) for sweep in item.sweeps]
            builds |= {_build_of(run) for runs in loaded for run in runs}
            finding = item.script(*loaded)
            if finding.figure:
                write_whole(context.out / item.picture, _small_png(finding.figure))
            results.append(Result(item, finding, context.quick, not context.to_do(item.sweeps)))
        say(f"{item.title:<13}{results[-1].verdict}")
    makers = _in_words(builds, with_commits=bool(context.stored))
    for name, text in documents(paper, results, command, makers).items():
        write_whole(context.out / name, text.encode())
    say(f"{tally(results)}\nReport: {context.out / 'report.html'}")


def _build_of(run: Run) -> Build:
    return run.attrs["parasol_version"], run.attrs["hardware"], run.attrs["git_commit"]


def _in_words(builds: set[Build], *, with_commits: bool) -> str:
    texts = []
    for (version, hardware), alike in groupby(sorted(builds), key=lambda build: build[:2]):
        commits = [commit for *_, commit in alike]
        listed = f" (commit{'s' * (len(commits) > 1)} {', '.join(commits)})"
        texts.append(f"Parasol {version}{listed * with_commits} on {hardware}")
    return " and ".join(texts)


def reproduce_command(words: Sequence[str]) -> None:
    arguments = _parse(words)
    paper, folder = find_paper(arguments.paper)
    keys = [key for text in arguments.figure for key in text.split(",")]
    items = paper.select(keys)
    only_stored = arguments.scale == "stored"
    limits = {"threads": arguments.threads, "memory": arguments.memory}
    flags = [f"--{name}={value}" for name, value in limits.items() if value is not None]
    context = PaperContext(
        folder,
        arguments.out,
        quick=arguments.scale == "quick",
        data=arguments.data and arguments.data.resolve(),
        flags=flags + ["--retry-failed"] * arguments.retry_failed,
        stored=arguments.stored or (folder / "stored" if only_stored else None),
    )
    threads = arguments.threads or len(os.sched_getaffinity(0))
    if arguments.list:
        if only_stored:
            _list_stored(items, context)
        else:
            _list(items, context, threads)
        return
    _check_outputs(arguments.out, items, arguments.force)
    if not only_stored:
        for name in _missing_data(items, context):
            datasets.fetch(name)
        # This also checks every run before the first is started.
        say(f"{_total(items, context, threads)}.")
        context.work_through(sweep for item in items for sweep in item.sweeps)
    elif all(context.to_do(item.sweeps) for item in items):
        raise InputError(
            f"{context.stored} has no results for these figures: choose --scale quick or full"
        )
    command = ["parasol", "reproduce", arguments.paper, "--scale", arguments.scale]
    command += ["--figure", ",".join(item.key for item in items)] if keys else []
    command += ["--stored", "STORED"] if arguments.stored else []
    _report(paper, items, context, shlex.join([*command, "--out", "DIR"]), only_stored)
