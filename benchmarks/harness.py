"""Runs Parasol or a baseline, each in a fresh process, and reads what it left.

This process never imports PyTorch, so that it stays smaller than whatever it measures.
"""

import json
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import h5py
import numpy as np

import images
from processes import run_for_peak_bytes
from workloads import BEALE, Work

Reading = TypeVar("Reading")

HERE = Path(__file__).parent
BASELINE_ENVIRONMENT = {
    # Huge pages, and freed tensors stay with the process instead of being faulted in again.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0"
    f":glibc.malloc.trim_threshold={2**34}",
    "GLOO_SOCKET_IFNAME": "lo",
    "TP_SOCKET_IFNAME": "lo",
}


@dataclass(frozen=True)
class Result:
    """Later runs overwrite the file at `path`, unless they have another name."""

    path: Path
    samples: int
    wall_seconds: float
    peak_bytes: int

    @staticmethod
    def read(path: Path, peak_bytes: int) -> "Result":
        with h5py.File(path) as file:
            return Result(path, int(file.attrs["samples"]), file.attrs["train_seconds"], peak_bytes)

    @property
    def rate(self) -> float:
        return self.samples / self.wall_seconds

    def last(self, column: str) -> float:
        with h5py.File(self.path) as file:
            return float(file[column][-1])


@dataclass(frozen=True)
class Bench:
    parasol: Path
    #: A folder of IDX files.
    data: Path
    folder: Path
    repeats: int
    #: A factor on the rounds of each `Work`.
    length: float = 1
    #: Shrinks each `Work` until it shows only that the benchmark runs.
    quick: bool = False

    def in_turn(self, *measures: Callable[[], Reading]) -> list[list[Reading]]:
        """Each one's readings. Taking turns spreads a noisy interval over all of them."""
        rounds = [[measure() for measure in measures] for _ in range(self.repeats)]
        return [list(readings) for readings in zip(*rounds, strict=True)]

    def sized(self, work: Work) -> Work:
        if self.quick:
            return replace(work, rounds=max(1, work.rounds // 20), workers=2)
        return replace(work, rounds=max(1, round(work.rounds * self.length)))

    def run(
        self, flags: str, *more: str | Path, name: str = "run", cores: int | None = None
    ) -> Result:
        path = self.folder / f"{name}.h5"
        words = [self.parasol, "run", *flags.split(), *more, "--quiet", "--force", "--out", path]
        return Result.read(path, run_for_peak_bytes(words, cores))

    def train(self, flags: str, *more: str | Path, name: str = "run") -> Result:
        return self.run(flags, "--data", self.data, "--eval-every", "0", *more, name=name)

    def with_parasol(self, work: Work, flags: str = "", evaluated: int = 128) -> Result:
        """The final evaluation, on that many examples, lies outside the timed span."""
        flags += f" --workers {work.workers} --window {work.window}"
        flags += " --eval-every 0"
        rule = f"--rule={work.rule}"
        if work.model == BEALE:
            flags += f" --problem beale --steps {work.rounds * work.window}"
            result = self.run(f"{flags} --cluster.jitter {work.jitter}", rule, cores=work.cores)
        else:
            # Under `none`, these epochs give every worker exactly its steps, in full batches.
            flags += f" --data.partition none --retire --epochs {work.samples / self.examples}"
            flags += f" --batch-size {work.batch_size} --data.eval-subset {evaluated}"
            model = self.model_for(work)
            result = self.run(
                flags, rule, "--model", model, "--data", self.arrays, cores=work.cores
            )
        if result.samples != work.samples:
            raise RuntimeError(f"Parasol took {result.samples} samples instead of {work.samples}")
        return result

    def with_baseline(self, work: Work, baseline: str) -> Result:
        path = self.folder / f"{baseline}.h5"
        task = json.dumps(asdict(replace(work, model=self.model_for(work))))
        words: list[str | Path] = [sys.executable, HERE / "baseline_main.py", baseline, task, path]
        if work.model != BEALE:
            words.append(self.arrays)
        return Result.read(path, run_for_peak_bytes(words, work.cores, BASELINE_ENVIRONMENT))

    def model_for(self, work: Work) -> str:
        """What both sides load. A scripted network is saved when it is first needed."""
        if work.model not in ("cnn", "transformer"):
            return work.model
        path = self.folder / f"{work.model}.pt"
        if not path.exists():
            run_for_peak_bytes([sys.executable, HERE / "networks.py", work.model, path], None)
        return str(path)

    @cached_property
    def arrays(self) -> Path:
        path = self.folder / "images.npz"
        images.unpack(self.data, path)
        return path

    @cached_property
    def examples(self) -> int:
        with np.load(self.arrays) as arrays:
            return len(arrays["y_train"])
