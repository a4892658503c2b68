"""Benchmarks. Each compares things measured in turn on the same cores, and prints their ratio."""

import argparse
import math
import tempfile
from collections.abc import Callable
from pathlib import Path

import machine
from competitors import diloco, fedavg
from harness import Bench
from kernels import kernels
from logging_cost import logging_cost
from nodes import exchange, server_memory
from overlap import overlap
from population import population
from precision import precision
from processes import CommandError
from python_rules import python_rules
from scaling import scaling
from simulator import many_workers, prediction, scale
from sweeps import sweeps
from tasks import tasks
from throughput import ROWS, throughput
from tuning import tuning

BENCHMARKS: dict[str, Callable[[Bench], None]] = {
    "throughput": throughput,
    "tasks": tasks,
    "fedavg": fedavg,
    "diloco": diloco,
    "tuning": tuning,
    "python-rules": python_rules,
    "scaling": scaling,
    "population": population,
    "logging": logging_cost,
    "precision": precision,
    "kernels": kernels,
    "scale": scale,
    "many-workers": many_workers,
    "prediction": prediction,
    "sweeps": sweeps,
    "exchange": exchange,
    "overlap": overlap,
    "server-memory": server_memory,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--parasol", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument(
        "--only", choices=BENCHMARKS, action="extend", nargs="+", help="default: all"
    )
    parser.add_argument(
        "--row", choices=ROWS, action="extend", nargs="+", help="only these rows of throughput"
    )
    parser.add_argument("--repeats", type=int, default=3, help="readings of each (default 3)")
    size = parser.add_mutually_exclusive_group()
    size.add_argument(
        "--length",
        type=float,
        default=1,
        help="a factor on throughput, tasks, python-rules, scaling, population, logging and "
        "precision "
        "(default 1)",
    )
    size.add_argument(
        "--quick", action="store_true", help="shrinks those and kernels, to see only that they run"
    )
    parser.add_argument(
        "--data",
        type=Path,
        default=Path("/usr/share/datasets/fashion-mnist"),
        help="a folder of IDX files with 28 by 28 pixels (default: Debian's Fashion-MNIST)",
    )
    arguments = parser.parse_args()
    arguments.only = arguments.only or (["throughput"] if arguments.row else list(BENCHMARKS))
    if arguments.row and "throughput" not in arguments.only:
        parser.error("--row chooses rows of throughput: add that to --only")
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    if not 0 < arguments.length < math.inf:
        parser.error("--length must be a number above 0")
    if not arguments.data.is_dir():
        parser.error(f"there is no folder {arguments.data}: give --data")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    print(machine.description())
    print(f"Medians of {arguments.repeats} readings, ± half their range. Ratios are paired.")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(
            arguments.parasol,
            arguments.data,
            Path(folder),
            arguments.repeats,
            arguments.length,
            arguments.quick,
        )
        for name in arguments.only:
            print(f"\n{name}: {BENCHMARKS[name].__doc__}")
            if name == "throughput" and arguments.row:
                throughput(bench, arguments.row)
            else:
                BENCHMARKS[name](bench)


if __name__ == "__main__":
    try:
        main()
    except CommandError as error:
        raise SystemExit(str(error)) from None
