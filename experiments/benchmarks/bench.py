"""Benchmarks. Each compares things measured in turn on the same cores, and prints their ratio."""

import argparse
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import h5py

import pytorch_loop
import wire
from pytorch_loop import Work

LARGE = (1000, 2000, 1000)


@dataclass(frozen=True)
class Result:
    path: Path
    samples: int
    commits: int
    wall_seconds: float
    clock_seconds: float


@dataclass(frozen=True)
class Bench:
    parasol: Path
    data: Path
    folder: Path
    repeats: int

    def run(self, flags: str, *more: str | Path, name: str = "run") -> Result:
        path = self.folder / f"{name}.h5"
        words = [self.parasol, "run", *flags.split(), *more, "--quiet", "--force", "--out", path]
        done = subprocess.run(words, capture_output=True, text=True)
        if done.returncode != 0:
            raise SystemExit(done.stderr)
        with h5py.File(path) as file:
            times = file["commits/time"]
            return Result(
                path, file.attrs["samples"], len(times), file.attrs["train_seconds"], times[-1]
            )

    def train(self, flags: str, *more: str | Path, name: str = "run") -> Result:
        return self.run(flags, "--data", self.data, "--eval-every", "0", *more, name=name)

    def in_turn(self, *measures: Callable[[], float]) -> list[list[float]]:
        """Each one's readings. Taking turns spreads a noisy spell over all of them."""
        rounds = [[measure() for measure in measures] for _ in range(self.repeats)]
        return [list(readings) for readings in zip(*rounds, strict=True)]


def spread(readings: list[float], digits: int = 0) -> str:
    middle = statistics.median(readings)
    return f"{middle:.{digits}f} ±{(max(readings) - min(readings)) / 2 / middle:.0%}"


def ratio(above: list[float], below: list[float]) -> str:
    """Of readings taken side by side, so that a machine that drifts moves both."""
    return f"{statistics.median(a / b for a, b in zip(above, below, strict=True)):.2f}"


def print_row(label: str, *cells: str) -> None:
    print(f"  {label:<34}" + "".join(f"{cell:>15}" for cell in cells), flush=True)


def throughput(bench: Bench) -> None:
    """Samples per second: AGN, 20 workers, Adam, batch 128, all logging on."""
    examples = len(pytorch_loop.read_training_set(bench.data)[1])

    def parasol(work: Work, clock: str) -> float:
        # Whole epochs under `none` give every worker exactly the loop's steps, and waste none.
        result = bench.train(
            f"--rule agn --workers {work.workers} --window {work.window} --model {work.model} "
            f"--data.partition none --epochs {work.samples / examples} --clock {clock}"
        )
        assert result.samples == work.samples
        return result.samples / result.wall_seconds

    cores = len(os.sched_getaffinity(0))
    print_row("", "PyTorch loop", "real clock", "sim clock", "real / loop", "sim / real")
    for work in (Work(LARGE, 20, rounds=2), Work(LARGE, 1, rounds=25), Work((128,), 1, rounds=250)):
        loop, real, sim = bench.in_turn(
            partial(pytorch_loop.samples_per_second, work, bench.data, cores),
            partial(parasol, work, "real"),
            partial(parasol, work, "sim"),
        )
        cells = (*map(spread, (loop, real, sim)), ratio(real, loop), ratio(sim, real))
        print_row(f"{work.model}, window {work.window}", *cells)


def scale(bench: Bench) -> None:
    """Microseconds per simulated commit on Beale's function, window 1, all logging on."""

    def cost(rule: str, workers: int) -> float:
        problem = "--problem beale --lr 1e-7 --max-commits 300000"
        result = bench.run(f"{problem} --rule {rule} --workers {workers}")
        return 1e6 * result.wall_seconds / result.commits

    print_row("", "10 workers", "10,000 workers", "ratio")
    for rule in ("downpour", "sync"):
        few, many = bench.in_turn(partial(cost, rule, 10), partial(cost, rule, 10_000))
        print_row(rule, spread(few, 1), spread(many, 1), ratio(many, few))


def prediction(bench: Bench) -> None:
    """Run time in seconds, predicted from a real AGN run with one worker at a quarter speed."""
    work = "--workers 4 --window 5 --model mlp:500,500 --epochs 1"
    real = "--clock real --cluster.speeds 1,1,1,0.25"

    def measured(rule: str) -> float:
        return bench.train(f"{work} {real} --rule {rule}").clock_seconds

    def predicted(rule: str) -> float:
        source = bench.train(f"{work} {real} --rule agn ", name="source").path
        return bench.train(f"{work} --rule {rule}", "--cluster.from", source).clock_seconds

    print_row("", "predicted", "measured", "ratio")
    for rule in ("easgd", "averaging", "aeasgd"):
        guess, truth = bench.in_turn(partial(predicted, rule), partial(measured, rule))
        print_row(rule, spread(guess, 2), spread(truth, 2), ratio(guess, truth))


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
        lambda: 1000 * afresh(200) * len(os.sched_getaffinity(0)) / 200,
    )
    print_row("ms of one core for a tiny run", spread(alone), spread(swept), ratio(swept, alone))


def exchange(bench: Bench) -> None:
    """Milliseconds for 19 MB to another process and 19 MB back, on loopback."""
    size = 19_000_000
    certs = bench.folder / "certs"
    subprocess.run([bench.parasol, "certs", certs], check=True, capture_output=True)

    def parasol(*more: str | Path) -> float:
        flags = f"{wire.model_of(size)} --workers 1 --local-nodes 1 --steps {wire.EXCHANGES}"
        return 1000 * wire.exchange_seconds(bench.run(flags, *more).path)

    plain, ours, secured = bench.in_turn(
        lambda: 1000 * wire.plain_exchange_seconds(size),
        parasol,
        partial(parasol, "--certs", certs),
    )
    print_row("", "plain TCP", "Parasol", "ratio")
    for label, readings in (("without TLS", ours), ("with TLS", secured)):
        print_row(label, spread(plain, 1), spread(readings, 1), ratio(readings, plain))


def server_memory(bench: Bench) -> None:
    """The head's peak, in sizes of a 400 MB model, with 4 workers on 2 nodes. Needs 16 GB."""
    size = 400_000_000
    print_row("", "resident", "anonymous")
    for more in ("--rule downpour", "--rule adag", "--rule sync", "--rule adag --keep-checkpoint"):
        flags = f"{wire.model_of(size)} --workers 4 --steps 6 {more}"
        peaks = wire.peak_bytes_of_head(bench.parasol, flags, bench.folder / "large.h5", nodes=2)
        print_row(more, *(f"{peak / size:.1f}" for peak in peaks))


BENCHMARKS: dict[str, Callable[[Bench], None]] = {
    "throughput": throughput,
    "scale": scale,
    "prediction": prediction,
    "sweeps": sweeps,
    "exchange": exchange,
    "server-memory": server_memory,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--parasol", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--only", choices=BENCHMARKS, action="append", help="default: all")
    parser.add_argument("--repeats", type=int, default=3, help="readings of each (default 3)")
    parser.add_argument(
        "--data",
        type=Path,
        default=Path("/usr/share/datasets/fashion-mnist"),
        help="a folder of IDX files (default: Debian's Fashion-MNIST)",
    )
    arguments = parser.parse_args()
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    if not arguments.data.is_dir():
        parser.error(f"there is no folder {arguments.data}: give --data")
    print(f"Medians of {arguments.repeats} readings, ± half their range. Ratios are paired.")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.parasol, arguments.data, Path(folder), arguments.repeats)
        for name in arguments.only or BENCHMARKS:
            print(f"\n{name}: {BENCHMARKS[name].__doc__}")
            BENCHMARKS[name](bench)


if __name__ == "__main__":
    main()
