"""Where DOWNPOUR fails on MNIST, and what Keras' clip has to do with it."""

from collections.abc import Mapping

from matplotlib.figure import Figure

from parasol import Runs
from parasol.papers import Check, Finding
from parasol.plots.style import panels

from .common import draw_curves, ends, validation_accuracy
from .paper import MNIST, PAPER, SEEDS

DOWNPOUR = MNIST.only(rule="downpour", epochs=5, workers=10, seed=SEEDS)
UNCLIPPED = DOWNPOUR.only(loss="cross-entropy")
#: The thesis' final accuracies with 10 workers, by window.
LONG_WINDOWS = {5: 36, 10: 38, 20: 15}
ALL_SEEDS = "A check must hold on each of three seeds."
BY_CHANCE = """The thesis shows one run of what is a matter of chance. With 10 workers that start
together, about half of all seeds collapse within ten steps, and stay so. The items Start and
Staggered test this."""


def by_seed(settings: Mapping[str, Runs]) -> Figure:
    figure, all_axes = panels(len(settings), most_across=2)
    for axes, (title, runs) in zip(all_axes, settings.items(), strict=True):
        draw_curves(axes, {f"seed {run.seed}": run for run in runs}, title)
    return figure


def few_converge(runs: Runs) -> Check:
    return ends("n = 10, λ = 1", runs.where(workers=10, window=1), "about 98%", above=0.95)


def many_fail(runs: Runs) -> Check:
    return ends("n = 20", runs.where(workers=20), "about 10%", below=0.2)


def long_windows_fail(runs: Runs) -> list[Check]:
    return [
        ends(f"λ = {window}", runs.where(window=window), f"about {theirs}%", below=0.5)
        for window, theirs in LONG_WINDOWS.items()
    ]


@PAPER.item(
    "2.13",
    "DOWNPOUR converges with 10 workers, and fails with 20.",
    DOWNPOUR.only(workers=[10, 20]),
)
def workers(runs: Runs) -> Finding:
    checks = [few_converge(runs), many_fail(runs)]
    figure = by_seed({f"n = {n}": runs.where(workers=n) for n in (10, 20)})
    cause = f"{BY_CHANCE} Where a collapsed run ends varies by seed too."
    return Finding(checks, figure, remark=ALL_SEEDS, cause=cause)


@PAPER.item(
    "3.2",
    "DOWNPOUR with 10 workers fails once it sums five steps or more.",
    DOWNPOUR.only(window=[1, *LONG_WINDOWS]),
)
def windows(runs: Runs) -> Finding:
    checks = [few_converge(runs), *long_windows_fail(runs)]
    figure = by_seed({f"λ = {w}": runs.where(window=w) for w in (1, *LONG_WINDOWS)})
    return Finding(checks, figure, remark=ALL_SEEDS, cause=BY_CHANCE)


@PAPER.item(
    "clip",
    "DOWNPOUR fails as in Figures 2.13 and 3.2 also without Keras' clip.",
    UNCLIPPED.only(workers=20),
    UNCLIPPED.only(window=list(LONG_WINDOWS)),
)
def without_clip(many: Runs, long: Runs) -> Finding:
    shown = {"n = 20, λ = 1": many} | {
        f"n = 10, λ = {w}": long.where(window=w) for w in LONG_WINDOWS
    }
    remark = f"""A check of our own: the runs of those figures, with PyTorch's cross-entropy and no
    other change. {ALL_SEEDS} The thesis' other runs were not repeated without the clip."""
    recovered = [a for a in map(validation_accuracy, long) if a > 0.5]
    cause = f"""Keras clips probabilities to [1e-7, 1 - 1e-7], so an example that is wrong by a wide
    margin has no gradient, and cannot pull the network back. So the failure of 20 workers in Figure
    2.13 needs the clip. That of long windows in Figure 3.2 mostly does not, but it need not last:
    validation accuracy ends above 50% in {len(recovered)} of those {len(long)} runs."""
    checks = [many_fail(many), *long_windows_fail(long)]
    return Finding(checks, by_seed(shown), remark=remark, cause=cause)
