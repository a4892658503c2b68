"""What a sweep costs beyond its runs."""

import shutil
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import machine
from harness import Bench
from readings import print_row, ratio, spread


def sweeps(bench: Bench) -> None:
    """Seconds for sweeps of tiny runs: 2 rules, 5 rates and many seeds, on Beale's function."""
    tiny = ["--problem", "beale", "--steps", "20", "--quiet"]

    def seconds(*words: str | Path) -> float:
        started = time.perf_counter()
        subprocess.run([bench.parasol, *words], check=True, capture_output=True)
        return time.perf_counter() - started

    def folder(runs: int) -> Path:
        return bench.folder / f"sweep{runs}"

    def sweep(runs: int) -> float:
        grid = f"--rule agn,adag --lr 1e-4,3e-4,1e-3,3e-3,1e-2 --seed 1..{runs // 10}"
        return seconds("sweep", *tiny, *grid.split(), "--out", folder(runs))

    def afresh(runs: int) -> float:
        shutil.rmtree(folder(runs), ignore_errors=True)
        return sweep(runs)

    measures: dict[str, Callable[[int], float]] = {
        "the sweep": afresh,
        "a repeat with nothing to do": sweep,
        "status": lambda runs: seconds("status", folder(runs)),
        "table": lambda runs: seconds("table", folder(runs)),
    }
    print_row("", "200 runs", "2,000 runs", "ratio")
    for label, measure in measures.items():
        few, many = bench.in_turn(partial(measure, 200), partial(measure, 2000))
        print_row(label, spread(few, 2), spread(many, 2), ratio(many, few))

    print_row("", "parasol run", "in a sweep", "ratio")
    alone, swept = bench.in_turn(
        lambda: 1000 * seconds("run", *tiny, "--force", "--out", bench.folder / "tiny.h5"),
        lambda: 1000 * afresh(200) * len(machine.cores()) / 200,
    )
    print_row("ms of one core for a tiny run", spread(alone), spread(swept), ratio(swept, alone))
