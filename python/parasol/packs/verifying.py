"""Checks a pack's files, and compares a sample of its runs with their reruns."""

import math
import random
import statistics
import sys
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from parasol.collection import Runs
from parasol.errors import InputError, RunError, first_line
from parasol.groups import Group
from parasol.intervals import t_quantile
from parasol.loading import load
from parasol.markup import one_line
from parasol.measures import final, spent
from parasol.metrics import usual_metric
from parasol.packs.index import SWEEP, Index, checksum
from parasol.packs.reruns import Reruns, is_from, other_inputs
from parasol.runfile import LIVE_GROUPS, PathLike, Run
from parasol.settings import FILE_SETTINGS, OPERATIONAL_SETTINGS

LEAST_SAMPLE = 3
# For the spread between seeds.
LEAST_SEEDS = 5
CONFIDENCE = 0.99
ROUNDING = 1e-6
WHOLE_GROUPS = (*LIVE_GROUPS, "weights", "partition/sizes", "partition/labels")

Verdict = Literal["bits", "statistics", "FAILED"]


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    subject: str
    text: str

    def __str__(self) -> str:
        return one_line(f"{self.verdict:<12}{self.subject}: {self.text}")


@dataclass(frozen=True, repr=False)
class Verification:
    """What `verify()` found. It is true if nothing failed."""

    #: Each has a `verdict`, `bits`, `statistics` or `FAILED`, a `subject` and a `text`.
    findings: Sequence[Finding]
    #: The last line of `parasol verify`.
    conclusion: str

    def __bool__(self) -> bool:
        return all(finding.verdict != "FAILED" for finding in self.findings)

    def __repr__(self) -> str:
        return "\n".join([*map(str, self.findings), self.conclusion])


def _altered_files(folder: Path, index: Index) -> Iterator[Finding]:
    for place, expected in index.checksums.items():
        if not (folder / place).is_file():
            yield Finding("FAILED", place, "it is missing")
        elif checksum(folder / place) != expected:
            yield Finding("FAILED", place, "it has changed since it was packed")


def _mislabelled_runs(folder: Path, index: Index, runs: Runs) -> Iterator[Finding]:
    """Tables take a run's settings from sweep.json, and a rerun from its file."""
    for run in runs:
        if run.started and str(run.path.relative_to(folder)) not in index.checksums:
            yield Finding("FAILED", run.path.name, "it was not packed")
        shared = run.planned.keys() & run.stored.keys()
        names = shared - {*FILE_SETTINGS, *OPERATIONAL_SETTINGS, "devices", "server-device"}
        if wrong := sorted(name for name in names if run.planned[name] != run.stored[name]):
            yield Finding("FAILED", run.path.name, f"sweep.json has another {', '.join(wrong)}")


def _sample(runs: Sequence[Run], size: int | None, seed: int) -> list[Run]:
    """The rules take turns, so that the code of each is tried."""
    shuffled = random.Random(seed).sample(runs, len(runs))
    turns: dict[object, int] = {}
    ranks = {}
    for run in shuffled:
        rule = run.settings["rule"]
        ranks[id(run)] = turns[rule] = turns.get(rule, 0) + 1
    return sorted(shuffled, key=lambda run: ranks[id(run)])[: size or max(LEAST_SAMPLE, len(turns))]


def _other_columns(run: Run, again: Run) -> list[str]:
    """Those that a rerun must repeat, and has not."""
    if run.settings["clock"] == "sim":
        names = [f"{g}/{name}" for g in WHOLE_GROUPS for name in run.columns(g)]
        pairs = {n: (run.column(n), again.column(n)) for n in names if again.has_column(n)}
    else:
        # Of each version, the last evaluation.
        versions = run.column("version")[::-1], again.column("version")[::-1]
        _, *rows = np.intersect1d(*versions, return_indices=True)
        pairs = {
            f"evals/{name}": (run.column(name)[::-1][rows[0]], again.column(name)[::-1][rows[1]])
            for name in run.columns("evals").keys() & again.columns("evals").keys()
        }
        pairs["the last evaluation"] = versions[0][:1], versions[1][:1]
        for name in ("weights/final", "commits/staleness"):
            if run.has_column(name) and again.has_column(name):
                pairs[name] = run.column(name), again.column(name)
    return ["status"] * (run.status != again.status) + [
        name
        for name, (old, new) in pairs.items()
        if not name.endswith("wall_time") and not np.array_equal(old, new, equal_nan=True)
    ]


def _measures(run: Run) -> dict[str, float]:
    metric, times = usual_metric(run), run.column("time")
    if run.settings["clock"] == "real":
        # The rest would measure this machine.
        return {f"final {metric}": final(run)}
    evenly = np.interp(np.linspace(0, times[-1], 100), times, run.column(metric))
    return {
        f"final {metric}": final(run),
        f"mean {metric} over time": float(evenly.mean()),
        "time": spent(run, "time"),
        "bytes": spent(run, "bytes"),
    }


def _by_statistics(group: Group, reruns: Reruns, known: Run | None) -> tuple[bool, str]:
    """Under other rounding a rerun is another sample. Its spread comes from the reruns alone."""
    own = [run for run in group.runs if run.status in ("finished", "diverged")]
    again = [known if known and known.seed == run.seed else reruns.rerun(run) for run in own]
    diverged = [sum(run.status == "diverged" for run in runs) for runs in (own, again)]
    if diverged[0] or diverged[1] == len(own):
        is_opposite = sorted(diverged) == [0, len(own)]
        return not is_opposite, "{} of its seeds had diverged, and {} do here".format(*diverged)
    first_free = max(run.seed for run in own) + 1
    own = [run for run, rerun in zip(own, again, strict=True) if rerun.status == "finished"]
    more = [reruns.rerun(own[0], {"seed": first_free + n}) for n in range(LEAST_SEEDS - len(own))]
    old, new = (
        [*map(_measures, own)],
        [_measures(r) for r in again + more if r.status == "finished"],
    )
    # Each measure has its share of the chance of a false alarm.
    level = 1 - (1 - CONFIDENCE) / len(old[0])
    agree, texts = True, []
    for name in old[0]:
        before, now = (statistics.fmean(m[name] for m in runs[: len(own)]) for runs in (old, new))
        margin = ROUNDING * abs(before)
        if len(new) > 1:
            spread = statistics.stdev(m[name] for m in new) * math.sqrt(2 / len(own))
            margin = max(margin, t_quantile(level, len(new) - 1) * spread)
        agree = agree and abs(now - before) <= margin
        texts.append(f"{name} {before:.5g}, here {now:.5g} ± {margin:.2g}")
    return agree, f"means of {len(own)} seeds: {'; '.join(texts)}"


def _check(run: Run, group: Group, reruns: Reruns, here: Mapping[str, Any]) -> tuple[Verdict, str]:
    is_simulated = run.settings["clock"] == "sim"
    same_machine = is_from(run, here)
    try:
        again = reruns.rerun(run) if is_simulated else reruns.replay(run)
        differences = _other_columns(run, again)
    except RunError as error:
        if is_simulated:
            raise
        again, differences = None, [first_line(error)]
    if again is not None:
        same_machine = same_machine and run.attrs.get("cards") == again.attrs.get("cards")
        if other := other_inputs(run, again, same_python=here["same_python"]):
            return "FAILED", f"the pack's {' and '.join(other)} is not the one that made this run"
    if not differences:
        return "bits", "all results repeat" if is_simulated else "it replays in its logged order"
    may_vary = run.settings.get("deterministic") is False or (
        again is None and "cards" in run.attrs
    )
    if same_machine and not may_vary:
        return (
            "FAILED",
            f"the same build on the same processor differs in {', '.join(differences[:4])}",
        )
    agree, text = _by_statistics(group, reruns, again if is_simulated else None)
    return (
        "statistics" if agree else "FAILED",
        f"another processor or build gives other bits; {text}",
    )


def _findings(runs: Runs, chosen: Sequence[Run], reruns: Reruns, index: Index) -> Iterator[Finding]:
    here = {**reruns.machine(), "same_python": index.python == "{}.{}".format(*sys.version_info)}
    groups = {id(run): group for group in runs.groups for run in group.runs}
    judged: set[int] = set()
    for run in chosen:
        group = groups[id(run)]
        if id(group) in judged:
            continue
        subject = f"{group.label(runs.row_names)}, seed={run.seed}"
        try:
            verdict, text = _check(run, group, reruns, here)
        except Exception as error:  # Also those of the pack's own code.
            python = "" if here["same_python"] else f" (it was packed under Python {index.python})"
            verdict, text = "FAILED", f"it does not run: {first_line(error)}{python}"
        if verdict == "statistics":
            judged.add(id(group))
        yield Finding(verdict, subject, text)


def _conclusion(findings: Sequence[Finding], sampled: str, outside: Iterable[Path] = ()) -> str:
    counts = Counter(finding.verdict for finding in findings)
    if counts["FAILED"]:
        return "The pack does not verify."
    text = f"The files are as they were packed, and the bits agree in {sampled}."
    if counts["statistics"]:
        text = (
            f"The files are as they were packed. Of {sampled}, the bits agree in {counts['bits']}, "
            "and in the others only their groups' statistics."
        )
    read = ", ".join(map(str, sorted(outside)[:3]))
    return one_line(text + f" The code also read files outside the pack: {read}." * bool(read))


def _unpacked(path: Path, scratch: Path) -> Path:
    if path.is_dir():
        return path.resolve()
    try:
        with zipfile.ZipFile(path) as archive:
            archive.extractall(scratch / "pack")
    except (FileNotFoundError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path} is no whole pack ({first_line(error)}): check the path"
        ) from error
    return scratch / "pack"


def verify(
    pack: PathLike,
    *,
    sample: int | None = None,
    seed: int | None = None,
    data: PathLike | None = None,
    on_finding: Callable[[Finding], None] = lambda _: None,
) -> Verification:
    """Redoes some of a pack's runs, and so executes its code. It may be unpacked.

    `sample` runs are drawn with `seed`: by default one of each rule and at least three, by chance.
    `data` is where the data lie, if the pack was made without them.
    """
    if sample is not None and sample < 1:
        raise InputError(f"the sample cannot be {sample}: give 1 or more runs")
    seed = random.SystemRandom().randrange(10**6) if seed is None else seed
    findings: list[Finding] = []

    def note(found: Iterator[Finding]) -> None:
        for finding in found:
            findings.append(finding)
            on_finding(finding)

    with tempfile.TemporaryDirectory(prefix="parasol-") as scratch:
        folder = _unpacked(Path(pack), Path(scratch))
        index = Index.read(folder, Path(pack))
        note(_altered_files(folder, index))
        if findings:
            return Verification(findings, _conclusion(findings, ""))
        runs = load(folder / SWEEP)
        note(_mislabelled_runs(folder, index, runs))
        ended = [run for run in runs if run.started and run.status in ("finished", "diverged")]
        if not ended:
            raise InputError(f"{pack} has no run with a result: there is nothing to verify")
        chosen = _sample(ended, sample, seed)
        reruns = Reruns(folder, index, Path(scratch), Path(data).resolve() if data else None)
        note(_findings(runs, chosen, reruns, index))
    sampled = f"{len(chosen)} of {len(ended)} runs" + f" (seed {seed})" * (len(chosen) < len(ended))
    return Verification(findings, _conclusion(findings, sampled, reruns.outside))
