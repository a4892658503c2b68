"""Each check returns what it found, or raises CheckError or SkipError."""

import os
import shutil
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

import torch

from . import variants
from .python_rules import python_rules
from .rig import CheckError, Rig, SkipError, side_by_side
from .speed import against_pytorch
from .tasks import tasks

# Under plain SGD, rounding stays as small as it began.
SMALL = "--workers 4 --batch-size 10 --optimizer sgd --lr 0.05 --epochs 1"
TOLERANCE = 1e-4


@cache
def on_cpu(rig: Rig, flags: str, data: Path) -> torch.Tensor:
    return rig.weights(rig.train(SMALL, flags, "--data", data))


def gap_to_cpu(rig: Rig, flags: str, data: Path, devices: str, tolerance: float) -> float:
    found = rig.weights(rig.train(SMALL, flags, devices, "--data", data))
    gap = float((found - on_cpu(rig, flags, data)).abs().max())
    if not gap <= tolerance:
        raise CheckError(f"{flags} {devices}: a weight is {gap:.3g} from the CPU's")
    return gap


def compare(rig: Rig, cases: list[tuple[str, Path, str]], tolerance: float = TOLERANCE) -> str:
    """Runs every case even if some fail, since time on a GPU is scarce."""

    def attempt(case: tuple[str, Path, str]) -> float | str:
        try:
            return gap_to_cpu(rig, *case, tolerance)
        except CheckError as error:
            return str(error)

    outcomes = side_by_side(attempt, cases)
    if failures := [outcome for outcome in outcomes if isinstance(outcome, str)]:
        raise CheckError("\n".join([f"{len(failures)} of {len(cases)} runs:", *failures]))
    gap = max(map(float, outcomes))
    return f"{len(cases)} runs, with no weight further than {gap:.1e} from the CPU's"


def replays_exactly(rig: Rig, flags: str, data: Path) -> None:
    run = rig.train(SMALL, flags, "--clock real --data", data)
    again = rig.new_path()
    rig.parasol("replay", run, "--quiet --out", again)
    if not torch.equal(rig.weights(run), rig.weights(again)):
        raise CheckError(f"{flags}: the replay ends at other weights")


def cpu(rig: Rig) -> str:
    ends = side_by_side(
        lambda flags: on_cpu(rig, f"{flags} --model mlp:12", rig.images), rig.rules.values()
    )
    if not all(weights.isfinite().all() for weights in ends):
        raise CheckError("some weights are not finite")
    replays_exactly(rig, "--rule adag --window 3 --model cnn:4,6", rig.images)
    return f"{len(ends)} rules train and export, and a real run replays"


def kernels(rig: Rig) -> str:
    rig.gpu()
    return rig.call(rig.home / "bin/parasol_gpu_kernels")


def rules(rig: Rig) -> str:
    devices = f"--devices {rig.gpu()}"
    cases = [(f"{flags} --model mlp:12", rig.images, devices) for flags in rig.rules.values()]
    return compare(rig, cases)


def compare_variants(rig: Rig, lines: Iterable[str]) -> str:
    devices = f"--devices {rig.gpu()}"
    cases = [(f"{flags} --model mlp:12", rig.images, devices) for flags in lines]
    # A compressor may round a value the other way.
    return compare(rig, cases, 10 * TOLERANCE)


def models(rig: Rig) -> str:
    devices = f"--devices {rig.gpu()}"
    text = "--rule agn --window 2 --data.sequence-length 16 --model"
    cases = [
        ("--rule agn --window 2 --model cnn:4,6", rig.images, devices),
        ("--rule sync --model resnet20:4 --max-commits 1", rig.images, devices),
        (f"{text} lstm:12,2,5", rig.text, devices),
        (f"{text} transformer:16,2,2", rig.text, devices),
        ("--rule adag --servers 2 --model mlp:12", rig.images, f"{devices} --server-device cpu"),
        ("--rule agn --compression bf16 --model mlp:12", rig.images, devices),
    ]
    return compare(rig, cases, 10 * TOLERANCE)


def bf16(rig: Rig) -> str:
    devices = f"--devices {rig.gpu()} --precision bf16"
    cases = [(f"--rule agn --model {name}", rig.images, devices) for name in ("mlp:12", "cnn:4,6")]
    for name in ("lstm:12,2,5", "transformer:16,2,2"):
        cases.append((f"--rule agn --data.sequence-length 16 --model {name}", rig.text, devices))
    return compare(rig, cases, 0.05)


def replay(rig: Rig) -> str:
    flags = f"--devices {rig.gpu()}"
    cases = [
        (f"{flags} --rule adag --window 3 --model mlp:12", rig.images),
        (f"{flags} --rule gossip --model mlp:12", rig.images),
        (f"{flags} --rule aeasgd --model cnn:4,6 --model.dropout 0.3", rig.images),
        (f"{flags} --rule agn --model mlp:12 --local-nodes 2", rig.images),
        (f"{flags} --model lstm:12,2,5 --model.dropout 0.3 --eval-train", rig.text),
    ]
    side_by_side(lambda case: replays_exactly(rig, *case), cases)

    def simulated(threads: int) -> torch.Tensor:
        return rig.weights(rig.train(SMALL, cases[2][0], f"--threads {threads} --data", rig.images))

    if not torch.equal(*side_by_side(simulated, (1, 4))):
        raise CheckError("a simulated run with dropout depends on the number of threads")
    return f"{len(cases)} real runs replay, and a simulated one repeats on 1 and 4 threads"


def resume(rig: Rig) -> str:
    def check(rule: str) -> None:
        flags = (f"--rule {rule} --model mlp:12 --batch-size 10 --data", rig.images)
        whole = rig.train(*flags, f"--devices {rig.gpu()} --max-commits 20")
        halves = rig.train(*flags, f"--devices {rig.gpu()} --max-commits 9 --keep-checkpoint")
        rig.parasol("resume", halves, "--max-commits 20 --quiet")
        if not torch.equal(rig.weights(whole), rig.weights(halves)):
            raise CheckError(f"{rule} ends at other weights after a resume")

    rig.gpu()
    lines = (
        "adag",
        "easgd",
        "allreduce",
        "powersgd",
        "scaffold --clients 12",
        "choco --compression top-k",
        "sync --faulty 1 --attack mimic --aggregator centred-clipping",
    )
    return f"{len(side_by_side(check, lines))} runs resume exactly"


def two_gpus(rig: Rig) -> str:
    rig.gpu()
    if len(rig.gpus) < 2:
        raise SkipError("there is only one GPU")
    devices = "--devices " + ",".join(rig.gpus[:2])
    flags = ("--rule downpour --window 3", "--rule allreduce")
    return compare(rig, [(f"{rule} --model mlp:12", rig.images, devices) for rule in flags])


def sanitizer(rig: Rig) -> str:
    gpu = rig.gpu()
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    tool = shutil.which("compute-sanitizer") or shutil.which(toolkit / "bin/compute-sanitizer")
    if tool is None:
        raise SkipError("compute-sanitizer is not installed")
    own: list[str | Path] = [rig.home / "bin/parasol_gpu_kernels"]
    flags = f"run {SMALL} --rule adag --window 2 --clock real --devices {gpu} --quiet --data"
    run = rig.line(flags, rig.images, "--out", rig.new_path())
    jobs = [("memcheck", own), ("racecheck", own), ("memcheck", run)]
    # Inside libtorch's large blocks an overrun would go unseen.
    start = ("env", "PYTORCH_NO_CUDA_MEMORY_CACHING=1", tool, "--error-exitcode=9")
    options = (
        "--report-api-errors=no",
        "--launch-timeout=120",
        "--target-processes=application-only",
    )
    side_by_side(lambda job: rig.call(*start, *options, "--tool", job[0], *job[1]), jobs)
    return "no memory error or race in the kernels, and no memory error in a run"


CHECKS: dict[str, Callable[[Rig], str]] = {
    "cpu": cpu,
    "kernels": kernels,
    "rules": rules,
    "federated": lambda rig: compare_variants(rig, variants.FEDERATED),
    "robust": lambda rig: compare_variants(rig, variants.ROBUST),
    "graphs": lambda rig: compare_variants(rig, variants.GRAPHS),
    "models": models,
    "bf16": bf16,
    "replay": replay,
    "resume": resume,
    "tasks": lambda rig: rig.apart(tasks),
    "python": lambda rig: rig.apart(python_rules),
    "two-gpus": two_gpus,
    "speed": against_pytorch,
    # Last, since it is the likeliest to use up the time.
    "sanitizer": sanitizer,
}
