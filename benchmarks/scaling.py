"""What ten times the workers, the epochs or the model cost in time and memory."""

from dataclasses import replace
from functools import partial

from harness import Bench
from readings import paired, print_row, spread, verdict
from workloads import LARGE, SMALL, Work

MOST = 12
# Peaks of the same run differ by a few percent.
FLAT = 1.05
# 479,570 weights, against 4,798,010.
TENTH_OF_LARGE = "mlp:250,560,250"


def scaling(bench: Bench) -> None:
    """Ten times as much, under AGN with Adam. Ten times the workers take ten times the steps."""
    few = bench.sized(Work(SMALL, window=1, rounds=25))
    short = bench.sized(Work(SMALL, window=1, rounds=47))
    small = bench.sized(Work(TENTH_OF_LARGE, window=2, rounds=3))
    cases = (
        ("workers", few, replace(few, workers=10 * few.workers), MOST),
        ("epochs", short, replace(short, rounds=10 * short.rounds), FLAT),
        ("model size", small, replace(small, model=LARGE), MOST),
    )
    print_row("", "once", "ten times", "ratio", "at most")
    for what, base, tenfold, most_memory in cases:
        for clock in ("real", "sim"):
            pair = bench.in_turn(
                *(partial(bench.with_parasol, work, f"--clock {clock}") for work in (base, tenfold))
            )
            seconds = [[result.wall_seconds for result in each] for each in pair]
            peaks = [[result.peak_bytes / 1e6 for result in each] for each in pair]
            print_growth(f"{what}, {clock} clock: seconds", seconds, MOST, digits=2)
            print_growth(f"{what}, {clock} clock: peak MB", peaks, most_memory, digits=0)


def print_growth(label: str, pair: list[list[float]], most: float, digits: int) -> None:
    growth = paired(pair[1], pair[0])
    readings = (spread(each, digits) for each in pair)
    print_row(label, *readings, f"{growth:.2f}", f"{most:g}", verdict(growth <= most))
