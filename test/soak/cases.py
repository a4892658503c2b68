"""Draws a case: the settings of a small run or sweep, and the faults that it will take."""

import functools
import random
import re
from dataclasses import dataclass

from support.cli import parasol, rule_names

# With the local steps of all workers that make a run last some tenths of a second.
TASKS = {
    "--problem beale --noise 0.1": 8000,
    "--problem quadratic --noise 1 --noise-tail 3 --start-spread 1": 8000,
    "--problem tridiagonal:1500 --noise 0.01": 3000,
    "--problem logistic:20 --rows-per-step 4": 6000,
    "--model mlp:24 --data images --batch-size 4": 2500,
}
EXAMPLES = 203
STEP_SECONDS = 0.01
# `full` leaves some bytes free on the disk, and `quota` limits the size of each file.
KINDS = ["kill", "kill", "kill", "term", "term", "full", "full", "quota"]


@dataclass(frozen=True)
class Fault:
    kind: str
    # Whether the delay counts from the process's first write of a run file, or from its start.
    after_write: bool
    delay: float
    room: int


@dataclass(frozen=True)
class Case:
    command: str
    flags: str
    clock: str
    faults: tuple[Fault, ...]


@functools.cache
def _rules() -> list[str]:
    return list(rule_names())


@functools.cache
def _description(rule: str) -> str:
    return str(parasol("rules", rule).stdout)


def _is_peer(rule: str) -> bool:
    return re.search(r"^ +server +none", _description(rule), re.M) is not None


def _method(dice: random.Random, rule: str) -> list[str]:
    about = _description(rule)
    # One run in twenty is to diverge.
    flags = [f"--rule {rule}", f"--lr {1e3 if dice.random() < 0.05 else 1e-4}"]
    if "always 1" not in about:
        flags.append(f"--window {dice.choice([1, 2, 3, 7])}")
    if "its own form of SGD" not in about:
        names = ["sgd", "sgd --optimizer.momentum 0.5", "adam", "adamw", "rmsprop", "adagrad"]
        flags.append(f"--optimizer {dice.choice(names)}")
    for name, kind in re.findall(r"^  (--rule\.\S+)(?: (N|X|NAME|TEXT))? ", about, re.M):
        if kind in ("", "N") and dice.random() < 0.4:
            flags.append(f"{name} {dice.randint(1, 3)}" if kind else name)
    if dice.random() < 0.2:
        flags.append("--schedule exponential --schedule.every 5000 --schedule.warmup 100")
    if not _is_peer(rule) and dice.random() < 0.25:
        flags.append(f"--compression {dice.choice(['top-k', 'qsgd', 'int8', 'bf16'])}")
    if not _is_peer(rule) and dice.random() < 0.35:
        flags.append(f"--servers {dice.randint(2, 3)}")
    return flags


def _simulated_cluster(dice: random.Random, rule: str, workers: int, seconds: float) -> list[str]:
    presets = ["uniform", "identical", "stragglers", "heterogeneous", "heavy-tailed", "ethernet"]
    flags = [f"--cluster {dice.choice([*presets, 'slow-link'])}"]

    def spell() -> str:
        begin, end = sorted(dice.uniform(0.01, seconds) for _ in range(2))
        return f"{begin:.3f}..{end + 0.01:.3f}"

    options = ["--cluster.cores 2", "--cluster.latency 0.003", f"--cluster.pause 0@{spell()}"]
    if not _is_peer(rule):
        options.append("--cluster.server-time 0.002")
    # Worker 0 always stays, since losing all is a failure of its own.
    if not _is_peer(rule) and workers > 2:
        crash = dice.choice([spell(), spell().partition("..")[0]])
        takeover = dice.choice(["stop", "continue"])
        options.append(f"--cluster.crash 1@{crash} --on-failure {takeover}")
        options.append(f"--cluster.join 2@{spell().partition('..')[0]}")
    return flags + [option for option in options if dice.random() < 0.3]


def _budget(dice: random.Random, task: str, workers: int, steps: int, clock: str) -> str:
    is_model = "--model" in task
    samples = 4 * steps if is_model else steps
    own = f"--epochs {samples // EXAMPLES}" if is_model else f"--steps {steps // workers}"
    seconds = steps / workers * STEP_SECONDS if clock == "sim" else 0.4
    return dice.choice(
        [own, f"{own} --retire", f"--max-samples {samples}", f"--max-time {seconds:.3f}"]
    )


def _fault(dice: random.Random) -> Fault:
    after_write = dice.random() < 0.85
    return Fault(
        kind=dice.choice(KINDS),
        after_write=after_write,
        delay=round(dice.uniform(0, 0.07 if after_write else 0.5), 3),
        room=int(10 ** dice.uniform(2, 6.3)),
    )


def draw(dice: random.Random) -> Case:
    """The program may refuse it, as it does shards for some rules."""
    rule = dice.choice(_rules())
    task, steps = dice.choice(list(TASKS.items()))
    workers = dice.choice([1, 2, 3, 4, 5, 8, 17])
    shape = dice.choices(["sim", "real", "nodes", "sweep"], [10, 5, 2, 3])[0]
    if shape == "nodes":
        workers = max(workers, 2)
    clock = "sim" if shape in ("sim", "sweep") else "real"
    steps //= {"sim": 1, "real": 2, "nodes": 5, "sweep": 3}[shape]
    flags = [task, f"--workers {workers} --clock {clock}", *_method(dice, rule)]
    flags.append(_budget(dice, task, workers, steps, clock))
    if clock == "sim":
        flags += _simulated_cluster(dice, rule, workers, steps / workers * STEP_SECONDS)
    elif dice.random() < 0.3:
        flags.append("--cluster heterogeneous")
    if shape == "nodes":
        # A busy machine must not pass for a lost node.
        flags.append("--local-nodes 2 --node-timeout 3600 --join-timeout 3600")
    seed = dice.randrange(1000)
    flags += [
        f"--seed {seed}..{seed + 2}" if shape == "sweep" else f"--seed {seed}",
        f"--threads {dice.randint(2 if shape == 'nodes' else 1, 3)}",
        f"--eval-every {dice.choice([0, 300, 1000])}",
        f"--log-every {dice.choice([1, 1, 1, 7])}",
        f"--checkpoint-every {dice.choice([0, 0.01, 0.01, 0.03])}",
    ]
    faults = tuple(_fault(dice) for _ in range(dice.randint(1, 3)))
    return Case("sweep" if shape == "sweep" else "run", " ".join(flags), clock, faults)
