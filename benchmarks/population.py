"""What ten times the clients cost, with as many at work."""

import statistics
from functools import partial

import numpy as np

from harness import Bench
from readings import paired, print_row, spread, verdict

MOST_TIME = 1.2
MOST_BYTES = 200


def population(bench: Bench) -> None:
    """FedAvg with 100 workers, on 10^5 and 10^6 Dirichlet clients of one dataset."""
    few, rounds = (1000, 5) if bench.quick else (100_000, round(300 * bench.length))
    # Both have the same examples, so that only the clients differ.
    data = bench.folder / "population.npz"
    random = np.random.default_rng(0)
    x, y = random.normal(size=(20 * few, 8)).astype("f4"), random.integers(10, size=20 * few)
    np.savez(data, x_train=x, y_train=y, x_test=x[:1000], y_test=y[:1000])
    flags = "--rule fedavg --model mlp:16 --workers 100 --data.partition dirichlet --window 2"
    flags += f" --batch-size 2 --max-rounds {rounds} --eval-every 0"
    pair = bench.in_turn(
        *(partial(bench.run, f"{flags} --clients {n} --data", data) for n in (few, 10 * few))
    )
    times = [[1e3 * result.wall_seconds / rounds for result in each] for each in pair]
    peaks = [[result.peak_bytes / 1e6 for result in each] for each in pair]
    growth = paired(times[1], times[0])
    added = 1e6 * (statistics.median(peaks[1]) - statistics.median(peaks[0])) / (9 * few)
    print_row("", "once", "ten times", "growth", "at most")
    for label, readings, found, most in (
        ("ms per round, and their ratio", times, growth, MOST_TIME),
        ("peak MB, and bytes per client", peaks, added, MOST_BYTES),
    ):
        shown = (spread(each, 1) for each in readings)
        print_row(label, *shown, f"{found:.3g}", f"{most:g}", verdict(found < most))
