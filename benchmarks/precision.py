"""bfloat16 beside float32."""

import itertools
import statistics
from collections.abc import Iterator
from functools import partial

from harness import Bench
from processes import CommandError
from readings import print_row, ratio, spread
from workloads import LARGE, SMALL, Work

REFUSED = 2
WORKS = (
    Work(LARGE, window=10, rounds=20, workers=4),
    Work(SMALL, window=2, rounds=300, workers=4),
    Work("cnn", window=10, rounds=10, workers=4),
    Work("transformer", window=10, rounds=5, workers=4),
)


def precision(bench: Bench) -> None:
    """Models under AGN: samples per second, and test accuracy after the same samples."""
    try:
        for work in WORKS:
            _compare(bench, bench.sized(work))
    except CommandError as error:
        if error.code != REFUSED:
            raise
        print(f"  Not measured: {error}")


def _compare(bench: Bench, work: Work) -> None:
    def measure(flags: str, seeds: Iterator[int]) -> tuple[float, float]:
        result = bench.with_parasol(work, f"{flags} --seed {next(seeds)}", evaluated=10_000)
        return result.rate, 100 * result.last("evals/test_accuracy")

    # A simulation repeats, so each pair of readings has a seed of its own.
    bf16, float32 = bench.in_turn(
        partial(measure, "--precision bf16", itertools.count()),
        partial(measure, "", itertools.count()),
    )
    heading = f"{work.model}, {work.samples:,} samples"
    print_row(heading, "samples/s", "/ float32", "accuracy (%)")
    for label, readings in (("float32", float32), ("bf16", bf16)):
        rates, accuracies = zip(*readings, strict=True)
        half_range = (max(accuracies) - min(accuracies)) / 2
        accuracy = f"{statistics.median(accuracies):.2f} ±{half_range:.2f}"
        print_row(label, spread(rates), ratio(rates, [rate for rate, _ in float32]), accuracy)
