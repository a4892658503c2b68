"""Runs that differ only in their seed, and the settings that tell such groups apart."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePath

import numpy as np

from parasol.runfile import ENDED, Run
from parasol.settings import FILE_HASHES, FILE_SETTINGS, Settings, Value, is_hash, to_text

FIRST = (
    "rule",
    "problem",
    "task",
    "model",
    "data",
    "cluster",
    "clients",
    "workers",
    "window",
    "local-epochs",
    "optimizer",
    "lr",
)
MOSTLY_DERIVED = ("eval-every", "log-every", "schedule.samples", "model_hash")
# Only some rules have these, each with a default of its own.
BY_RULE = ("optimizer.reset", "last-round")
# Under the real clock, these attributes decide the timing.
MACHINE = ("hardware", "cards", "node_threads")
TIMING = (
    *("flops", "from", "speeds", "speed-exponent", "straggler-chance", "latency"),
    *("bandwidth", "upload", "download", "delays", "bandwidths", "bandwidth-factor", "server-time"),
)
CONDITIONS = (
    *("problem", "noise", "heterogeneity", "task", "model", "data", "data_hash", "clients"),
    *("client", "cluster", "faulty", "attack"),
)
HASH_LETTERS = 8
# A run file leaves these out where they have no effect.
WHEN_ABSENT = {"aggregator": "mean", "attack": "none", "compression": "none", "faulty": "0"}


@dataclass(frozen=True)
class Group:
    """`settings` has what decides the result, but for the seed: also hashes of data and code.
    It has the runs' `name` too."""

    settings: Settings
    runs: list[Run]
    #: Of the paths in the settings, as much as tells them from those of the other groups.
    short_paths: Mapping[Value, str] = field(default_factory=dict)

    @property
    def rule(self) -> str:
        return str(self.settings["rule"])

    @property
    def cluster(self) -> str:
        """Its preset, and what decides how long steps and messages take."""
        clock = "real clock" if self.settings.get("clock") == "real" else "simulated"
        own = {name: self.settings.get(f"cluster.{name}") for name in TIMING}
        facts = [
            f"own {name}"
            if isinstance(value, tuple)
            else f"{name} {value:{'' if isinstance(value, str) else 'g'}}"
            for name, value in own.items()
            if value
        ]
        if step := self.settings.get("cluster.step-time"):
            facts.insert(0, f"{1000 * float(to_text(step)):g} ms a step")
        return f"{self.settings.get('cluster', 'uniform')} ({', '.join([clock, *facts])})"

    @property
    def conditions(self) -> frozenset[tuple[str, Value]]:
        """What makes a result easier or harder to get. Only groups that share it are ranked."""
        return frozenset(
            (name, value)
            for name, value in self.settings.items()
            if name.partition(".")[0] in CONDITIONS
        )

    @property
    def started(self) -> bool:
        return any(run.started for run in self.runs)

    @property
    def shortfall(self) -> str:
        """Such as "2/5 diverged". Empty if all runs have finished."""
        counts = Counter(run.status if run.status in ENDED else "unfinished" for run in self.runs)
        states = [s for s in ("diverged", "failed", "pruned", "unfinished") if counts[s]]
        return ", ".join(f"{counts[state]}/{len(self.runs)} {state}" for state in states)

    @cached_property
    def shares_start(self) -> bool:
        """Whether it has an interval, over seeds of a model that all begin at the same weights."""
        first, *others = self.runs
        if not others or self.shortfall or first.analytic or not first.model_bytes:
            return False
        start = first.column("weights/initial")
        return all(np.array_equal(start, run.column("weights/initial")) for run in others)

    def key(self, names: Iterable[str]) -> tuple[Value | None, ...]:
        return tuple(self.settings.get(name) for name in names)

    def text(self, name: str) -> str:
        """A setting's value, for a reader. Empty if it does not apply to this group."""
        value = self.settings.get(name, WHEN_ABSENT.get(name, ""))
        return self.short_paths.get(value, to_text(value))

    def label(self, names: Iterable[str]) -> str:
        return ", ".join(
            text if name in ("rule", "name") else f"{name}={text}"
            for name in names
            if (text := self.text(name))
        )


Key = frozenset[tuple[str, Value]]


def _seedless(settings: Settings) -> Key:
    return frozenset(item for item in settings.items() if item[0] not in ("seed", "name"))


def _with_machine(run: Run) -> Key:
    real = run.settings.get("clock") == "real"
    machine = {name: str(run.attrs[name]) for name in MACHINE if real and name in run.attrs}
    return _seedless(run.deciding | machine)


def _keys(runs: Sequence[Run]) -> list[Key]:
    """A run whose file does not say all yet goes with its like, whose mean must wait for it."""
    ended = {_seedless(r.deciding): _with_machine(r) for r in runs if r.status == "finished"}

    def of_started(run: Run) -> Key:
        own = _with_machine(run)
        return own if run.status == "finished" else ended.get(_seedless(run.deciding), own)

    planned = {_seedless(run.planned): of_started(run) for run in runs if run.started}
    return [
        of_started(run) if run.started else planned.get(plan := _seedless(run.planned), plan)
        for run in runs
    ]


def _without_drawn_horizons(keys: Sequence[Key], runs: Sequence[Run]) -> list[Key]:
    """Under a budget of commits, rounds or steps, a schedule's end follows from the parts, which
    each seed may draw anew. It tells runs apart only if one seed has several."""

    def bare(key: Key) -> Key:
        settings = dict(key)
        is_drawn = settings.get("data.partition") in ("dirichlet", "shards", "classes")
        if not is_drawn or not {"max-commits", "max-rounds", "steps"} & settings.keys():
            return key
        return frozenset(item for item in key if item[0] != "schedule.samples")

    by_seed: dict[tuple[Key, Value | None], set[Key]] = defaultdict(set)
    for key, run in zip(keys, runs, strict=True):
        by_seed[bare(key), run.settings.get("seed")].add(key)
    chosen = {key for (key, _), found in by_seed.items() if len(found) > 1}
    return [key if bare(key) in chosen else bare(key) for key in keys]


def _shortened(paths: set[str]) -> dict[Value, str]:
    """The shortest ending of each that no other has."""

    def ending(path: str, parts: int) -> str:
        return ",".join(str(PurePath(*PurePath(one).parts[-parts:])) for one in path.split(","))

    short: dict[Value, str] = {}
    for parts in range(max((path.count("/") for path in paths), default=0) + 1, 0, -1):
        counts = Counter(ending(path, parts) for path in paths)
        short |= {path: ending(path, parts) for path in paths if counts[ending(path, parts)] == 1}
    return short


def group_runs(runs: Sequence[Run]) -> list[Group]:
    alike: dict[Key, list[Run]] = defaultdict(list)
    for key, run in zip(_without_drawn_horizons(_keys(runs), runs), runs, strict=True):
        alike[key].append(run)
    # A file counts by its contents, and is called by the first path under which it was used.
    paths: dict[tuple[str, Value], Value] = {}
    found = []
    for key, members in alike.items():
        settings, stored = dict(key), members[0].settings
        for name, hashed in FILE_HASHES.items():
            if hashed in settings and name in stored and name not in settings:
                settings[name] = paths.setdefault((name, settings[hashed]), stored[name])
        short = {n: str(value)[:HASH_LETTERS] for n, value in settings.items() if is_hash(n)}
        if names := [run.settings["name"] for run in members if run.settings.get("name")]:
            settings["name"] = names[0]
        found.append((settings | short, members))
    files = {str(settings.get(name)) for settings, _ in found for name in FILE_SETTINGS}
    short_paths = _shortened({file for file in files if file.startswith("/")})
    return [Group(settings, members, short_paths) for settings, members in found]


def _count(groups: Sequence[Group], names: Iterable[str]) -> int:
    names = list(names)
    return len({group.key(names) for group in groups})


def _heads(name: str) -> list[str]:
    """The settings that this one follows from, unless the user says otherwise."""
    if name in BY_RULE:
        return ["rule"]
    if not is_hash(name):
        head = "problem" if name == "start" else name.partition(".")[0].removesuffix("-file")
        return [head] if head != name else []
    part = name.partition("_")[0]
    heads = {
        "cluster": ["cluster.from"],
        "model": ["model", "problem", "task"],
        "data": ["data", "task"],
        "simulator": ["clock"],
    }
    return heads.get(part, [part])


def differing(groups: Sequence[Group], axes: Sequence[str] = ()) -> list[str]:
    """The settings in which the groups differ, less those that only follow from another."""
    started = [group for group in groups if group.started] or groups
    present = sorted(
        {n for g in started for n in g.settings} - {"name"}, key=lambda n: (is_hash(n), n)
    )
    shown = []
    for name in dict.fromkeys(["rule", *axes, *FIRST, *present]):
        # Before its first run, a group knows only what was planned.
        known = [g for g in groups if name in g.settings or (g.started and not is_hash(name))]
        known = list(groups) if name in axes else known
        if _count(known, [name]) < 2:
            continue
        heads = _heads(name)
        follows = bool(heads) and _count(known, [*heads, name]) == _count(known, heads)
        if name in axes or not (follows or name in MOSTLY_DERIVED):
            shown.append(name)
    # No two rows may look alike.
    return shown + needed(started, shown, [*MOSTLY_DERIVED, *filter(is_hash, present), *present])


def needed(groups: Sequence[Group], known: Sequence[str], more: Iterable[str]) -> list[str]:
    """Those of `more` that tell groups apart which the `known` settings do not."""
    names = list(known)
    count = _count(groups, names)
    for name in more:
        if count < len(groups) and (finer := _count(groups, [*names, name])) > count:
            names.append(name)
            count = finer
    return names[len(known) :]
