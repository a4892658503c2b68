"""A parasol.Task beside one independent PyTorch loop on each core."""

import contextlib
import os
import subprocess
import sys
from functools import partial

from harness import BASELINE_ENVIRONMENT, HERE, Bench
from readings import paired, print_row, ratio, spread, verdict

TARGET = 0.95
WINDOW = 10
#: The batch, and each core's steps.
ROWS = {"cnn": (128, 200), "gpt": (12, 80), "mlp": (32, 3000)}


def _loops(name: str, batch: int, steps: int, cores: int) -> float:
    words = [sys.executable, str(HERE / "eager_tasks.py"), name, str(batch), str(steps)]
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
    return bench.run(flags, f"{HERE / 'eager_tasks.py'}:{name}").rate


def tasks(bench: Bench) -> None:
    """Eager modules with their own fused AdamW, under AGN: samples per second."""
    cores = len(os.sched_getaffinity(0))
    print_row("", "Task", "loops", "ratio", f"target {TARGET}")
    for name, (batch, usual) in ROWS.items():
        steps = (
            2 * WINDOW * (1 if bench.quick else max(1, round(usual * bench.length / 2 / WINDOW)))
        )
        work = (name, batch, steps, cores)
        ours, theirs = bench.in_turn(partial(_task, bench, *work), partial(_loops, *work))
        # The MLP is there to show where Python's lock is the bound.
        met = "" if name == "mlp" else verdict(paired(ours, theirs) >= TARGET)
        print_row(name, spread(ours), spread(theirs), ratio(ours, theirs), met)
