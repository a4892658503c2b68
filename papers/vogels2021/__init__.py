"""Vogels et al. (2021): the steps that D² and gradient tracking need on a ring."""

import math
from statistics import median

import parasol
from parasol.markup import Grid
from parasol.papers import Check, Finding, Paper, Sweep

PAPER = Paper(
    "D² and gradient tracking on a ring",
    """
    Figure 2 of Vogels et al. (2021, RelaySum, arXiv:2110.04175) gives each worker a random
    quadratic in ten dimensions, and counts the steps until the mean of the workers' squared
    residuals at their mean replica, less that at the optimum, stays under 10⁻⁶. That is twice our
    gap. The paper's numbers are the authors' saved output in
    epfml/relaysgd: the median and the range of ten seeds.

    As there, each seed has its own best rate. We take it from six, where the authors bisect. The
    workers' gradients at the optimum are normal, where the authors draw their optima so.
    """,
)

BOUND = 1e-6 / 2
#: By workers and rule: the median, the least and the most.
PUBLISHED: dict[int, dict[str, tuple[float, int, int]]] = {
    6: {"allreduce": (9, 8, 10), "d2": (19, 18, 26), "gradient-tracking": (49, 47, 51)},
    24: {"allreduce": (7, 6, 8), "d2": (72.5, 57, 110), "gradient-tracking": (711.5, 575, 774)},
}


def _steps(run: parasol.Run) -> float:
    if run.status != "finished":
        return math.inf
    gaps, rounds = run.column("evals/gap"), run.column("evals/rounds")
    return float(rounds[gaps >= BOUND].max() + 1) if gaps[-1] < BOUND else math.inf


def _finding(runs: parasol.Runs, workers: int) -> Finding:
    checks, rows, drawn = [], [], []
    for rule, (middle, least, most) in PUBLISHED[workers].items():
        own = runs.where(rule=rule)
        seeds = sorted({run.settings["seed"] for run in own})
        best = [min(own.where(seed=seed), key=_steps) for seed in seeds]
        steps = [_steps(run) for run in best]
        theirs = f"{middle:g} ({least} to {most})"
        ours = f"{median(steps):g} ({min(steps):g} to {max(steps):g})"
        holds = least <= median(steps) <= most
        checks.append(Check(f"{rule}: our median is in the paper's range", theirs, ours, holds))
        rates = [run.settings["lr"] for run in best]
        rows.append([rule, f"{min(rates):g} to {max(rates):g}", theirs, ours])
        drawn.append(best[0])
    return Finding(
        checks,
        parasol.plot(*drawn, x="rounds"),
        Grid(["rule", "best rates", "paper", "ours"], rows, text_columns=2),
        "The figure shows the first seed.",
    )


@PAPER.item(
    "ring6",
    "Among 6 workers, D² takes twice the steps of all-reduce, and tracking five times.",
    Sweep("ring6"),
)
def six(runs: parasol.Runs) -> Finding:
    return _finding(runs, 6)


@PAPER.item("ring24", "Among 24, they take ten and a hundred times as many.", Sweep("ring24"))
def twenty_four(runs: parasol.Runs) -> Finding:
    return _finding(runs, 24)
