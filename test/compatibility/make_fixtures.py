"""Usage: PYTHONPATH=test python test/compatibility/make_fixtures.py ARCHIVE.tar.xz

Stores what this version writes, for later versions to open. An archive is made once, when a format
or a rule is new, and never again: that is what makes it a test.
"""

import io
import json
import sys
import tarfile
import tempfile
from pathlib import Path

from support.cli import Run, parasol, rule_names, window_for

# Analytic, and far from chaos, so that another build's rounding stays in the last digits.
PROBLEM = "--problem tridiagonal:6 --noise 0.1 --workers 3 --lr 0.01 --threads 1 --quiet"
# Leaves windows open and messages in flight at any moment.
CLUSTER = "--cluster.latency 0.004 --cluster.speeds 1,0.7,0.4"
STOPPED, CONTINUED = 20, 42
SWEEP = """\
problem = "beale"
optimizer = "sgd"
steps = 20

[grid]
rule = ["agn", "sync"]
lr = [1e-4, 1e-3, 1e200]
seed = [1, 2]

[tune]
axes = ["lr"]
"""


def runs() -> dict[str, str]:
    """Every rule, since the names in its store are part of the format."""
    by_rule = {
        rule: f"--rule {rule} --window {window_for(rule, 2)} {CLUSTER}" for rule in rule_names()
    }
    return by_rule | {
        "shards": f"--rule adag --servers 2 --compression top-k {CLUSTER}",
        "crash": f"--cluster.crash 1@0.1..0.3 --cluster.join 2@0.25 --cluster.cores 1 {CLUSTER}",
        "real-clock": "--rule sync --clock real",
    }


def fill(folder: Path) -> None:
    expected = {}
    for name, flags in runs().items():
        words = ("run", PROBLEM, flags, "--max-commits")
        parasol(*words, STOPPED, f"--keep-checkpoint --out {name}.h5", cwd=folder)
        parasol(*words, CONTINUED, "--out longer.h5", cwd=folder)
        longer = Run(folder / "longer.h5")
        longer.path.unlink()
        expected[name] = {"commits": CONTINUED, "weights": longer["weights/final"].tolist()}
    (folder / "expected.json").write_text(json.dumps(expected, indent=1))
    (folder / "sweep.toml").write_text(SWEEP)
    parasol("sweep sweep.toml --quiet --out sweep", cwd=folder)


def pack(folder: Path, archive: Path) -> None:
    """Without owners and dates."""
    with tarfile.open(archive, "x:xz") as tar:
        for path in sorted(filter(Path.is_file, folder.rglob("*"))):
            entry = tarfile.TarInfo(str(path.relative_to(folder)))
            entry.size = path.stat().st_size
            tar.addfile(entry, io.BytesIO(path.read_bytes()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        fill(Path(scratch))
        pack(Path(scratch), Path(sys.argv[1]))
