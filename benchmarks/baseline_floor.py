"""The floor of an MLP's step: its matrix products and one fused Adam pass, and nothing else.

One single-threaded process per core takes such steps, all at once. Each product runs on the library
and in the layout that are fastest for it, and laying its operands out is not timed.
"""

import itertools
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch

import machine
from baseline_forks import FORK, in_processes
from baseline_record import write_totals
from baseline_training import Adam, Examples, set_up_maths
from workloads import Work

Product = Callable[[], object]

# Nothing builds up from step to step, so the floor need not last as long as the work.
MOST_SECONDS = 2.5


def product_shapes(widths: list[int], batch: int) -> Iterator[tuple[int, int, int]]:
    """Rows, inner size and columns."""
    for layer, (inputs, outputs) in enumerate(itertools.pairwise(widths)):
        yield batch, inputs, outputs
        yield outputs, batch, inputs
        if layer > 0:
            yield batch, outputs, inputs


def ways_to_multiply(rows: int, inner: int, columns: int) -> Iterator[Product]:
    """The product or its transpose, with the right operand by rows or by columns."""
    for height, width in {(rows, columns), (columns, rows)}:
        left, out = torch.randn(height, inner), torch.empty(height, width)
        for right in (torch.randn(inner, width), torch.randn(width, inner).T):
            yield partial(torch.mm, left, right, out=out)
            if torch.backends.mkldnn.is_available():  # type: ignore[no-untyped-call]
                linear = torch.ops.mkldnn._linear_pointwise.default
                yield partial(linear, left, right.T, None, "none", [], "")


def fastest(ways: Iterator[Product]) -> Product:
    return min(ways, key=lambda way: min(timeit.repeat(way, number=1, repeat=3)))


def run(work: Work, out: Path, data: Path) -> None:
    set_up_maths(threads=1)
    examples = Examples(data)
    widths = [examples.features, *work.hidden, examples.classes]
    del examples
    size = sum((inputs + 1) * outputs for inputs, outputs in itertools.pairwise(widths))
    processes = len(machine.cores())
    ready = FORK.Barrier(processes)

    def step_for_a_while(_rank: int) -> tuple[int, float]:
        shapes = product_shapes(widths, work.batch_size)
        products = [fastest(ways_to_multiply(*shape)) for shape in shapes]
        optimizer, gradients = Adam([torch.randn(size)]), [torch.randn(size)]
        ready.wait()
        steps, seconds, started = 0, 0.0, time.monotonic()
        while steps * processes < work.steps and seconds < MOST_SECONDS:
            for product in products:
                product()
            optimizer.step(gradients)
            steps, seconds = steps + 1, time.monotonic() - started
        return steps * work.batch_size, seconds

    parts = in_processes(processes, step_for_a_while)
    total = sum(samples for samples, _ in parts)
    # The rates add up, so that a process that ends early does not count as idle.
    write_totals(out, total, total / sum(samples / seconds for samples, seconds in parts))
