"""The figures of the grid: AGN and AEASGD over workers and windows."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from parasol import Run, Runs
from parasol.papers import Check, Finding
from parasol.plots.style import colour_of, panels
from parasol.runfile import Array

from .common import (
    curve,
    draw_curves,
    listing,
    setting,
    temporal_efficiency,
    tidy,
    validation_accuracy,
)
from .paper import GRID, GRID_VALUES, MNIST, PAPER, PART_OF_GRID, TIMING
from .published import by_cell, our_grid, our_times, thesis_grid, whole_thesis_grid

SYMBOLS = {"workers": "n", "window": "λ"}
AGN, AEASGD = GRID.only(rule="agn"), GRID.only(rule="aeasgd")


def _panels_by(runs: Runs, fixed: str, varied: str) -> Figure:
    values = sorted({setting(run, fixed) for run in runs})
    figure, all_axes = panels(len(values), most_across=2, height=0.8)
    for axes, value in zip(all_axes, values, strict=True):
        lines = {f"{SYMBOLS[varied]} = {setting(r, varied)}": r for r in runs.where({fixed: value})}
        draw_curves(axes, lines, f"{SYMBOLS[fixed]} = {value}", floor=90)
        axes.set_xlim(0, 1200)
    return figure


@PAPER.item(
    "3.7",
    "AGN keeps its accuracy as workers are added, and AEASGD does not.",
    GRID,
    MNIST.only(workers=10, window=20, seed=1),
    MNIST.only(workers=40, window=30, seed=1),
)
def decline(runs: Runs, *best_again: Runs) -> Finding:
    grids = {"thesis": thesis_grid(), "ours": our_grid(runs)}
    figure, all_axes = panels(2)
    for axes, pooling in zip(all_axes, ("max", "mean"), strict=True):
        for rule in ("agn", "aeasgd"):
            for kind, dashes in (("training", "--"), ("validation", "-")):
                line = by_cell(grids["ours"], rule, kind).agg(pooling, axis=1)
                axes.plot(line, dashes, marker=".", color=colour_of(rule), label=f"{rule}, {kind}")
        axes.set(xlabel="n", ylabel="final accuracy (%)")
        tidy(axes, f"{'best' if pooling == 'max' else 'mean'} over λ")

    def losses(rule: str, pooling: str) -> list[float]:
        lines = [by_cell(g, rule, "validation").agg(pooling, axis=1) for g in grids.values()]
        return [float(line[10] - line[40]) for line in lines]

    agn, aeasgd = losses("agn", "max"), losses("aeasgd", "max")
    checks = [
        Check(f"from n = 10 to 40, {what} points", f"{theirs:.2f}", f"{ours:.2f}", holds)
        for what, (theirs, ours), holds in (
            ("AGN's best validation accuracy loses under 0.3", agn, agn[1] < 0.3),
            ("AEASGD's loses over 0.6", aeasgd, aeasgd[1] > 0.6),
        )
    ]
    means = [
        listing(pair, ".2f")
        for pair in zip(losses("agn", "mean"), losses("aeasgd", "mean"), strict=True)
    ]
    remark = f"""The thesis draws AGN's best over λ against AEASGD's mean. The checks compare bests.
    By means, AGN and AEASGD lose {means[0]} points in the thesis, and {means[1]} here.
    {PART_OF_GRID}"""
    few, many = (100 * validation_accuracy(again.one()) for again in best_again)
    cause = f"""The miss is within the spread between seeds. On a second seed, AGN's two best cells
    reach {few:.2f}% and {many:.2f}%, which is a loss of {few - many:.2f} points."""
    return Finding(checks, figure, remark=remark, cause=cause)


def _seconds_to(run: Run, level: float) -> float:
    time, accuracy = curve(run)
    return float(time[(accuracy >= level).argmax()]) if accuracy.max() >= level else np.inf


@PAPER.item("3.8", "At λ = 20, AGN reaches 99% sooner with more workers than with 10.", AGN)
def sooner(runs: Runs) -> Finding:
    figure, all_axes = panels(2)
    diagonal = [run for run in runs if run.settings["workers"] == run.settings["window"]]
    for axes, title, lines in zip(
        all_axes, ("λ = n", "λ = 20"), (diagonal, list(runs.where(window=20))), strict=True
    ):
        axes.axhline(99, color="0.3", linewidth=0.8)
        draw_curves(axes, {f"n = {run.settings['workers']}": run for run in lines}, title, floor=94)
    times = {n: _seconds_to(runs.one(window=20, workers=n), 0.99) for n in GRID_VALUES}
    checks = [
        Check(
            f"seconds to a training accuracy of 99%: n = {n} needs fewer than 10",
            f"about {theirs} against 310",
            f"{times[n]:.0f} against {times[10]:.0f}".replace("inf", "never"),
            times[n] < times[10],
        )
        for n, theirs in {20: 200, 30: 200, 40: 260}.items()
    ]
    remark = "The thesis also has n = 15, 25 and 35, which we did not run."
    cause = """With 40 workers AGN oscillates here until some have ended. No cause was found for its
    being less stable than in the thesis. The item Saturation tries other clusters."""
    return Finding(checks, figure, remark=remark, cause=cause)


@PAPER.item(
    "3.9",
    "AGN's temporal efficiency E over AEASGD can be below 1, about 1, or above 1.",
    *(
        MNIST.only(rule=["agn", "aeasgd"], workers=workers, window=window)
        for workers, window in ((40, 15), (25, 40), (30, 20))
    ),
)
def efficiencies(*cells: Runs) -> Finding:
    figure, all_axes = panels(3)
    found, names = [], []
    for axes, (agn, aeasgd) in zip(all_axes, cells, strict=True):
        found.append(temporal_efficiency(agn, aeasgd))
        names.append(f"n = {agn.settings['workers']}, λ = {agn.settings['window']}")
        draw_curves(
            axes, {"agn": agn, "aeasgd": aeasgd}, f"{names[-1]}: E = {found[-1]:.3f}", floor=60
        )
    checks = [
        Check(f"{names[0]}: E < 1", "0.964", f"{found[0]:.3f}", found[0] < 1),
        Check(
            f"{names[1]}: E is within 0.01 of 1",
            "0.999",
            f"{found[1]:.3f}",
            abs(found[1] - 1) <= 0.01,
        ),
        Check(f"{names[2]}: E > 1", "1.044", f"{found[2]:.3f}", found[2] > 1),
    ]
    remark = "The thesis' 1.044 includes a stall of about 30 s in its AEASGD run."
    return Finding(checks, figure, remark=remark)


def _best_windows(grid: pd.DataFrame) -> dict[int, int]:
    best = by_cell(grid, "agn", "training").idxmax(axis=1)
    return dict(zip(best.index, best, strict=True))


def _near_half(best: dict[int, int]) -> int:
    return sum(abs(window - (workers + 4) / 2) <= 6 for workers, window in best.items())


@PAPER.item("3.10", "AGN's best window is about half the number of workers.", AGN)
def agn_by_workers(runs: Runs) -> Finding:
    ours, theirs, whole = map(_best_windows, (our_grid(runs), thesis_grid(), whole_thesis_grid()))
    counts = listing(list(ours), "d")
    check = Check(
        f"the λ with the best training accuracy is within 6 of (n + 4)/2, at n = {counts}",
        listing(list(theirs.values()), "d"),
        listing(list(ours.values()), "d"),
        _near_half(ours) == len(ours),
    )
    cause = f"""Our windows are too far apart for this check. The thesis' own numbers pass it for
    {_near_half(whole)} of {len(whole)} worker counts on its whole grid, but only for
    {_near_half(theirs)} of {len(theirs)} on our cells. Ours pass for {_near_half(ours)}. At n = 40,
    the window of 20 also oscillates here, and so loses to that of 30."""
    figure = _panels_by(runs, "workers", "window")
    remark = f"The 4 is the number of the network's layers, as in the thesis' rule. {PART_OF_GRID}"
    return Finding([check], figure, remark=remark, cause=cause)


def _doublings(time: pd.DataFrame) -> Array:
    return np.concatenate([time.loc[n] / time.loc[2 * n] for n in (10, 20)])


@PAPER.item(
    "3.11",
    "Doubling AGN's workers mostly halves its time, but λ = 10 is too short for 30 or more.",
    AGN,
    TIMING.only(rule="agn", workers=GRID_VALUES, window=GRID_VALUES, cluster__server_time=0),
)
def agn_by_window(runs: Runs, idle_server: Runs) -> Finding:
    grids = (thesis_grid(), our_grid(runs))
    accuracies = (by_cell(grid, "agn", "validation")[10] for grid in grids)
    drops = [(accuracy[10] - accuracy.loc[30:]).min() for accuracy in accuracies]
    gains = [
        _doublings(by_cell(grid, "agn", "seconds")) for grid in (*grids, our_times(idle_server))
    ]
    halved = [f"{(g >= 1.8).sum()} of {len(g)}; {g.min():.1f} to {g.max():.1f}" for g in gains]
    checks = [
        Check(
            "at λ = 10, every n ≥ 30 is over 0.5 points of validation accuracy below n = 10",
            f"at least {drops[0]:.2f}",
            f"at least {drops[1]:.2f}",
            drops[1] > 0.5,
        ),
        Check(
            "from n = 10 or 20, most doublings are at least 1.8 times as fast",
            halved[0],
            halved[1],
            (gains[1] >= 1.8).mean() > 0.5,
        ),
    ]
    cause = f"""The thesis' own run times fail the second check too. The server is the limit: with
    one that takes no time, the same steps give {halved[2]}."""
    figure = _panels_by(runs, "window", "workers")
    return Finding(checks, figure, remark=PART_OF_GRID, cause=cause)


@PAPER.item("3.12", "AEASGD benefits from long windows.", AEASGD)
def aeasgd_by_workers(runs: Runs) -> Finding:
    best = [
        by_cell(g, "aeasgd", "validation").idxmax(axis=1) for g in (thesis_grid(), our_grid(runs))
    ]
    theirs, ours = (listing(windows.tolist(), "d") for windows in best)
    gains = [
        temporal_efficiency(runs.one(workers=n, window=40), runs.one(workers=n, window=10))
        for n in GRID_VALUES
    ]
    checks = [
        Check(
            "at equal time: for most n, λ = 40 has a temporal efficiency over λ = 10 of above 1",
            "its curves for long windows lie above",
            listing(gains, ".3f"),
            np.greater(gains, 1).mean() > 0.5,
        ),
        Check(
            "at equal epochs: for most n, the λ with the best validation accuracy is 25 or more",
            theirs,
            ours,
            (best[1] >= 25).mean() > 0.5,
        ),
    ]
    cause = """The thesis' own Table 3.2 fails the second check too. A long window saves time, since
    fewer commits wait for the server, but does not give a better model from the same epochs."""
    return Finding(checks, _panels_by(runs, "workers", "window"), remark=PART_OF_GRID, cause=cause)


@PAPER.item("3.13", "AEASGD's training accuracy falls as workers are added.", AEASGD)
def aeasgd_by_window(runs: Runs) -> Finding:
    means = [by_cell(g, "aeasgd", "training").mean(axis=1) for g in (thesis_grid(), our_grid(runs))]
    theirs, ours = (f"{mean[10]:.1f}% to {mean[40]:.1f}%" for mean in means)
    check = Check(
        "its mean over λ loses over a point from n = 10 to 40",
        theirs,
        ours,
        means[1][10] - means[1][40] > 1,
    )
    return Finding([check], _panels_by(runs, "window", "workers"), remark=PART_OF_GRID)
