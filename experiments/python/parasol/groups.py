"""Runs that differ only in their seed, and the settings that tell such groups apart."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from parasol.runfile import Run
from parasol.settings import Settings, Value, to_text

HASHES = ("data_hash", "model_hash", "rule_hash", "cluster_hash", "init_hash")
FIRST = ("rule", "problem", "model", "data", "cluster", "workers", "window", "optimizer", "lr")
# These follow from another setting, unless the user says otherwise.
FOLLOWS = {
    "start": "problem",
    "rule_hash": "rule",
    "data_hash": "data",
    "init_hash": "init",
    "cluster_hash": "cluster.from",
}
MOSTLY_DERIVED = ("eval-every", "log-every", "schedule.samples", "model_hash")


@dataclass(frozen=True)
class Group:
    """`settings` has no seed, but the hashes of data and code, where a run has started."""

    settings: Settings
    runs: list[Run]

    @property
    def rule(self) -> str:
        return str(self.settings["rule"])

    @property
    def shortfall(self) -> str:
        """Such as "2/5 diverged". Empty if all runs have finished."""
        counts = Counter(
            run.status if run.status in ("finished", "diverged", "failed") else "unfinished"
            for run in self.runs
        )
        states = [state for state in ("diverged", "failed", "unfinished") if counts[state]]
        return ", ".join(f"{counts[state]}/{len(self.runs)} {state}" for state in states)

    def key(self, names: Iterable[str]) -> tuple[Value | None, ...]:
        return tuple(self.settings.get(name) for name in names)

    def label(self, names: Iterable[str]) -> str:
        return ", ".join(
            self.rule if name == "rule" else f"{name}={to_text(self.settings[name])}"
            for name in names
            if name in self.settings
        )


def group_runs(runs: Iterable[Run]) -> list[Group]:
    alike: dict[frozenset[tuple[str, Value]], list[Run]] = defaultdict(list)
    for run in runs:
        alike[frozenset(item for item in run.settings.items() if item[0] != "seed")].append(run)

    groups = []
    for settings, members in alike.items():
        # The same settings on other data or another version of the rule are another experiment.
        by_hashes: dict[tuple[tuple[str, str], ...], list[Run]] = defaultdict(list)
        started = next((run for run in members if run.started), members[0])
        for run in members:
            attrs = (run if run.started else started).attrs
            by_hashes[tuple((h, attrs[h][:8]) for h in HASHES if h in attrs)].append(run)
        groups += [Group(dict(settings) | dict(h), own) for h, own in by_hashes.items()]
    return groups


def _count(groups: Sequence[Group], names: Iterable[str]) -> int:
    names = list(names)
    return len({group.key(names) for group in groups})


def differing(groups: Sequence[Group], axes: Sequence[str] = ()) -> list[str]:
    """The settings in which the groups differ, less those that only follow from another."""
    present = {name for group in groups for name in group.settings}
    ordered = dict.fromkeys(["rule", *axes, *FIRST, *sorted(present - set(HASHES)), *HASHES])
    shown = []
    for name in ordered:
        known = [g for g in groups if name in g.settings] if name in HASHES else groups
        if _count(known, [name]) < 2:
            continue
        head = FOLLOWS.get(name, name.partition(".")[0])
        follows = head != name and _count(known, [head, name]) == _count(known, [head])
        if name in axes or not (follows or name in MOSTLY_DERIVED):
            shown.append(name)
    return shown + needed(groups, shown, MOSTLY_DERIVED)


def needed(groups: Sequence[Group], known: Sequence[str], more: Iterable[str]) -> list[str]:
    """Those of `more` that tell groups apart which the `known` settings do not."""
    names = list(known)
    for name in more:
        if _count(groups, [*names, name]) > _count(groups, names):
            names.append(name)
    return names[len(known) :]
