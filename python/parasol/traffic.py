"""The bytes that a run has sent: its commits, and the answers that led to them.

A file of format 1 does not hold their total, so that is worked out from its event log.
"""

import numpy as np

from parasol.runfile import Array, Columns, Run

# Of order/kind.
PULL, COMMIT, JOIN, LOST, AWAY = 1, 2, 4, 5, 6


def is_estimated(run: Run) -> bool:
    """A thinned log lacks the sizes of most commits, which only matters if they vary."""
    if run.log_every == 1:
        return False
    commits = run.columns("commits")
    sizes = np.diff(commits["total_bytes"]) if "total_bytes" in commits else commits["bytes"]
    return len(np.unique(sizes)) > 1


def _restarts(run: Run, order: Columns) -> Array:
    """By row of order/. Under rule.restart every commit is an update, and a worker pulls again
    whenever it has fallen `threshold` updates behind. That leaves no row of its own."""
    threshold = int(str(run.settings.get("rule.threshold", run.settings["workers"])))
    kind = order["kind"]
    commits, version = np.flatnonzero(kind == COMMIT), np.cumsum(kind == COMMIT)
    pulls = np.zeros(len(kind), dtype=int)
    all_retired = run.settings.get("retire") and run.reason == "completed all epochs"
    for worker in range(int(str(run.settings["workers"]))):
        pulled: int | None = 0
        for row in np.flatnonzero(order["worker"] == worker):
            if pulled is not None and kind[row] != JOIN:
                end = version[row] - (kind[row] == COMMIT)
                pulls[commits[pulled + threshold - 1 : end : threshold]] += 1
            pulled = version[row] if kind[row] in (COMMIT, JOIN) else None
        steps = np.count_nonzero(order["worker"][commits] == worker)
        if pulled is not None and not all_retired and steps != run.settings.get("steps"):
            pulls[commits[pulled + threshold - 1 :: threshold]] += 1
    return pulls


def _pulls(run: Run, order: Columns) -> Array:
    """By row of order/, the pulls that it accounts for."""
    kind = order["kind"]
    # A worker that is lost had pulled for a window that it never commits.
    pulls = np.isin(kind, (COMMIT, LOST, AWAY)).astype(int)
    requests = np.flatnonzero(kind == PULL)
    # A rule that pulls after its steps needs one more for each worker to start from.
    pulls[requests[np.unique(order["worker"][requests], return_index=True)[1]]] += 1
    return pulls + _restarts(run, order) if run.settings.get("rule.restart") else pulls


def bytes_sent(run: Run) -> Array:
    """For each commit, logged or not, all traffic up to and including it."""
    if run.log_every == 1 and run.has_column("commits/total_bytes"):
        return run.column("commits/total_bytes")
    order, sizes = run.columns("order"), run.column("commits/bytes")
    is_commit = order["kind"] == COMMIT
    if "total_bytes" in run.columns("commits") and len(sizes):
        totals = run.column("commits/total_bytes")
        rows, places = np.arange(is_commit.sum()), np.arange(len(totals)) * run.log_every
        usual = (totals[-1] - totals[0]) / places[-1] if len(totals) > 1 else totals[0]
        beyond = usual * np.maximum(rows - places[-1], 0)
        return np.asarray(np.interp(rows, places, totals) + beyond)
    if run.log_every > 1 and len(sizes):
        logged, sizes = sizes, np.full(is_commit.sum(), sizes.mean())
        sizes[:: run.log_every] = logged
    # Only peers have causes. They pull nothing, and their rows hold all that they send.
    pulls = 0 if "cause" in order else np.cumsum(_pulls(run, order))[is_commit]
    return np.asarray(np.cumsum(sizes) + pulls * run.model_bytes)
