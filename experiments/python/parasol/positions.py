"""Where the rows of a table lie in time, samples, commits or bytes."""

import numpy as np

from parasol.errors import InputError, unknown
from parasol.runfile import Array, Run

LABELS = {
    "time": "time (s)",
    "samples": "samples",
    "commits": "commits",
    "bytes": "bytes committed",
    "version": "updates of the centre",
    "wall_time": "wall time (s)",
}


def _commits_made(run: Run, group: str) -> Array:
    """For each row, the number of commits up to and including its own."""
    commits = run.columns("commits")
    count = len(commits["samples"])
    if group == "evals":
        return np.searchsorted(np.cumsum(commits["samples"]), run.column("samples"), side="right")
    if group != "steps":
        return np.arange(1, count + 1)
    # The steps of a window that diverged have no commit.
    rows = np.arange(len(run.column("steps/step")))
    return np.minimum(np.searchsorted(np.cumsum(commits["steps"]), rows, side="right") + 1, count)


def positions(run: Run, group: str, x: str) -> Array:
    if x not in LABELS:
        raise unknown("x axis", x, LABELS)
    if group not in ("evals", "commits", "steps", "windows"):
        raise InputError(f"{group}/ has no place in time: choose evals, commits, steps or windows")
    own = run.columns("commits" if group == "windows" else group)
    # In commits/, these two are per commit rather than so far.
    if x in own and (group == "evals" or x not in ("samples", "bytes")):
        return own[x]
    if run.settings["log-every"] != 1:
        raise InputError(
            f"{run.path.name} has a thinned log, which does not give {group}/ by {x}: use time"
        )
    made = _commits_made(run, group)
    if x == "commits":
        return made
    values = run.column(f"commits/{x}")
    so_far = np.cumsum(values) if x in ("samples", "bytes") else values
    return np.asarray(np.concatenate([[0], so_far])[made])
