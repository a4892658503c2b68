"""What is kept of the runs that several figures share. Rounding keeps the stored files small."""

import numpy as np
from numpy.typing import ArrayLike

import parasol
from parasol import Run
from parasol.plots.paths import thinned, worker_paths
from parasol.runfile import Array

OPTIMUM = np.array([3, 0.5])
LAST_STEPS = 10
FIRST_STEPS = 625
CENTRE_POINTS = 400
WORKER_POINTS = 150

Kept = dict[str, ArrayLike]


def timing(run: Run) -> Kept:
    return {"seconds": run.column("order/time")[-1]}


def staleness(run: Run) -> Kept:
    return {"staleness/count": np.bincount(run.column("commits/staleness"))}


def training(run: Run) -> Kept:
    time, accuracy = parasol.training_curve(run)
    steps = run.steps
    by_step = steps.groupby("step")[["loss", "accuracy"]].mean().head(FIRST_STEPS).round(3)
    kept: Kept = {
        # The thesis takes one batch of each worker, which is too noisy to compare.
        "training": steps.groupby("worker").tail(LAST_STEPS).accuracy.mean(),
        "validation": parasol.final(run),
        # From here on, some workers have done their share.
        "first_retires": steps.groupby("worker").time.max().min() - steps.time.min(),
        "curve/time": time.astype(int),
        "curve/accuracy": accuracy.round(4),
        "by_step/loss": by_step.loss,
        "by_step/accuracy": by_step.accuracy,
    }
    if run.has_column("commits/scale"):
        for name in ("commits/worker", "commits/staleness", "commits/scale"):
            kept[name] = run.column(name).round(6)
    return kept | timing(run) | staleness(run)


def _short(path: Array, most: int) -> Array:
    return path if len(path) <= most else thinned(path, most).round(4)


def paths(run: Run) -> Kept:
    """Of a 2-D problem. `near_optimum` is the first version within 0.1 of Beale's."""
    centre = run.column("trajectory/center")
    near = np.linalg.norm(centre - OPTIMUM, axis=1) < 0.1
    kept: Kept = {
        "centre/path": _short(centre, CENTRE_POINTS),
        "centre/first_update": centre[1],
        "near_optimum": run.column("trajectory/version")[near.argmax()] if near.any() else np.inf,
    }
    for worker, path in enumerate(worker_paths(run)):
        kept[f"paths/{worker}"] = _short(path, WORKER_POINTS)
    return kept
