"""McMahan et al. (2017): the rounds that FedAvg needs on MNIST."""

import math
from itertools import pairwise

import parasol
from parasol.markup import Grid
from parasol.papers import Check, Finding, Paper, Sweep

PAPER = Paper(
    "Federated averaging on MNIST",
    """
    Table 1 of McMahan et al. (2017, arXiv:1602.05629) gives the rounds until a network with two
    hidden layers of 200 first has a test accuracy of 97%. Its 100 clients have 600 examples each:
    shuffled, or two shards of the set sorted by label. A client takes one epoch of SGD.

    We did not have the paper, and take its cells from a third party's transcription. As there, a
    cell is that of the best rate, which the test set chooses, and has one seed.
    """,
)

TARGET = 0.97
#: By partition and clients per round, for batches of 10.
ROUNDS = {("iid", 10): 87, ("iid", 1): 316, ("shards", 10): 664, ("shards", 1): 3275}


def _rounds(run: parasol.Run) -> float:
    return parasol.time_to_target(run, TARGET, x="rounds")


def _cell(run: parasol.Run) -> tuple[object, object]:
    return run.settings["data.partition"], run.settings["workers"]


@PAPER.item(
    "table1",
    "Ten clients a round need fewer rounds than one, and sorted data more than shuffled data.",
    Sweep("rounds", "mnist", {"lr": [0.0464, 0.1]}, "two rates instead of four"),
)
def table(runs: parasol.Runs) -> Finding:
    best = {cell: min((r for r in runs if _cell(r) == cell), key=_rounds) for cell in ROUNDS}
    checks, rows = [], []
    for (partition, clients), run in best.items():
        theirs, ours = ROUNDS[partition, clients], _rounds(run)
        shown = f"{ours:.0f}" if math.isfinite(ours) else f"over {run.settings['max-rounds']}"
        what = f"{partition}, {clients} a round: no more rounds"
        checks.append(Check(what, str(theirs), shown, ours <= theirs))
        rows.append([partition, str(clients), str(run.settings["lr"]), str(theirs), shown])
    in_order = all(a < b for a, b in pairwise(map(_rounds, best.values())))
    checks.append(
        Check("the cells are in the same order", "yes", "yes" if in_order else "no", in_order)
    )
    return Finding(
        checks,
        parasol.plot(*best.values(), x="rounds"),
        Grid(["partition", "clients a round", "lr", "paper", "ours"], rows, text_columns=1),
    )
