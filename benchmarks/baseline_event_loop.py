"""AGN with Adam on Beale's function, at window 1, as a NumPy event loop over simulated time.

It logs the columns of a run file's commits/, steps/ and trajectory/. Writing them is timed, since
Parasol writes while it runs.
"""

import heapq
import math
import time
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from workloads import Work

Point = NDArray[np.float64]

START = (1.0, 1.0)
STEP_SECONDS = 0.01
LR, BETA1, BETA2, EPSILON = 1e-3, 0.9, 0.999, 1e-8


def beale(x: float, y: float) -> tuple[float, Point]:
    a, b, c = 1.5 - x + x * y, 2.25 - x + x * y * y, 2.625 - x + x * y * y * y
    by_x = 2 * (a * (y - 1) + b * (y * y - 1) + c * (y * y * y - 1))
    return a * a + b * b + c * c, np.array((by_x, 2 * x * (a + 2 * b * y + 3 * c * y * y)))


def simulate(work: Work, started: float) -> list[float]:
    """A row per commit, one after another, with what `columns` cannot work out afterwards."""
    shape = (work.workers, work.rounds)
    durations = STEP_SECONDS * np.random.default_rng(0).lognormal(0, work.jitter, shape)
    ends = durations.cumsum(axis=1).tolist()
    centre = np.array(START)
    states = [(0, 0, centre, np.zeros(2), np.zeros(2))] * work.workers
    events = sorted((ends[worker][0], worker) for worker in range(work.workers))
    # NumPy multiplies two arrays faster than an array and a Python float.
    new_mean, new_square, epsilon = (np.full(2, c) for c in (1 - BETA1, 1 - BETA2, EPSILON))
    rows: list[float] = []
    for version in range(work.steps):
        now, worker = events[0]
        step, pulled_version, pulled, mean, square = states[worker]
        loss, gradient = beale(*pulled.tolist())
        mean = mean + new_mean * (gradient - mean)
        square = square + new_square * (gradient * gradient - square)
        step += 1
        scale = np.sqrt(square / (1 - BETA2**step)) + epsilon
        change = mean / scale * (-LR / (1 - BETA1**step))
        centre = centre + change
        states[worker] = (step, version + 1, centre, mean, square)
        rows += (worker, step - 1, pulled_version, loss, now, time.monotonic() - started)
        rows += change.tolist()
        if step < work.rounds:
            heapq.heapreplace(events, (ends[worker][step], worker))
        else:
            heapq.heappop(events)
    return rows


def columns(rows: list[float]) -> dict[str, NDArray[Any]]:
    table = np.array(rows).reshape(-1, 8)
    worker, step, pulled = table[:, :3].T.astype(np.int64)
    loss, now, wall_time = table[:, 3:6].T
    change = table[:, 6:]
    count = len(table)
    version, ones = np.arange(count), np.ones(count, np.int64)
    centre = np.vstack((START, change)).cumsum(axis=0)
    x, y = (centre[pulled] + change).T
    return {
        "commits/worker": worker,
        "commits/version": version,
        "commits/pulled": pulled,
        "commits/staleness": version - pulled,
        "commits/distance": np.linalg.norm(centre[:-1] - centre[pulled], axis=1),
        "commits/steps": ones,
        "commits/samples": ones,
        "commits/norm": np.linalg.norm(change, axis=1),
        "commits/bytes": ones * change[0].nbytes,
        "commits/pulled_bytes": ones * change[0].nbytes,
        "commits/total_bytes": 2 * np.cumsum(ones) * change[0].nbytes,
        "commits/applied": ones.astype(np.int8),
        "commits/time": now,
        "commits/wall_time": wall_time,
        "steps/worker": worker,
        "steps/step": step,
        "steps/loss": loss,
        "steps/accuracy": np.full(count, math.nan),
        "steps/lr": np.full(count, LR),
        "steps/time": now,
        "trajectory/version": np.arange(count + 1),
        "trajectory/center": centre,
        "trajectory/workers/worker": worker,
        "trajectory/workers/step": step,
        "trajectory/workers/x": x,
        "trajectory/workers/y": y,
    }


def run(work: Work, out: Path) -> None:
    if work.window != 1:
        raise ValueError("the event loop commits after every step")
    with h5py.File(out, "w") as file:
        started = time.monotonic()
        file.update(columns(simulate(work, started)))
        file.flush()
        file.attrs.update(samples=work.steps, train_seconds=time.monotonic() - started)
