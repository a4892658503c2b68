"""How ADAG damps commits on MNIST."""

import numpy as np
from matplotlib.figure import Figure

from parasol import Run, Runs
from parasol.papers import Check, Finding
from parasol.plots.style import panels

from .common import listing, percent, rule_colour, setting, tidy, validation_accuracy
from .paper import MNIST, PAPER
from .staleness import FIGURE_4_2

ADAG = MNIST.only(rule="adag", window=15)
THIRTY = MNIST.only(rule=["agn", "adag"], workers=30, window=15)
SHOWN_WORKERS = 12


def _thirds(run: Run, staleness: int | None = None) -> list[float]:
    """The mean factor in each third of the run."""
    commits = run.commits
    commits["third"] = 3 * commits.index // len(commits)
    chosen = commits if staleness is None else commits[commits.staleness == staleness]
    return list(chosen.groupby("third").scale.mean().reindex(range(3)))


@PAPER.item(
    "4.3",
    "ADAG damps most at the start and hardly at the end, and more so with a smaller γ.",
    ADAG.only(rule__gamma=[1e-3, 1e-4, 1e-5]),
)
def factors(runs: Runs) -> Finding:
    figure, all_axes = panels(3)
    for axes, run in zip(all_axes, runs, strict=True):
        for _, commits in run.commits.groupby("worker"):
            axes.plot(commits.scale.to_numpy(), linewidth=0.6)
        axes.set(xlabel="the worker's commit", ylabel="mean factor")
        tidy(axes, f"γ = {run.settings['rule.gamma']:g}")
    early, middle, late = np.transpose([_thirds(run) for run in runs]).tolist()
    checks = [
        Check(
            "for each γ, the factor is lower in the first third than in the last",
            "lowest at first",
            f"{listing(early, '.4f')} against {listing(late, '.4f')}",
            all(np.less(early, late)),
        ),
        Check(
            "in the last third it is above 0.98",
            "tends to 1",
            listing(late, ".4f"),
            min(late) > 0.98,
        ),
        Check(
            "in the middle third it falls with γ",
            "about 0.9999, 0.999, 0.99",
            listing(middle, ".4f"),
            middle[0] > middle[1] > middle[2],
        ),
    ]
    remark = """The thesis calls this setting a learning rate, but in its code it is γ. It averages
    the factor per tensor first, and we per weight."""
    return Finding(checks, figure, remark=remark)


def _rebounds(runs: Runs) -> tuple[list[Check], Figure]:
    figure, all_axes = panels(2)
    top = 1.05 * max(run.column("by_step/loss").max() for run in runs)
    rises, peaks = [], []
    for axes, run in zip(all_axes, runs, strict=True):
        loss = run.table("by_step").loss
        axes.plot(loss.index, loss, color=rule_colour(run), linewidth=0.8)
        axes.set(xlabel="step", ylabel="the workers' mean loss", ylim=(0, top))
        tidy(axes, str(run.settings["rule"]))
        # By whole windows, since the loss jumps at every pull.
        by_window = loss.groupby(loss.index // setting(run, "window")).mean()
        rises.append(float((by_window - by_window.cummin()).max()))
        peak = int((loss - loss.cummin()).argmax())
        peaks.append(f"by {rises[-1]:.2f}; step {peak} reaches {loss.iloc[peak]:.2f}")
    checks = [
        Check(
            "AGN's mean loss over a window rises by over 0.2",
            "a step near 200 reaches about 1.6",
            peaks[0],
            rises[0] > 0.2,
        ),
        Check("ADAG's does not", "no rebound", peaks[1], rises[1] <= 0.2),
    ]
    return checks, figure


@PAPER.item("4.4", "With 30 workers AGN's loss rebounds early on, and ADAG prevents that.", THIRTY)
def rebound(runs: Runs) -> Finding:
    remark = """The thesis gives neither λ, γ nor the batch size. We take λ = 15, as in the rest
    of its chapter, and γ = 1e-4, as in its script. Its run has about 5,200 steps a worker and ours
    625, so its batch size or its epochs were others."""
    cause = """The check takes means over windows, and the thesis draws single steps. Those show its
    contrast here too, but late in the run. The rebound depends on the window, which we had to
    guess: the item Rebound has one of 10, where it is larger and earlier."""
    return Finding(*_rebounds(runs), remark=remark, cause=cause)


@PAPER.item("rebound", "Figure 4.4 holds with a window of 10.", THIRTY.only(window=10))
def shorter_window(runs: Runs) -> Finding:
    ends = " and ".join(percent(validation_accuracy(run)) for run in runs)
    remark = f"""A check of our own, chosen after Figure 4.4 had failed. AGN and ADAG end at
    validation accuracies of {ends}."""
    cause = """At γ = 1e-4, ADAG shrinks this rebound and does not remove it. The thesis advises a
    smaller γ for such a case, which we did not try."""
    return Finding(*_rebounds(runs), remark=remark, cause=cause)


@PAPER.item(
    "4.5",
    "Staleness stays near n - 1, yet the same staleness is damped less as training goes on.",
    ADAG.only(rule__gamma=1e-3),
)
def staleness_and_factor(runs: Runs) -> Finding:
    run = runs.one()
    figure, (upper, lower) = panels(2)
    for _, commits in run.commits.query(f"worker < {SHOWN_WORKERS}").groupby("worker"):
        upper.plot(commits.staleness.to_numpy(), linewidth=0.6)
        lower.plot(commits.scale.to_numpy(), linewidth=0.6)
    for axes, name in ((upper, "staleness"), (lower, "mean factor")):
        axes.set(xlabel="the worker's commit", ylabel=name)
        tidy(axes, f"the first {SHOWN_WORKERS} workers")
    mean = run.commits.staleness.mean() + 1
    early, _, late = _thirds(run, staleness=19)
    checks = [
        Check(
            "the mean of staleness + 1, which the thesis logs, is within 5% of 20",
            "about 20",
            f"{mean:.1f}",
            abs(mean / 20 - 1) <= 0.05,
        ),
        Check(
            "at staleness 19, the factor is higher in the last third than in the first",
            "higher",
            f"{late:.5f} against {early:.5f}",
            late > early,
        ),
    ]
    first_half = run.commits.staleness.head(len(run.commits) // 2).mean() + 1
    cause = f"""Staleness falls once workers have ended their share. Over the first half of the
    commits the mean is {first_half:.1f}. The thesis' own histogram in Figure 4.2 has a mean of
    about {FIGURE_4_2[0].mean}, which would fail too."""
    return Finding(checks, figure, cause=cause)
