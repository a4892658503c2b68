"""What the checks work with: the programs, a scratch folder, data, and the GPUs."""

import contextlib
import importlib.machinery
import multiprocessing
import os
import random
import re
import signal
import struct
import subprocess
import time
import uuid
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from multiprocessing.connection import wait
from pathlib import Path
from typing import TypeVar

import torch
from torch.jit._serialization import load

Item = TypeVar("Item")
Result = TypeVar("Result")

# Only a hang takes this long.
PATIENCE = 150
HERE = Path(__file__).parent
# A bundle has its own copy.
EXAMPLES = HERE / ("examples" if (HERE / "examples").is_dir() else "../../../python/examples")


class CheckError(Exception):
    pass


class SkipError(Exception):
    pass


def write_images(folder: Path, count: int, side: int, classes: int) -> Path:
    """Noise in IDX files, with one bright pixel that gives the class away."""
    folder.mkdir()
    draws = random.Random(0)
    for split, size in (("train", count), ("t10k", min(count, 1000))):
        labels = bytes(number % classes for number in range(size))
        pixels = bytearray(draws.randbytes(size * side * side))
        for number, label in enumerate(labels):
            pixels[number * side * side + label] = 255
        header = struct.pack(">4B3I", 0, 0, 8, 3, size, side, side)
        (folder / f"{split}-images-idx3-ubyte").write_bytes(header + pixels)
        header = struct.pack(">4BI", 0, 0, 8, 1, size)
        (folder / f"{split}-labels-idx1-ubyte").write_bytes(header + labels)
    return folder


def side_by_side(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Most of a small run's time goes into starting CUDA."""
    with ThreadPoolExecutor(min(8, len(os.sched_getaffinity(0)))) as pool:
        return list(pool.map(work, items))


class Rig:
    def __init__(self, home: Path, folder: Path, seconds: float) -> None:
        self.home = home
        self.deadline = time.monotonic() + seconds
        self.folder = folder
        self.images = write_images(folder / "images", 240, 8, 3)
        self.text = folder / "text.txt"
        self.text.write_text("".join(f"{n} squared is {n * n}. " for n in range(300)))

    def seconds_left(self) -> float:
        if (left := self.deadline - time.monotonic()) <= 0:
            raise CheckError("out of time: raise --seconds, or run it with --only")
        return left

    def use_python(self) -> None:
        """Makes sure that this Python can host the engine, and finds the program."""
        if not (self.home / f"lib/_engine{importlib.machinery.EXTENSION_SUFFIXES[0]}").exists():
            raise SkipError("the engine was built for another Python")
        try:
            import parasol.host.failures  # noqa: F401
        except ImportError as error:
            raise SkipError(f"this Python lacks {error.name}") from error
        os.environ["PARASOL_BINARY"] = str(self.home / "bin/parasol")

    def apart(self, check: "Callable[[Rig], str]") -> str:
        """In a fork, so that the deadline can end it with all that it has started."""
        reader, writer = multiprocessing.Pipe(duplex=False)

        def work() -> None:
            os.setsid()
            try:
                writer.send(check(self))
            except Exception as error:
                writer.send(error if isinstance(error, SkipError) else CheckError(str(error)))

        timeout = self.seconds_left()
        child = multiprocessing.get_context("fork").Process(target=work)
        child.start()
        assert child.pid is not None
        try:
            wait([reader, child.sentinel], timeout)
            found = reader.recv() if reader.poll() else CheckError("its process has crashed")
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            child.join()
        if isinstance(found, Exception):
            self.seconds_left()
            raise found
        return str(found)

    def call(self, *words: str | Path) -> str:
        line = " ".join(map(str, words))
        timeout = min(PATIENCE, self.seconds_left())
        try:
            done = subprocess.run(words, capture_output=True, text=True, timeout=timeout)
        except subprocess.TimeoutExpired:
            self.seconds_left()
            raise CheckError(f"{line}\nhung for {PATIENCE} s") from None
        if done.returncode != 0:
            said = (done.stdout + done.stderr).strip()[-1500:]
            raise CheckError(f"{line}\nended with {done.returncode}: {said}")
        return done.stdout

    def line(self, *words: str | Path) -> list[str | Path]:
        """A str is split at spaces; a Path is one word."""
        split = [word.split() if isinstance(word, str) else [word] for word in words]
        return [self.home / "bin/parasol", *(part for parts in split for part in parts)]

    def parasol(self, *words: str | Path) -> str:
        return self.call(*self.line(*words))

    def new_path(self) -> Path:
        return self.folder / f"{uuid.uuid4().hex}.h5"

    def train(self, *words: str | Path) -> Path:
        path = self.new_path()
        self.parasol("run", *words, "--quiet --out", path)
        return path

    def weights(self, run: Path) -> torch.Tensor:
        """All parameters and buffers of the run's exported model."""
        self.parasol("export", run, "--out", run.with_suffix(".pt"))
        state = load(run.with_suffix(".pt")).state_dict()  # type: ignore[no-untyped-call]
        return torch.cat([tensor.flatten().double() for tensor in state.values()])

    @cached_property
    def gpus(self) -> list[str]:
        return re.findall(r"^cuda:\d+", self.parasol("devices"), re.MULTILINE)

    def gpu(self) -> str:
        if not self.gpus:
            raise SkipError("needs a GPU")
        return self.gpus[0]

    @cached_property
    def rules(self) -> dict[str, str]:
        """Each one's flags, with a window where it takes one."""
        listing = self.parasol("rules").split("\n\n")[0].splitlines()
        names = [line.split()[0] for line in listing if not line.startswith(" ")]
        pages = side_by_side(lambda name: self.parasol("rules", name), names)
        return {
            name: f"--rule {name} --window {1 if 'always 1' in page else 3}"
            for name, page in zip(names, pages, strict=True)
        }
