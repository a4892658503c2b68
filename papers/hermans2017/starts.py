"""How DOWNPOUR's collapse depends on when its workers start, which the thesis does not say."""

from dataclasses import replace

import numpy as np

from parasol import Run, Runs
from parasol.markup import Grid
from parasol.papers import Check, Finding, Sweep
from parasol.plots.style import panels

from .common import rule_colour, tidy
from .downpour import (
    ALL_SEEDS,
    DOWNPOUR,
    LONG_WINDOWS,
    by_seed,
    few_converge,
    long_windows_fail,
    many_fail,
)
from .paper import PAPER
from .reducing import Kept

SPREADS = (0, 3, 5, 9)
WORKERS = (10, 20)
#: Half of the most that the clip allows.
COLLAPSED_LOSS = 8


def _spread(sweep: Sweep, workers: int, seconds: int) -> Sweep:
    joins = ",".join(f"{i}@{seconds * i / (workers - 1):.2g}" for i in range(1, workers))
    return sweep.only(workers=workers, cluster__join=joins if seconds else None)


def first_losses(run: Run) -> Kept:
    return {"by_step/loss": run.steps.groupby("step").loss.mean().head(12).round(2)}


def _first_steps(workers: int, seconds: int) -> Sweep:
    short = replace(DOWNPOUR, reduce=first_losses).only(max_commits=18 * workers, seed=range(10))
    return _spread(short, workers, seconds)


@PAPER.item(
    "start",
    "Chance and the workers' starts decide in the first steps whether DOWNPOUR collapses.",
    _first_steps(10, 0).only(cluster="uniform"),
    *(_first_steps(workers, seconds) for workers in WORKERS for seconds in SPREADS),
)
def start(uniform: Runs, *variants: Runs) -> Finding:
    def collapsed(runs: Runs) -> int:
        return sum(run.column("by_step/loss")[-1] > COLLAPSED_LOSS for run in runs)

    figure, all_axes = panels(len(variants), most_across=len(SPREADS))
    titles = (f"n = {workers}, over {seconds} s" for workers in WORKERS for seconds in SPREADS)
    for axes, title, runs in zip(all_axes, titles, variants, strict=True):
        for run in runs:
            axes.plot(run.column("by_step/loss"), color=rule_colour(run), linewidth=0.8)
        axes.set(xlabel="step", ylabel="the workers' mean loss", ylim=(0, 16.2))
        tidy(axes, title)
    few, many = counts = np.reshape([collapsed(runs) for runs in variants], (len(WORKERS), -1))
    rows = [[str(n), *map(str, row)] for n, row in zip(WORKERS, counts, strict=True)]
    table = Grid(["n", *(f"starts over {s} s" for s in SPREADS)], rows, text_columns=1)
    checks = [
        Check(
            "with 10 workers that start together, some seeds collapse and some do not",
            "one run, which dips to about 21% and recovers",
            f"{few[0]} of 10 do; {collapsed(uniform)} with equal workers and an idle server",
            0 < few[0] < 10,
        ),
        Check(
            "fewer collapse if the starts are spread over 9 s",
            "",
            f"{few[-1] + many[-1]} of 20, against {few[0] + many[0]}",
            few[-1] + many[-1] < few[0] + many[0],
        ),
    ]
    remark = f"""A check of our own, on the beginning of Figure 2.13's runs, with evenly spread
    starts. The table counts the seeds, of ten, whose loss at step 12 is above {COLLAPSED_LOSS}."""
    return Finding(checks, figure, table, remark)


# The seeds that chose the spread do not judge it.
FRESH = DOWNPOUR.only(seed=[10, 11, 12])


@PAPER.item(
    "staggered",
    "Figures 2.13 and 3.2 hold if the workers' starts are spread over 3 s.",
    _spread(FRESH.only(window=[1, *LONG_WINDOWS]), 10, 3),
    _spread(FRESH, 20, 3),
    _spread(DOWNPOUR.only(window=[1, *LONG_WINDOWS]), 10, 9),
    _spread(DOWNPOUR, 20, 9),
)
def staggered(few: Runs, many: Runs, *wider: Runs) -> Finding:
    def checks_of(few: Runs, many: Runs) -> list[Check]:
        return [few_converge(few), many_fail(many), *long_windows_fail(few)]

    shown = {f"n = 10, λ = {w}": few.where(window=w) for w in (1, *LONG_WINDOWS)}
    rows = [[c.what, c.ours, "holds" if c.holds else "fails"] for c in checks_of(*wider)]
    table = Grid(["with starts over 9 s instead", "ours", "verdict"], rows, text_columns=3)
    remark = f"""A check of our own: the whole runs of those figures. {ALL_SEEDS} The 3 s are the
    least spread under Start that tells 10 workers from 20, and their seeds are others. The
    figures' own verdicts use no spread, since the cluster was not fitted to them."""
    cause = """A spread makes the collapse of 10 workers rarer, but one that is wide enough also
    saves 20. Where a collapsed run ends is chance."""
    return Finding(
        checks_of(few, many), by_seed(shown | {"n = 20, λ = 1": many}), table, remark, cause
    )
