"""Where DOWNPOUR fails on MNIST, and what Keras' clip has to do with it."""

from collections.abc import Mapping
from dataclasses import replace

from matplotlib.figure import Figure

from parasol import Run, Runs
from parasol.papers import Check, Finding
from parasol.plots.style import panels

from .common import draw_curves, ends, rule_colour, tidy
from .paper import MNIST, PAPER, SEEDS
from .reducing import Kept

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


def _few_converge(runs: Runs) -> Check:
    return ends("n = 10, λ = 1", runs.where(workers=10, window=1), "about 98%", above=0.95)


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
    checks = [_few_converge(runs), _many_fail(runs)]
    figure = _by_seed({f"n = {n}": runs.where(workers=n) for n in (10, 20)})
    return Finding(checks, figure, remark=ALL_SEEDS)


@PAPER.item(
    "3.2",
    "DOWNPOUR with 10 workers fails once it sums five steps or more.",
    DOWNPOUR.only(window=[1, *LONG_WINDOWS]),
)
def windows(runs: Runs) -> Finding:
    checks = [_few_converge(runs), *_long_windows_fail(runs)]
    figure = _by_seed({f"λ = {w}": runs.where(window=w) for w in (1, *LONG_WINDOWS)})
    return Finding(checks, figure, remark=ALL_SEEDS)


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


def _spread_starts(workers: int) -> str:
    """Evenly, over 9 s."""
    return ",".join(f"{i}@{9 * i / (workers - 1):.2g}" for i in range(1, workers))


@PAPER.item(
    "staggered",
    "Figures 2.13 and 3.2 hold if the workers do not start at the same moment.",
    DOWNPOUR.only(window=[1, *LONG_WINDOWS], cluster__join=_spread_starts(10)),
    DOWNPOUR.only(workers=20, cluster__join=_spread_starts(20)),
)
def staggered(few: Runs, many: Runs) -> Finding:
    shown = {f"n = 10, λ = {w}": few.where(window=w) for w in (1, *LONG_WINDOWS)}
    checks = [_few_converge(few), _many_fail(many), *_long_windows_fail(few)]
    remark = f"""A check of our own: the runs of those figures, with the starts spread evenly over
    9 s. {ALL_SEEDS} We chose this after seeing them fail, so their verdicts do not use it. The
    thesis' own curve for λ = 20 suggests such a spread: it stays near 73% for 5 s, and varies
    widely for 8 s, as it would while untrained workers keep arriving."""
    return Finding(checks, _by_seed(shown | {"n = 20, λ = 1": many}), remark=remark)


def first_losses(run: Run) -> Kept:
    return {"by_step/loss": run.steps.groupby("step").loss.mean().head(12).round(2)}


START = replace(DOWNPOUR, reduce=first_losses).only(max_commits=180, seed=range(10))
STARTS = {
    "the fitted cluster": START,
    "equal workers, an idle server": START.only(cluster="uniform"),
    "starts spread over 9 s": START.only(cluster__join=_spread_starts(10)),
}
#: Half of the most that the clip allows.
COLLAPSED_LOSS = 8


@PAPER.item(
    "start",
    "With 10 workers, chance decides in the first steps whether DOWNPOUR collapses.",
    *STARTS.values(),
)
def start(*variants: Runs) -> Finding:
    figure, all_axes = panels(len(STARTS))
    counts = {}
    for axes, name, runs in zip(all_axes, STARTS, variants, strict=True):
        losses = [run.column("by_step/loss") for run in runs]
        for loss in losses:
            axes.plot(loss, color=rule_colour(runs[0]), linewidth=0.8)
        axes.set(xlabel="step", ylabel="the workers' mean loss", ylim=(0, 16.2))
        tidy(axes, name)
        counts[name] = sum(loss[-1] > COLLAPSED_LOSS for loss in losses)
    check = Check(
        "on the fitted cluster, some of ten seeds collapse and some do not",
        "one run, which dips to about 21% and recovers",
        "; ".join(f"{count} with {name}" for name, count in counts.items()),
        0 < counts["the fitted cluster"] < 10,
    )
    remark = f"""A check of our own, on the first 180 commits of Figure 2.13's run. A run counts as
    collapsed if its loss at step 12 is above {COLLAPSED_LOSS}."""
    return Finding([check], figure, remark=remark)
