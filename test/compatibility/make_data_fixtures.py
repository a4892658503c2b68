"""Usage: PYTHONPATH=test python test/compatibility/make_data_fixtures.py ARCHIVE.tar.xz

Run once, with version 0.1.0: stores runs on data that later versions read otherwise by default.
"""

import json
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np

from support.cli import Run, parasol

TEXT = "--model lstm:2,1,2 --data.sequence-length 4"
RUNS = {
    "bits.npz": "--model mlp:",
    "windows.csv": "--model mlp:",
    "mixed": "--model mlp:",
    "ids.csv": "--model mlp:",
    "headless.csv": "--model mlp: --data.labels 1",
    "latin.txt": TEXT,
    "shard.bin": f"{TEXT} --data.token-type uint8",
    "again.npz": "--model mlp: --data.test 0.5 --init again.npz.start.h5",
}


def write_data(folder: Path) -> None:
    random = np.random.default_rng(0)
    x, y = random.random((20, 2)).round(2), np.arange(20) % 2
    np.savez(folder / "bits.npz", x=(x > 0.5).astype("u1"), y=y)
    np.savez(folder / "again.npz", x=x, y=y)
    rows = [f"{a},{b},{('thé', 'café')[k]}\n" for (a, b), k in zip(x, y, strict=True)]
    table = "a,b,label\n" + "".join(rows)
    (folder / "windows.csv").write_text(table, "cp1252")
    (folder / "mixed").mkdir()
    (folder / "mixed/train.csv").write_text(table, "utf-16")
    (folder / "mixed/test.csv").write_text(table, "utf-8")
    numbered = "".join(f"{number},{row}" for number, row in enumerate(rows))
    (folder / "ids.csv").write_text("id,a,b,label\n" + numbered, "utf-8")
    np.savetxt(folder / "headless.csv", np.c_[x, 1 - y], "%g", ",")
    (folder / "latin.txt").write_text("déjà vu " * 12, "latin-1")
    header = np.array([20240520, 1, 40] + [0] * 253, "<i4")
    (folder / "shard.bin").write_bytes(header.tobytes() + np.arange(40, dtype="<u2").tobytes())


def fill(folder: Path) -> None:
    write_data(folder)
    parasol("run --data again.npz --model mlp: --workers 1 --out again.npz.start.h5", cwd=folder)
    expected = {}
    for name, flags in RUNS.items():
        words = f"run --data {name} {flags} --workers 1 --batch-size 4 --lr 0.1 --threads 1"
        parasol(words, f"--max-commits 2 --keep-checkpoint --out {name}.h5", cwd=folder)
        parasol(words, "--max-commits 4 --force --out whole.h5", cwd=folder)
        expected[name] = Run(folder / "whole.h5")["evals/test_loss"][-1]
    (folder / "whole.h5").unlink()
    (folder / "expected.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(sys.argv[1], "x:xz") as archive:
        fill(Path(scratch))
        for path in sorted(Path(scratch).rglob("*")):
            if path.is_file():
                archive.add(path, path.relative_to(scratch))
