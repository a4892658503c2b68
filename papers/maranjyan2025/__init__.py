"""Maranjyan, Tyurin and Richtarik (2025): Ringmaster ASGD's experiment on a quadratic."""

import math

import numpy as np

import parasol
from parasol.markup import Grid
from parasol.papers import Check, Finding, Paper, Sweep
from parasol.settings import to_text
from parasol.tables import with_margin

PAPER = Paper(
    "Ringmaster ASGD on a quadratic",
    """
    Maranjyan, Tyurin and Richtarik (2025, arXiv:2501.16168) compare three asynchronous rules on a
    tridiagonal quadratic in 1729 dimensions, with Gaussian noise of 0.01 per coordinate and 6174
    workers. Worker i takes i + |e| seconds per gradient, where e is normal with variance i; we draw
    it once per worker. Rates are tuned over powers of 5, and Ringmaster's threshold and Rennala's
    batch over the workers divided by powers of 4.

    We did not have the paper. Its set-up and tuned values are as a public replication reports them,
    and so are two choices that it is said to leave open: the start, which is the root of 1729 in
    the first coordinate and 0 elsewhere, and tuning by the area under the log curve. Ringmaster
    drops stale gradients here, and does not restart their workers.
    """,
)

DIMENSION, WORKERS, TARGET = 1729, 6174, 0.05
RANKS = np.arange(1, WORKERS + 1)
# The legacy generator's stream is the one that NumPy promises never to change.
SECONDS = RANKS + abs(np.random.RandomState(0).normal(0, np.sqrt(RANKS)))
LISTS = {
    "start": to_text([math.sqrt(DIMENSION), *[0] * (DIMENSION - 1)]),
    "cluster.speeds": ",".join(f"{1 / seconds:.4g}" for seconds in SECONDS),
}
RATES = {"lr": [0.008, 0.04, 0.2, 1, 5]}
SIZES = [1, 6, 24, 96]
CUT = "rates from 0.008 to 5 (delay-adaptive: from 0.00032), and thresholds and batches up to 96"


def _time(runs: parasol.Runs) -> parasol.Interval:
    return parasol.interval(parasol.time_to_target(run, TARGET) for run in runs)


def _gap(runs: parasol.Runs) -> parasol.Interval:
    return parasol.interval(parasol.final(run) for run in runs)


def _tuned(runs: parasol.Runs) -> str:
    return ", ".join(f"{name} {to_text(runs[0].settings[name])}" for name in runs.tuned)


@PAPER.item(
    "quadratic",
    "With workers of very unequal speed, Ringmaster is faster than Rennala, and both are far "
    "faster than delay-adaptive ASGD.",
    Sweep("ringmaster", None, RATES | {"rule.threshold": SIZES}, CUT, LISTS),
    Sweep("rennala", None, RATES | {"rule.batch": SIZES}, CUT, LISTS),
    Sweep("delay-adaptive", None, {"lr": [0.00032, 0.0016, *RATES["lr"]]}, CUT, LISTS),
)
def quadratic(ringmaster: parasol.Runs, rennala: parasol.Runs, adaptive: parasol.Runs) -> Finding:
    everyone = (ringmaster, rennala, adaptive)
    theirs = ("lr 0.2, rule.threshold 6", "lr 1, rule.batch 6", "lr 0.00032")
    rows = [
        [
            runs[0].settings["rule"],
            paper,
            _tuned(runs),
            *map(with_margin, (_time(runs), _gap(runs))),
        ]
        for runs, paper in zip(everyone, theirs, strict=True)
    ]
    headers = ["rule", "paper's choice", "ours", f"time to a gap of {TARGET} (s)", "final gap"]
    speed_up = _time(rennala).mean / _time(ringmaster).mean
    lead = _gap(adaptive).mean / max(_gap(ringmaster).mean, _gap(rennala).mean)
    checks = [
        Check("Ringmaster's speed-up over Rennala", "above 1", f"{speed_up:.2f}", speed_up > 1),
        Check("delay-adaptive ends over 10 times higher", "yes", f"{lead:.0f} times", lead > 10),
    ]
    return Finding(
        checks,
        parasol.plot(*(run for runs in everyone for run in runs)),
        Grid(headers, [[str(cell) for cell in row] for row in rows], text_columns=3),
        "Means over three seeds, with 95% confidence intervals. A dash is a target that was "
        "missed.",
    )
