"""Parasol beside what a researcher would write in PyTorch, and beside the floor."""

import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

from harness import HERE, Bench, Result
from readings import paired, print_row, ratio, spread, verdict
from workloads import BEALE, LARGE, SMALL, TWO_PROCESSES, Work

#: By the name that follows `baseline_` in their files.
BASELINES = {
    "loop": "PyTorch loop",
    "shared_memory": "PyTorch, a process per core",
    "rpc": "PyTorch RPC server",
    "ddp": "PyTorch DDP on Gloo",
    "event_loop": "NumPy event loop",
    "floor": "floor",
}
PYTHON_AGN = f"{HERE / 'python_agn.py'}:Agn"
SIMULATED = {"sim clock": "--clock sim"}
BOTH_CLOCKS = {"real clock": "--clock real"} | SIMULATED
ACROSS_PROCESSES = {"2 processes": TWO_PROCESSES}


@dataclass(frozen=True)
class Row:
    work: Work
    #: The targets, as factors on the best baseline's rate and on the floor.
    of_baseline: float
    of_floor: float | None = None
    baselines: tuple[str, ...] = ("loop", "shared_memory")
    #: Parasol's flags, by label.
    ways: dict[str, str] = field(default_factory=BOTH_CLOCKS.copy)


ROWS = {
    "large20": Row(Work(LARGE, window=20, rounds=2), 1.1, of_floor=0.9),
    "large1": Row(Work(LARGE, window=1, rounds=25), 1.5, of_floor=0.85),
    # A floor without a target is only shown.
    "small": Row(Work(SMALL, window=1, rounds=150), 2.5, of_floor=0),
    "cnn": Row(Work("cnn", window=10, rounds=2), 1.1),
    "transformer": Row(Work("transformer", window=10, rounds=1), 1.1),
    "rpc": Row(
        Work(LARGE, window=1, rounds=15, cores=2), 2, baselines=("rpc",), ways=ACROSS_PROCESSES
    ),
    "allreduce": Row(
        Work(LARGE, window=1, rounds=80, workers=2, rule="allreduce", cores=2),
        1.3,
        baselines=("ddp",),
        ways=ACROSS_PROCESSES,
    ),
    "beale": Row(
        Work(BEALE, window=1, rounds=2000, workers=100, batch_size=1, cores=1),
        3,
        baselines=("event_loop",),
        ways=SIMULATED,
    ),
    "beale-python": Row(
        Work(BEALE, 1, rounds=1000, workers=100, batch_size=1, rule=PYTHON_AGN, cores=1),
        1,
        baselines=("event_loop",),
        ways=SIMULATED,
    ),
}


@dataclass(frozen=True)
class Comparison:
    label: str
    against: str
    factor: float
    target: float


def compare(name: str, row: Row, bench: Bench) -> list[Comparison]:
    """Measures one row, and prints its readings."""
    work = bench.sized(row.work)
    others = [*row.baselines, *([] if row.of_floor is None else ["floor"])]
    measures: dict[str, Callable[[], Result]] = {
        **{way: partial(bench.with_parasol, work, flags) for way, flags in row.ways.items()},
        **{baseline: partial(bench.with_baseline, work, baseline) for baseline in others},
    }
    print(
        f"\n  {name}: {work.model}, {work.rule}, {work.workers} workers, window {work.window}, "
        f"{work.samples:,} samples"
    )
    results = dict(zip(measures, bench.in_turn(*measures.values()), strict=True))
    rates = {who: [result.rate for result in each] for who, each in results.items()}
    best = max(row.baselines, key=lambda baseline: statistics.median(rates[baseline]))

    print_row("", "samples/s", "peak MB", "/ baseline", *(["/ floor"] * ("floor" in rates)))
    for who, each in results.items():
        peak = spread([result.peak_bytes / 1e6 for result in each])
        ratios = (ratio(rates[who], rates[other]) for other in (best, "floor") if other in rates)
        print_row(BASELINES.get(who, f"Parasol, {who}"), spread(rates[who]), peak, *ratios)

    targets = {best: row.of_baseline}
    if row.of_floor:
        targets["floor"] = row.of_floor
    return [
        Comparison(f"{name}, {way}", other, paired(rates[way], rates[other]), target)
        for way in row.ways
        for other, target in targets.items()
    ]


def throughput(bench: Bench, rows: Iterable[str] = ROWS) -> None:
    """Samples per second from the first step to the last commit: float32, Adam, all logging on."""
    comparisons = [each for name in rows for each in compare(name, ROWS[name], bench)]
    print()
    print_row("targets", "against", "ratio", "at least")
    for each in comparisons:
        figures = (f"{each.factor:.2f}", f"{each.target:.2f}", verdict(each.factor >= each.target))
        print_row(each.label, each.against.replace("_", " "), *figures)
