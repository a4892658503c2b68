"""Where the rows of a table lie in time, samples, commits or bytes."""

import numpy as np

from parasol.errors import InputError, unknown
from parasol.runfile import Array, Run
from parasol.traffic import COMMIT, bytes_sent

LABELS = {
    "time": "time (s)",
    "samples": "samples",
    "tokens": "tokens",
    "rounds": "rounds",
    "commits": "commits",
    "bytes": "bytes sent",
    "version": "updates of the centre",
    "wall_time": "wall time (s)",
}


def _commits_in_whole_log(run: Run, group: str) -> Array:
    samples = run.column("commits/samples")
    count = len(samples)
    if group == "evals":
        return np.searchsorted(np.cumsum(samples), run.column("samples"), side="right")
    if group != "steps":
        return np.arange(1, count + 1)
    # The steps of a window that diverged have no commit.
    rows = np.arange(len(run.column("steps/step")))
    logged = run.column("commits/steps")
    if faulty := int(str(run.settings.get("faulty", 0))):
        logged = logged * (
            run.column("commits/worker") < int(str(run.settings["workers"])) - faulty
        )
    return np.minimum(np.searchsorted(np.cumsum(logged), rows, side="right") + 1, count)


def _commits_in_thinned_log(run: Run, group: str) -> Array:
    """From order/, which is never thinned."""
    order = run.columns("order")
    times, workers = (order[name][order["kind"] == COMMIT] for name in ("time", "worker"))
    if group == "evals":
        before, upto = (np.searchsorted(times, run.column("time"), s) for s in ("left", "right"))
        # Among commits at one instant, the samples tell which of them was evaluated.
        by_samples = np.rint(run.column("samples") / max(run.attrs["samples"], 1) * len(times))
        return np.asarray(np.clip(by_samples, np.minimum(before + 1, upto), upto), dtype=int)
    if group != "steps":
        return 1 + run.log_every * np.arange(len(run.column("commits/time")))
    steps = run.columns("steps")
    made = np.empty(len(steps["time"]), dtype=int)
    for worker in np.unique(steps["worker"]):
        own, rows = np.flatnonzero(workers == worker), steps["worker"] == worker
        made[rows] = np.append(own + 1, len(times))[
            np.searchsorted(times[own], steps["time"][rows])
        ]
    return made


def positions(run: Run, group: str, x: str) -> Array:
    if x not in LABELS:
        raise unknown("x axis", x, LABELS)
    if group not in ("evals", "commits", "steps", "windows"):
        raise InputError(f"{group}/ has no place in time: choose evals, commits, steps or windows")
    if x == "tokens" and x not in run.columns("evals"):
        raise InputError(f"{run.path.name} counted no tokens: use samples")
    if x == "rounds" and (group != "evals" or x not in run.columns("evals")):
        raise InputError(
            "rounds are counted in evals/, of a run with clients, local-epochs or max-rounds: "
            f"use version for {group}/ of {run.path.name}"
        )
    own = f"{'commits' if group == 'windows' else group}/{x}"
    # In commits/, these are per commit rather than so far.
    if run.has_column(own) and (group == "evals" or x not in ("samples", "tokens", "bytes")):
        return run.column(own)
    thinned = run.log_every > 1
    if thinned and x not in ("commits", "bytes"):
        raise InputError(
            f"{run.path.name} has a thinned log, which does not give {group}/ by {x}: use time"
        )
    # For each row, the number of commits up to and including its own.
    made = (_commits_in_thinned_log if thinned else _commits_in_whole_log)(run, group)
    if x == "commits":
        return made
    values = bytes_sent(run) if x == "bytes" else run.column(f"commits/{x}")
    so_far = np.cumsum(values) if x in ("samples", "tokens") else values
    return np.asarray(np.concatenate([[0], so_far])[made])
