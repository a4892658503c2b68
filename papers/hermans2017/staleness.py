"""A stale gradient, and the distribution of staleness."""

from dataclasses import dataclass, replace

import numpy as np
from matplotlib.axes import Axes

from parasol import Run, Runs
from parasol.papers import Check, Finding, Sweep
from parasol.plots.style import panels

from . import reducing
from .common import (
    centre,
    draw_beale,
    from_optimum,
    listing,
    number,
    point,
    setting,
    sorted_staleness,
    tidy,
)
from .paper import MNIST, PAPER


def stale_commit(run: Run) -> reducing.Kept:
    commit = run.commits.query("worker == 1").iloc[0]
    version = int(commit.version)
    return reducing.paths(run) | {
        "staleness": commit.staleness,
        "scale": commit.get("scale", 1),
        "commit/places": run.column("trajectory/center")[[int(commit.pulled), version + 1]],
        "commit/losses": run.column("loss")[version : version + 2],
    }


STRAGGLER = Sweep("straggler", reduce=stale_commit)
FITTED = (
    "The thesis does not say when the straggler commits. It pulls after step 1 and commits after "
    "step 5000, which gives the thesis' picture."
)


def _straggler(run: Run, checks: list[Check]) -> Finding:
    figure, (axes,) = panels(1, height=1.25)
    pulled, after = run.column("commit/places")
    axes.plot(*pulled, "s", color="black", label="the straggler pulls")
    axes.plot(*after, "^", color="black", label="after its commit")
    title = f"{run.settings['rule']}, staleness {number(run, 'staleness'):.0f}"
    draw_beale(axes, run, title, (-5.2, 4, -4, 4))
    return Finding(checks, figure, remark=FITTED)


@PAPER.item(
    "1.5",
    "One very stale gradient can throw the centre into another valley.",
    STRAGGLER.only(rule="downpour"),
)
def stale_gradient(runs: Runs) -> Finding:
    run = runs.one()
    before, after = run.column("commit/losses")
    end = centre(run)[-1]
    return _straggler(
        run,
        [
            Check(
                "the commit raises the loss a thousandfold",
                "not given",
                f"{before:.2g} to {after:.2g}",
                after > 1000 * before,
            ),
            Check("descent then ends at x < 0", "x < 0", point(end), end[0] < 0),
        ],
    )


@PAPER.item("4.1", "ADAG makes that stale gradient harmless.", STRAGGLER.only(rule="adag"))
def damped_gradient(runs: Runs) -> Finding:
    run = runs.one()
    scale = number(run, "scale")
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
    counts = run.column("staleness/count")
    workers = setting(run, "workers")
    axes.bar(range(len(counts)), counts / counts.max(), width=1, label="commits, relative")
    axes.step(range(len(counts)), counts.cumsum() / counts.sum(), "k", where="post", label="CDF")
    axes.axvline(workers - 1, color="0.4", linestyle=":", label="n - 1")
    axes.set(xlabel="staleness", xlim=(0, 2.5 * workers))
    tidy(axes, f"n = {workers}")


@dataclass(frozen=True)
class Histogram:
    """Of staleness + 1, which is what dist-keras logged."""

    mean: float
    mode: float
    percentile_99: float

    @staticmethod
    def of(run: Run) -> "Histogram":
        counts = run.column("staleness/count")
        values = sorted_staleness(run) + 1
        return Histogram(
            values.mean(), float(counts.argmax() + 1), float(np.quantile(values, 0.99))
        )


# Read off the thesis' pictures.
FIGURE_2_1 = [
    Histogram(8.7, 9, 20),
    Histogram(17.5, 18, 39),
    Histogram(26.4, 28, 56),
    Histogram(53.6, 54, 106),
]
FIGURE_4_2 = [Histogram(18.9, 20, 51)]


def _distributions(runs: Runs, published: list[Histogram], remark: str, cause: str) -> Finding:
    figure, all_axes = panels(len(runs), most_across=2)
    for axes, run in zip(all_axes, runs, strict=True):
        _draw_distribution(axes, run)
    found = [Histogram.of(run) for run in runs]
    checks = []
    for name, field, tolerance, form in (
        ("mean", "mean", 0.05, ".1f"),
        ("mode", "mode", 0.15, ".0f"),
        ("99th percentile", "percentile_99", 0.2, ".0f"),
    ):
        theirs, ours = ([getattr(each, field) for each in side] for side in (published, found))
        checks.append(
            Check(
                f"the {name} is within {tolerance:.0%} of the thesis'",
                f"about {listing(theirs, 'g')}",
                listing(ours, form),
                np.allclose(ours, theirs, rtol=tolerance),
            )
        )
    remark += " The thesis' code logs staleness + 1, so the checks' numbers are of that."
    return Finding(checks, figure, remark=remark, cause=cause)


@PAPER.item(
    "2.1",
    "Staleness centres on n - 1, with the long right tail that is drawn.",
    Sweep("staleness", reduce=reducing.staleness),
)
def staleness_by_workers(runs: Runs) -> Finding:
    remark = """The cluster is fitted to this figure, so it is no independent test. The thesis names
    no task, and we take a window of 1. The tail comes from slow workers, and the low values from
    the end of the run, when only they are left. That also holds the mean below n - 1."""
    cause = """Our cluster fails here, and not the thesis' theory: our means are nearer to n than
    its own. The fit leaves its slow workers alone for less of the run than the thesis' were, and
    its peaks are wider. The other kinds of cluster that were tried fit worse."""
    return _distributions(runs, FIGURE_2_1, remark, cause)


@PAPER.item(
    "4.2",
    "On MNIST with 20 workers, staleness centres on 19, with the long right tail that is drawn.",
    # Simulated time does not depend on the network.
    replace(MNIST, needs_full_scale=False).only(rule="adag", rule__gamma=1e-3, window=15),
    Sweep("stalls", reduce=reducing.staleness),
)
def staleness_on_mnist(runs: Runs, stalling: Runs) -> Finding:
    other = Histogram.of(stalling.one())
    cause = f"""Our cluster fails here. Unlike Figure 2.1, this one fits equal workers with rare,
    long stalls better than lasting slow ones. If a worker stalls through one span of 15 s in fifty,
    the three numbers are {other.mean:.1f}, {other.mode:.0f} and {other.percentile_99:.0f}."""
    return _distributions(runs, FIGURE_4_2, "The cluster was not fitted to this figure.", cause)
