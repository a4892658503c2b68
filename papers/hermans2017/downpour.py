"""Where DOWNPOUR fails on MNIST, and what Keras' clip has to do with it."""

from collections.abc import Mapping

from matplotlib.figure import Figure

from parasol import Runs
from parasol.papers import Check, Finding
from parasol.plots.style import panels

from .common import draw_curves, ends
from .paper import MNIST, PAPER, SEEDS

DOWNPOUR = MNIST.only(rule="downpour", epochs=5, workers=10, seed=SEEDS)
UNCLIPPED = DOWNPOUR.only(loss="cross-entropy")
#: The thesis' final accuracies with 10 workers, by window.
LONG_WINDOWS = {5: 36, 10: 38, 20: 15}
ALL_SEEDS = "A check must hold on each of three seeds."


def _by_seed(settings: Mapping[str, Runs]) -> Figure:
    figure, all_axes = panels(len(settings), most_across=2)
    for axes, (title, runs) in zip(all_axes, settings.items(), strict=True):
        draw_curves(axes, {f"seed {run.seed}": run for run in runs}, title)
    return figure


def _many_fail(runs: Runs) -> Check:
    return ends("n = 20", runs.where(workers=20), "about 10%", below=0.2)


def _long_windows_fail(runs: Runs) -> list[Check]:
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
    checks = [ends("n = 10", runs.where(workers=10), "about 98%", above=0.95), _many_fail(runs)]
    figure = _by_seed({f"n = {n}": runs.where(workers=n) for n in (10, 20)})
    return Finding(checks, figure, remark=ALL_SEEDS)


@PAPER.item(
    "3.2",
    "DOWNPOUR with 10 workers fails once it sums five steps or more.",
    DOWNPOUR.only(window=[1, *LONG_WINDOWS]),
)
def windows(runs: Runs) -> Finding:
    first = ends("λ = 1", runs.where(window=1), "about 98%", above=0.95)
    figure = _by_seed({f"λ = {w}": runs.where(window=w) for w in (1, *LONG_WINDOWS)})
    return Finding([first, *_long_windows_fail(runs)], figure, remark=ALL_SEEDS)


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
    cause = """Keras clips probabilities to [1e-7, 1 - 1e-7], so an example that is wrong by a wide
    margin has no gradient, and cannot pull the network back. Where a check fails here but holds in
    its figure, the thesis' result needs the clip."""
    checks = [_many_fail(many), *_long_windows_fail(long)]
    return Finding(checks, _by_seed(shown), remark=remark, cause=cause)
