"""A stale gradient, and the distribution of staleness."""

import numpy as np
from matplotlib.axes import Axes

from parasol import Run, Runs
from parasol.papers import Check, Finding, Sweep
from parasol.plots.style import panels

from .common import centre, draw_beale, from_optimum, listing, point, setting, tidy
from .paper import MNIST, PAPER

STRAGGLER = Sweep("straggler")
FITTED = (
    "The thesis does not say when the straggler commits. It pulls after step 1 and commits after "
    "step 5000, which gives the thesis' picture; the numbers for the paper are those of that fit."
)


def _straggler(run: Run, checks: list[Check]) -> Finding:
    figure, (axes,) = panels(1, height=1.25)
    commit = run.commits.query("worker == 1").iloc[0]
    for version, marker, label in (
        (commit.pulled, "s", "the straggler pulls"),
        (commit.version + 1, "^", "after its commit"),
    ):
        axes.plot(*centre(run)[int(version)], marker, color="black", label=label)
    draw_beale(
        axes, run, f"{run.settings['rule']}, staleness {commit.staleness:.0f}", (-5.2, 4, -4, 4)
    )
    return Finding(checks, figure, remark=FITTED)


@PAPER.item(
    "1.5",
    "One very stale gradient can throw the centre into another valley.",
    STRAGGLER.only(rule="downpour"),
)
def stale_gradient(runs: Runs) -> Finding:
    run = runs.one()
    version = int(run.commits.query("worker == 1").version.iloc[0])
    before, after = run.column("loss")[version : version + 2]
    end = centre(run)[-1]
    return _straggler(
        run,
        [
            Check(
                "the commit raises the loss a thousandfold",
                "0.28 to 2.4e+04",
                f"{before:.2g} to {after:.2g}",
                after > 1000 * before,
            ),
            Check("descent then ends at x < 0", "x < 0", point(end), end[0] < 0),
        ],
    )


@PAPER.item("4.1", "ADAG makes that stale gradient harmless.", STRAGGLER.only(rule="adag"))
def damped_gradient(runs: Runs) -> Finding:
    run = runs.one()
    scale = run.commits.query("worker == 1").scale.iloc[0]
    end = centre(run)[-1]
    return _straggler(
        run,
        [
            Check("its factor is under 1e-4", "not given", f"{scale:.1e}", scale < 1e-4),
            Check(
                "descent ends within 0.5 of (3, 0.5)",
                "near it",
                point(end),
                from_optimum(end) < 0.5,
            ),
        ],
    )


def _draw_distribution(axes: Axes, run: Run) -> None:
    counts = np.bincount(run.column("commits/staleness"))
    workers = setting(run, "workers")
    axes.bar(range(len(counts)), counts / counts.max(), width=1, label="commits, relative")
    axes.step(range(len(counts)), counts.cumsum() / counts.sum(), "k", where="post", label="CDF")
    axes.axvline(workers - 1, color="0.4", linestyle=":", label="n - 1")
    axes.set(xlabel="staleness", xlim=(0, 2.5 * workers))
    tidy(axes, f"n = {workers}")


def _distributions(runs: Runs, modes: str, remark: str) -> Finding:
    figure, all_axes = panels(len(runs), most_across=2)
    means, peaks, tails, expected = [], [], [], []
    for axes, run in zip(all_axes, runs, strict=True):
        _draw_distribution(axes, run)
        staleness = run.column("commits/staleness")
        low, middle, high = np.quantile(staleness, [0.01, 0.5, 0.99])
        means.append(staleness.mean())
        peaks.append(float(np.bincount(staleness).argmax()))
        tails.append((high - middle) / max(middle - low, 1))
        expected.append(setting(run, "workers") - 1)
    checks = [
        Check(
            "the mean is within 5% of n - 1",
            listing(expected, "d"),
            listing(means, ".1f"),
            np.allclose(means, expected, rtol=0.05),
        ),
        Check(
            "the mode is within 15% of n - 1",
            modes,
            listing(peaks, ".0f"),
            np.allclose(peaks, expected, rtol=0.15),
        ),
        Check(
            "the 99th percentile is 1.5 times as far from the median as the 1st",
            "a long right tail",
            listing(tails, ".2f"),
            min(tails) >= 1.5,
        ),
    ]
    return Finding(checks, figure, remark=remark)


TAIL = """The mean is n - 1 under nearly any timing, so it tests little. The tail belongs to
the cluster rather than the rule: it needs workers that stall now and then, and ours only vary
by 10%."""


@PAPER.item("2.1", "Staleness centres on n - 1, with a long right tail.", Sweep("staleness"))
def staleness_by_workers(runs: Runs) -> Finding:
    return _distributions(runs, "about 9, 18, 28, 54", f"The thesis names no task. {TAIL}")


@PAPER.item(
    "4.2",
    "On MNIST with 20 workers, staleness centres on 19, with a long right tail.",
    MNIST.only(rule="adag", rule__gamma=1e-3, window=15),
)
def staleness_on_mnist(runs: Runs) -> Finding:
    return _distributions(runs, "near 19", TAIL)
