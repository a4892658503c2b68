"""Runs the program as a user would, and reads what it leaves."""

import functools
import gzip
import os
import resource
import shutil
import subprocess
import time
import tomllib
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

ROOT = Path(__file__).parents[2]
PARASOL = os.environ.get("PARASOL_BINARY", str(ROOT / "build/bin/parasol"))
LIBRARIES = Path(PARASOL).resolve().parents[1] / "lib"
ENGINE = LIBRARIES / "libparasol.so"
# Only a hang takes this long.
PATIENCE = 120


def command(*words):
    """A str is split at spaces; a Path is one word."""
    return [PARASOL, *(p for w in words for p in (w.split() if isinstance(w, str) else [str(w)]))]


def parasol(*words, code=0, **options):
    done = subprocess.run(
        command(*words), capture_output=True, text=True, timeout=PATIENCE, **options
    )
    assert done.returncode == code, done.stderr
    return done


def refusal(folder, *words, **options):
    """The one line of a command that exits 2 and changes no file."""

    def contents():
        return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    before = contents()
    done = parasol(*words, code=2, cwd=folder, **options)
    assert contents() == before
    assert done.stdout == ""
    assert done.stderr.count("\n") == 1
    return done.stderr


def size_limit(size):
    """A `preexec_fn` under which the disk seems full once a file has that size."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def copy_program(folder):
    """The paths of a program and of the engine that it loads, for a test to change."""
    for part in ("bin", "lib"):
        (folder / part).mkdir()
    return Path(shutil.copy(PARASOL, folder / "bin")), Path(shutil.copy(ENGINE, folder / "lib"))


@functools.cache
def describe_rules(*name):
    return parasol("rules", *name).stdout


def rule_names():
    lines = describe_rules().split("\n\n")[0].splitlines()
    return [line.split()[0] for line in lines if not line.startswith(" ")]


def window_for(rule, window):
    return 1 if "always 1" in describe_rules(rule) else window


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Run:
    """A run file, read whole with plain h5py."""

    def __init__(self, path):
        self.path = path
        self.data = {}
        with h5py.File(path) as file:
            self.attrs = dict(file.attrs)
            file.visititems(self._keep)
        self.status = self.attrs["status"]
        self.config = tomllib.loads(self.attrs["config"])

    def _keep(self, name, item):
        if isinstance(item, h5py.Dataset):
            self.data[name] = item[:]

    def __getitem__(self, name):
        return self.data[name]

    def table(self, group):
        return pd.DataFrame(
            {n.rpartition("/")[2]: v for n, v in self.data.items() if n.rpartition("/")[0] == group}
        )

    def assert_whole(self):
        """Columns of equal length, and tables that tell the same story."""
        commits, steps, order = (self.table(group) for group in ("commits", "steps", "order"))
        self.table("evals")
        if self.config["log-every"] == 1:
            assert len(commits) == (order.kind == 2).sum()
            # The steps of a window that diverged are logged without a commit.
            uncommitted = len(steps) - commits.steps.sum()
            assert uncommitted == 0 or (uncommitted > 0 and (order.kind == 3).any())
            assert commits.samples.sum() == self.attrs["samples"]

    def assert_same_bits(self, other, groups=None):
        names = [n for n in self.data if not groups or n.split("/")[0] in groups]
        assert names
        for name in names:
            if not name.endswith("wall_time"):
                assert self[name].tobytes() == other[name].tobytes(), name


def write_idx(path, array):
    code = {"uint8": 8, "float32": 13}[array.dtype.name]
    header = bytes([0, 0, code, array.ndim]) + np.array(array.shape, ">u4").tobytes()
    content = header + array.astype(array.dtype.newbyteorder(">")).tobytes()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


class Images:
    """A learnable three-class dataset in a folder."""

    def __init__(self, folder, count, seed=0, suffix=""):
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.splits = {}
        random = np.random.default_rng(seed)
        for split in ("train", "t10k"):
            y = random.permutation(count).astype(np.uint8) % 3
            x = random.integers(0, 200, (count, 16)) + 55 * (np.arange(16) % 3 == y[:, None])
            write_idx(folder / f"{split}-images-idx3-ubyte{suffix}", x.astype(np.uint8))
            write_idx(folder / f"{split}-labels-idx1-ubyte{suffix}", y)
            self.splits[split] = x / 255, y.astype(np.int64)
