"""What it costs to log every step and commit."""

from functools import partial

from harness import Bench
from readings import paired, print_row, spread, verdict
from workloads import LARGE, Work

MOST = 0.03


def logging_cost(bench: Bench) -> None:
    """Samples per second on the large MLP at window 1, with all rows and with almost none."""
    work = bench.sized(Work(LARGE, window=1, rounds=10))

    def rate(clock: str, every: int) -> float:
        return bench.with_parasol(work, f"--clock {clock} --log-every {every}").rate

    print_row("", "all rows", "1 in 1,000,000", "cost", "under")
    for clock in ("real", "sim"):
        full, thinned = bench.in_turn(partial(rate, clock, 1), partial(rate, clock, 1_000_000))
        cost = paired(thinned, full) - 1
        figures = (spread(full), spread(thinned), f"{cost:+.1%}", f"{MOST:.0%}")
        print_row(f"{clock} clock", *figures, verdict(cost < MOST))
