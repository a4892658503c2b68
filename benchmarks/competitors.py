"""Parasol beside other frameworks. Each first shows that it computes the same weights."""

import json
import os
import sys
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from harness import BASELINE_ENVIRONMENT, HERE, Bench, Result
from processes import CommandError, run_for_peak_bytes
from readings import print_row, ratio, spread
from workloads import CLIENT_LR, LARGE, TWO_PROCESSES, Work

FEDAVG = Work(
    "mlp:200,200", window=6, rounds=20, workers=100, batch_size=10, rule="fedavg", clients=1000
)
DILOCO = Work(LARGE, window=20, rounds=6, workers=2, rule="diloco", cores=2)
TOLERANCE = 1e-4
#: They listen on all addresses, so each gets a network of its own, with only loopback.
ISOLATED = (
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "sh",
)
ENVIRONMENT = BASELINE_ENVIRONMENT | {
    "FLWR_TELEMETRY_ENABLED": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "PYTHONPATH": str(HERE),
}


def _theirs(bench: Bench, name: str, work: Work, arrays: Path) -> Result:
    python, path = (
        os.environ.get("PARASOL_COMPETITORS", sys.executable),
        bench.folder / f"{name}.h5",
    )
    path.unlink(missing_ok=True)
    words = [
        *ISOLATED,
        python,
        HERE / "baseline_main.py",
        name,
        json.dumps(asdict(work)),
        path,
        arrays,
    ]
    return Result.read(path, run_for_peak_bytes([*map(str, words)], work.cores, ENVIRONMENT))


def _fedavg(bench: Bench, work: Work, *source: str | Path) -> Result:
    flags = f"--rule fedavg --clients {work.clients} --workers {work.workers} --local-epochs 1"
    flags += f" --batch-size {work.batch_size} --optimizer sgd --lr {CLIENT_LR}"
    flags += f" --max-rounds {work.rounds} --eval-every 0 --data.eval-subset 8"
    return bench.run(flags, *source)


def _built_in(bench: Bench, work: Work, arrays: Path) -> Result:
    return _fedavg(
        bench, work, "--model", work.model, "--data.partition=contiguous", "--data", arrays
    )


def _after_first_round(measure: Callable[[], Result]) -> Result:
    """The span that is timed of the others."""
    whole = measure()
    with h5py.File(whole.path) as file:
        in_first = file["commits/round"][:] == 0
        samples = int(file["commits/samples"][:][in_first].sum())
        seconds = float(file["commits/wall_time"][:][in_first].max())
    return replace(
        whole, samples=whole.samples - samples, wall_seconds=whole.wall_seconds - seconds
    )


def _repeated(bench: Bench, examples: int, times: int) -> Path:
    """Examples that stand several times in a row, for which no shuffle makes a difference."""
    path = bench.folder / "repeated.npz"
    x = np.random.default_rng(0).integers(0, 256, (examples, 1, 28, 28), np.uint8).repeat(times, 0)
    y = np.arange(examples).repeat(times)
    np.savez(path, x_train=x, y_train=y, x_test=x, y_test=y)
    return path


def _check(bench: Bench, name: str, work: Work, ours: Result, arrays: Path) -> None:
    theirs = _theirs(bench, name, replace(work, start=str(ours.path)), arrays)
    with h5py.File(ours.path) as own, h5py.File(theirs.path) as other:
        start, final = own["weights/initial"][:], own["weights/final"][:]
        error = np.linalg.norm(other["weights/final"][:] - final) / np.linalg.norm(final - start)
    print_row(f"{name} differs from Parasol by", f"{error:.1e}")
    if not error < TOLERANCE:
        raise CommandError(1, f"{name} does other work than Parasol")


def _compare(bench: Bench, ours: dict[str, Callable[[], Result]], theirs: dict[str, Work]) -> None:
    others = {
        name: partial(_theirs, bench, name, work, bench.arrays) for name, work in theirs.items()
    }
    measures: dict[str, Callable[[], Result]] = {**ours, **others}
    readings = zip(measures, bench.in_turn(*measures.values()), strict=True)
    rates = {who: [result.rate for result in results] for who, results in readings}
    print_row("", "samples/s", *(f"/ {name}" for name in theirs))
    for who, own in rates.items():
        print_row(who, spread(own), *(ratio(own, rates[name]) for name in theirs))


def fedavg(bench: Bench) -> None:
    """FedAvg on McMahan's MLP, with 100 of 1,000 clients a round, beside pfl and Flower."""
    small = replace(FEDAVG, model="mlp:8", rounds=3, workers=4, clients=4)
    arrays = _repeated(bench, small.clients, small.window * small.batch_size)
    for name in ("pfl", "flower"):
        _check(bench, name, small, _built_in(bench, small, arrays), arrays)
    tasks = f"--task={HERE / 'own_tasks.py'}"
    ours: dict[str, Callable[[], Result]] = {
        "Parasol, built in": partial(_built_in, bench, FEDAVG, bench.arrays),
        "Parasol, compiled Task": partial(_fedavg, bench, FEDAVG, f"{tasks}:compiled_federated"),
        "Parasol, eager Task": partial(
            _fedavg, bench, replace(FEDAVG, rounds=5), f"{tasks}:federated"
        ),
    }
    ours = {who: partial(_after_first_round, measure) for who, measure in ours.items()}
    _compare(bench, ours, {"pfl": FEDAVG, "flower": replace(FEDAVG, rounds=4)})


def diloco(bench: Bench) -> None:
    """DiLoCo on the large MLP, in two processes with a window of 20, beside torchft."""
    small = replace(DILOCO, model="mlp:8", window=3, rounds=3, batch_size=8)
    arrays = _repeated(bench, small.batch_size, 1)
    flags = f"--rule diloco --workers 2 --window {small.window} --batch-size {small.batch_size}"
    flags += f" --max-rounds {small.rounds} --model {small.model} --data.partition none --data"
    _check(bench, "torchft", small, bench.run(flags, arrays), arrays)
    _compare(
        bench, {"Parasol": partial(bench.with_parasol, DILOCO, TWO_PROCESSES)}, {"torchft": DILOCO}
    )
