"""The simulator's cost per commit, and how well it predicts a real run."""

from functools import partial

from harness import Bench
from readings import print_row, ratio, spread


def scale(bench: Bench) -> None:
    """Microseconds per simulated commit on Beale's function, window 1, all logging on."""

    def cost(rule: str, workers: int) -> float:
        problem = "--problem beale --lr 1e-7 --max-commits 300000"
        result = bench.run(f"{problem} --rule {rule} --workers {workers}")
        # At window 1, a problem's commit is one sample.
        return 1e6 * result.wall_seconds / result.samples

    print_row("", "10 workers", "10,000 workers", "ratio")
    for rule in ("downpour", "sync"):
        few, many = bench.in_turn(partial(cost, rule, 10), partial(cost, rule, 10_000))
        print_row(rule, spread(few, 1), spread(many, 1), ratio(many, few))


def many_workers(bench: Bench) -> None:
    """Microseconds per simulated commit among unequal workers."""

    def cost(flags: str, workers: int) -> float:
        usual = "--problem beale --lr 1e-7 --window 1 --steps 6 --cluster heterogeneous"
        result = bench.run(f"{usual} --eval-every 0 --threads 1 --workers {workers} {flags}")
        return 1e6 * result.wall_seconds / result.samples

    rules = ("downpour", "ssp", "gossip", "dana", "ensemble", "ringleader", "delayed-nesterov")
    cases = {rule: f"--rule {rule}" for rule in (*rules, "hogwild")}
    cases["downpour, after a crash"] = "--cluster.crash 1@0.02 --on-failure continue"
    print_row("", "1,000 workers", "10,000 workers", "ratio")
    for label, flags in cases.items():
        few, many = bench.in_turn(partial(cost, flags, 1000), partial(cost, flags, 10_000))
        print_row(label, spread(few, 1), spread(many, 1), ratio(many, few))


def prediction(bench: Bench) -> None:
    """Run time in seconds, predicted from a real AGN run with one worker at a quarter speed."""
    work = "--workers 4 --window 5 --model mlp:500,500 --epochs 1 --retire"
    real = "--clock real --cluster.speeds 1,1,1,0.25"

    def measured(rule: str) -> float:
        return bench.train(f"{work} {real} --rule {rule}").last("commits/time")

    def predicted(rule: str) -> float:
        source = bench.train(f"{work} {real} --rule agn ", name="source").path
        return bench.train(f"{work} --rule {rule}", "--cluster.from", source).last("commits/time")

    print_row("", "predicted", "measured", "ratio")
    for rule in ("easgd", "averaging", "aeasgd"):
        guess, truth = bench.in_turn(partial(predicted, rule), partial(measured, rule))
        print_row(rule, spread(guess, 2), spread(truth, 2), ratio(guess, truth))
