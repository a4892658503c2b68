"""A parasol.Task beside one independent PyTorch loop on each core."""

import contextlib
import os
import statistics
import subprocess
import sys
from dataclasses import dataclass
from functools import partial

from harness import BASELINE_ENVIRONMENT, HERE, Bench
from readings import paired, print_row, ratio, spread, verdict

WINDOW = 10


@dataclass(frozen=True)
class Row:
    batch: int
    #: Of each core.
    steps: int
    #: For the compiled task, as a factor on the faster kind of loop.
    target: float


ROWS = {"mlp": Row(32, 4000, 2.5), "cnn": Row(10, 1000, 1.3), "gpt": Row(12, 80, 1.2)}


def _loops(kind: str, name: str, batch: int, steps: int, cores: int) -> float:
    words = [sys.executable, str(HERE / "task_loop.py"), kind, name, str(batch), str(steps)]
    start = partial(subprocess.Popen, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    with contextlib.ExitStack() as stack:
        variables = os.environ | BASELINE_ENVIRONMENT
        loops = [stack.enter_context(start(words, env=variables)) for _ in range(cores)]
        pipes = [(loop.stdin, loop.stdout) for loop in loops if loop.stdin and loop.stdout]
        for _, output in pipes:
            output.readline()
        for begin, _ in pipes:
            print(file=begin, flush=True)
        return sum(float(output.read()) for _, output in pipes)


def _task(bench: Bench, name: str, batch: int, steps: int, cores: int) -> float:
    flags = f"--rule agn --workers {2 * cores} --window {WINDOW} --batch-size {batch} --clock real"
    flags += f" --data.partition none --retire --max-samples {steps * batch * cores}"
    flags += " --eval-every 0 --data.eval-subset 8 --task"
    return bench.run(flags, f"{HERE / 'own_tasks.py'}:{name}").rate


def tasks(bench: Bench) -> None:
    """Modules with their own fused AdamW, under AGN: samples per second."""
    cores = len(os.sched_getaffinity(0))
    for name, row in ROWS.items():
        windows = 1 if bench.quick else max(1, round(row.steps * bench.length / 2 / WINDOW))
        work = (row.batch, 2 * WINDOW * windows, cores)
        measures = {
            "Task, compiled": partial(_task, bench, f"compiled_{name}", *work),
            "Task, eager": partial(_task, bench, name, *work),
            "loops, eager": partial(_loops, "eager", name, *work),
            "loops, torch.compile": partial(_loops, "compiled", name, *work),
            "floor": partial(_loops, "floor", name, *work),
        }
        rates = dict(zip(measures, bench.in_turn(*measures.values()), strict=True))
        best = max(rates["loops, eager"], rates["loops, torch.compile"], key=statistics.median)
        print_row(f"{name}, batch {row.batch}", "samples/s", "/ best loops", "/ floor")
        for who, own in rates.items():
            print_row(f"  {who}", spread(own), ratio(own, best), ratio(own, rates["floor"]))
        print_row(
            f"  target {row.target}", verdict(paired(rates["Task, compiled"], best) >= row.target)
        )
