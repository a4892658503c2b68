"""Karimireddy, He and Jaggi (2022): robust aggregators on MNIST that is sorted by label."""

from pathlib import Path

import numpy as np

import parasol
from parasol.markup import Grid
from parasol.papers import Check, Finding, Paper, Sweep

PAPER = Paper(
    "Robust aggregation on unlike data",
    """
    Karimireddy, He and Jaggi (2022, arXiv:2006.09365) train a small convolutional network on MNIST
    with 25 workers, for 600 steps of SGD. The 20 honest workers divide the set sorted by label, and
    the other five copy one of them. The paper's numbers are from the authors' tables in
    epfml/byzantine-robust-noniid-optimizer.

    Unlike there, every seed starts from the same weights, and a worker trains on the short last
    batch of its part. Krum sums squared distances, which the authors' code squares once more. The
    mean of buckets counts each bucket the same, as there.

    Krum with buckets depends on which worker is copied, which follows from a random direction. With
    seed 1 it reaches 40.2%. It reaches 47.5% if worker 14 is copied (attack.worker), as in the
    authors' first run, and that is within two of the paper's deviations. With the authors' further
    squaring alone it reaches 43.1%. Each of these is one run.
    """,
)

FIRST = ("none", "bucketing")
#: Test accuracy in percent, and its deviation over three seeds: without buckets, and with them.
PUBLISHED = {
    "mean": ((92.73, 0.32), (92.67, 0.27)),
    "krum": ((37.33, 6.78), (53.15, 3.96)),
    "median": ((64.27, 3.70), (78.60, 3.15)),
    "geometric-median": ((78.93, 9.27), (91.17, 0.51)),
    "centred-clipping": ((91.53, 0.06), (92.56, 0.21)),
}


def _save_network(path: Path) -> None:
    # Only now, since PyTorch takes seconds to import.
    from .network import save

    save(path)


MIMIC = Sweep("mimic", "mnist", {"seed": 1}, "one seed instead of three", model=_save_network)


def _accuracy(runs: parasol.Runs, aggregator: str, first: str) -> float:
    """In percent, over the last five evaluations of each seed."""
    own = [
        run.column("evals/test_accuracy")[-5:].mean()
        for run in runs.where(aggregator=aggregator)
        if run.settings.get("aggregator.first", "none") == first
    ]
    return 100 * float(np.mean(own))


@PAPER.item(
    "sorted",
    "On sorted data, mimicking workers cost Krum and both medians much accuracy, and buckets of "
    "two win some of it back.",
    MIMIC,
)
def sorted_columns(runs: parasol.Runs) -> Finding:
    checks, rows = [], []
    for aggregator, cells in PUBLISHED.items():
        ours = [_accuracy(runs, aggregator, first) for first in FIRST]
        rows.append(row := [aggregator])
        for first, found, (mean, deviation) in zip(FIRST, ours, cells, strict=True):
            row += (texts := (f"{mean:.2f} ± {deviation:.2f}", f"{found:.2f}"))
            what = aggregator + (" with buckets" if first == "bucketing" else "")
            checks.append(Check(what, *texts, abs(found - mean) <= max(5, 2 * deviation)))
        if (theirs := cells[1][0] - cells[0][0]) > 5:
            gain = ours[1] - ours[0]
            what = f"buckets help {aggregator}"
            checks.append(Check(what, f"{theirs:+.1f} points", f"{gain:+.1f} points", gain > 0))
    return Finding(
        checks,
        parasol.plot(runs),
        Grid(["aggregator", "paper", "ours", "paper, with buckets", "ours"], rows, text_columns=1),
        "Test accuracy in percent, over the last five evaluations. A cell holds if it is within 5 "
        "points of the paper's, or within two of its deviations.",
    )
