"""Model averaging on Beale's function."""

import numpy as np

from parasol import Run, Runs
from parasol.papers import Check, Finding, Sweep
from parasol.plots.style import colour_of, panels
from parasol.runfile import Array

from .common import draw_beale, from_optimum, number, point, setting, tidy
from .paper import PAPER
from .reducing import Kept, paths


def end(run: Run) -> Kept:
    return {"centre/end": run.column("weights/final").round(2)}


def first_average(run: Run) -> Kept:
    return {"centre/first_update": run.column("trajectory/center")[1].round(4)}


CHANCES = Sweep(
    "averaging-chances",
    quick={"seed": range(1, 101), "workers": [3, 6, 10]},
    cut="100 trials instead of 1000, for 4 of the 10 worker counts",
    reduce=end,
)
# One worker's share is the least certain, and its trials are the cheapest.
ALONE = Sweep(
    "averaging-chances", quick={"seed": range(1, 401)}, cut="400 trials with one worker", reduce=end
).only(workers=1)
STARTS = "The thesis gives no range for the random starts; within ±3.5 fits its Figure 2.4."


@PAPER.item(
    "2.2",
    "Averaging ten workers is no faster than one, from a shared or from random starts.",
    Sweep("averaging-starts", reduce=paths),
)
def starts(runs: Runs) -> Finding:
    alone = runs.one(workers=1)
    figure, all_axes = panels(2, height=1.1)
    checks = []
    for axes, (name, spread) in zip(all_axes, {"shared": 0, "random": 3.5}.items(), strict=True):
        run = runs.one(workers=10, start_spread=spread)
        draw_beale(axes, run, f"{name} start", workers=10)
        steps, single = (setting(r, "window") * number(r, "near_optimum") for r in (run, alone))
        checks.append(
            Check(
                f"{name} start: steps to within 0.1 of the optimum are within 10% of one worker's",
                "roughly the same",
                f"{steps:.0f} against {single:.0f}",
                abs(steps / single - 1) <= 0.1,
            )
        )
    return Finding(checks, figure, remark=f"The single worker has the shared start. {STARTS}")


@PAPER.item("2.4", "More randomly started workers find the optimum more often.", ALONE, CHANCES)
def chances(*trials: Runs) -> Finding:
    figure, all_axes = panels(2)
    checks = []
    for axes, (window, theirs) in zip(
        all_axes, {1: (0.61, 0.9), 100: (0.65, 0.93)}.items(), strict=True
    ):
        ends: dict[int, list[Array]] = {}
        for run in (run for runs in trials for run in runs.where(window=window)):
            ends.setdefault(setting(run, "workers"), []).append(run.column("centre/end"))
        found = {n: np.array([x > 1 and y < 1 for x, y in places]) for n, places in ends.items()}
        shares = {workers: hits.mean() for workers, hits in found.items()}
        errors = [1.96 * hits.std() / len(hits) ** 0.5 for hits in found.values()]
        axes.bar(list(shares), list(shares.values()), yerr=errors, color=colour_of("averaging"))
        axes.set(
            xlabel="n", ylabel="share that finds the optimum", ylim=(0, 1), xticks=range(1, 11)
        )
        tidy(axes, f"λ = {window}, with 95% intervals")
        checks.append(
            Check(
                f"λ = {window}: over 0.5 with one worker, and over 0.15 more with ten",
                f"about {theirs[0]:.2f}, {theirs[1]:.2f}",
                f"{shares[1]:.2f}, {shares[10]:.2f}",
                shares[1] > 0.5 and shares[10] - shares[1] > 0.15,
            )
        )
    remark = f"""A trial counts if its centre has x > 1 and y < 1 after 5000 steps. {STARTS} So the
    share of one worker is no independent test."""
    return Finding(checks, figure, remark=remark)


@PAPER.item(
    "2.5",
    "The longer the first window, the nearer to the optimum the first average lies.",
    Sweep("averaging-windows", reduce=paths).only(seed=1),
    Sweep("averaging-windows", reduce=first_average).only(seed=range(1, 31), max_commits=10),
)
def windows(runs: Runs, first_rounds: Runs) -> Finding:
    figure, all_axes = panels(4, most_across=2, height=1.05)
    for axes, run in zip(all_axes, runs, strict=True):
        first = run.column("centre/first_update")
        axes.plot(*first, "s", color="#D55E00", label="first average", zorder=5)
        draw_beale(axes, run, f"λ = {run.settings['window']}", workers=10)
    firsts = [
        [run.column("centre/first_update") for run in first_rounds.where(window=window)]
        for window in (1, 1000)
    ]
    short, long = np.mean(firsts, axis=1)
    nearer = sum(from_optimum(b) < from_optimum(a) for a, b in zip(*firsts, strict=True))
    check = Check(
        "the first average is nearer at λ = 1000 than at λ = 1",
        "about (-0.1, -0.6) to (0.4, -0.25)",
        f"{point(short)} to {point(long)}",
        from_optimum(long) < from_optimum(short),
    )
    remark = f"""The check averages {len(firsts[0])} sets of starts, of which {nearer} get nearer.
    The pictures share the first. {STARTS}"""
    return Finding([check], figure, remark=remark)
