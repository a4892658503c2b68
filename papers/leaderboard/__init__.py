"""The rules that send whole models, tuned on an equal budget, on three clusters."""

import math
from dataclasses import dataclass
from functools import partial

import parasol
from parasol.markup import DASH, Grid
from parasol.papers import Check, Finding, Paper, Sweep
from parasol.settings import to_text
from parasol.tables import with_margin

PAPER = Paper(
    "Leaderboard",
    """
    Simulated seconds until the centre first has 78% test accuracy on Fashion-MNIST, with one hidden
    layer of 32 units, 8 workers, batches of 32, and SGD at a constant rate. A step takes 10 ms.

    On each cluster, each rule gets twelve trials with one seed: six rates, times two windows or two
    values of a setting of its own, or else twelve rates. The trial that is first to the target on a
    validation split wins, and is run again on three other seeds. All other settings are the rule's
    defaults. The centre is evaluated 40 times within the budget, which is the times' resolution.

    This is a small, short task, and three seeds give wide intervals: rules whose intervals overlap
    are not told apart. Only some rules have momentum, and the windows are 2 and 16, so a rule whose
    best window is another is shown below its best. The thesis' rules were designed for Adam. It is
    no paper's experiment, so the column called paper holds what the literature leads one to expect.
    """,
)

TARGET = 0.78
CLUSTERS = {
    "uniform": "Equal workers on a perfect network, for up to 3 s",
    "stragglers": "Workers that are ten times slower in a tenth of all seconds, for up to 4 s",
    "slow-link": "A link of 100 Mbit/s with a latency of 20 ms, for up to 16 s",
}
# The rule that is expected to be faster than sync there.
CHALLENGERS = {"uniform": "diloco", "stragglers": "ringmaster", "slow-link": "averaging"}


@dataclass(frozen=True)
class Entry:
    rule: str
    times: list[float]
    tuned: str
    remark: str

    @property
    def standing(self) -> tuple[int, float]:
        """Fewer misses come first."""
        reached = [time for time in self.times if math.isfinite(time)]
        return len(self.times) - len(reached), sum(reached)

    @property
    def time(self) -> str:
        misses, seeds = self.standing[0], len(self.times)
        if misses:
            return f"reached {seeds - misses}/{seeds}"
        return with_margin(parasol.interval(self.times))


def _entries(runs: parasol.Runs) -> list[Entry]:
    entries = []
    for group in runs.groups:
        trials = runs.trials.where(rule=group.rule)
        tried = {name: {trial.settings.get(name) for trial in trials} for name in runs.tuned}
        tuned = ", ".join(
            f"{name.removeprefix('rule.')} {to_text(group.settings.get(name))}"
            for name, values in tried.items()
            if len(values) > 1
        )
        rates = sorted(float(to_text(rate)) for rate in tried["lr"])
        edge = {rates[0]: "lowest rate tried", rates[-1]: "highest rate tried"}
        remark = group.shortfall or edge.get(float(to_text(group.settings.get("lr", "nan"))), "")
        times = [parasol.time_to_target(run, TARGET) for run in group.runs]
        entries.append(Entry(group.rule, times, tuned, remark))
    return sorted(entries, key=lambda entry: (entry.standing, entry.rule))


def ranking(cluster: str, runs: parasol.Runs) -> Finding:
    entries = _entries(runs)
    rows = [
        [
            DASH if entry.standing[0] else str(place),
            entry.rule,
            entry.tuned,
            entry.remark,
            entry.time,
        ]
        for place, entry in enumerate(entries, 1)
    ]
    by_rule = {entry.rule: entry for entry in entries}
    challenger, sync = by_rule[CHALLENGERS[cluster]], by_rule["sync"]
    check = Check(
        f"{challenger.rule} is ahead of sync",
        "yes",
        f"{challenger.time} against {sync.time}",
        challenger.standing < sync.standing,
    )
    headers = ["place", "rule", "tuned to", "remark", f"time to {TARGET:.0%} (s)"]
    return Finding(
        [check],
        table=Grid(headers, rows, text_columns=4),
        remark="Means over three seeds, with 95% confidence intervals. The check compares means.",
    )


for name, description in CLUSTERS.items():
    claim = f"{description}: {CHALLENGERS[name]} is ahead of sync."
    PAPER.item(name, claim, Sweep("rules").only(cluster=name))(partial(ranking, name))
