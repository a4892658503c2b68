"""What a rule costs more in Python than in C++."""

import statistics
from functools import partial

from harness import HERE, Bench
from readings import print_row, spread, verdict

TARGET_MICROSECONDS = 50
COMMITS = 20_000
TWINS = {"downpour": "Downpour", "adag": "Adag", "diloco": "DiLoCo", "gossip": "Gossip"}


def _microseconds(bench: Bench, rule: str, commits: int) -> float:
    flags = "--problem tridiagonal:100 --optimizer sgd --lr 1e-3 --window 1 --eval-every 0"
    return 1e6 * bench.run(f"{flags} --max-commits {commits} --rule", rule).wall_seconds / commits


def python_rules(bench: Bench) -> None:
    """Four rules and their twins in Python, simulated on 100 weights: microseconds per commit."""
    commits = 200 if bench.quick else round(COMMITS * bench.length)
    print_row("", "C++", "Python", "more", f"target {TARGET_MICROSECONDS}")
    for rule, twin in TWINS.items():
        names = (rule, f"{HERE.parent / 'python/examples/classic_rules.py'}:{twin}")
        ours, theirs = bench.in_turn(*(partial(_microseconds, bench, n, commits) for n in names))
        more = statistics.median(b - a for a, b in zip(ours, theirs, strict=True))
        met = verdict(more < TARGET_MICROSECONDS)
        print_row(rule, spread(ours), spread(theirs), f"{more:.0f}", met)
