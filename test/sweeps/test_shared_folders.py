"""Files that another machine replaces on NFS, or that h5py holds open."""

import itertools
import os
import subprocess
import sys

import h5py
import pytest

import parasol as package
from support.cli import LIBRARIES, PATIENCE, Run, parasol

# Fails each read in turn, until a load makes too few to meet the failure.
LOAD_AGAIN_AND_AGAIN = """
import itertools, os, parasol

def load():
    (run,) = parasol.load("out")
    return run.status, run.evals.to_dict(), list(run.column("weights/final")), len(run.commits)

expected = load()
for read in itertools.count(1):
    if os.fork() == 0:
        os.environ.update(STALE_NAME="/out/", STALE_FROM=str(read), STALE_LOG=f"{read}.log")
        os._exit(load() != expected)
    assert os.wait()[1] == 0, read
    if not os.path.exists(f"{read}.log"):
        break
print(read - 1)
"""


@pytest.fixture
def folder(tmp_path):
    parasol("sweep --problem beale --steps 5 --seed 1 --threads 1 --out out", cwd=tmp_path)
    return tmp_path


def on_nfs(folder, **variables):
    shim = LIBRARIES / "libparasol_stale_files.so"
    return {**os.environ, "LD_PRELOAD": str(shim), "STALE_LOG": str(folder / "log"), **variables}


def status_with_a_stale_read(folder, name, read):
    """None if there are not that many reads."""
    (folder / "log").unlink(missing_ok=True)
    env = on_nfs(folder, STALE_NAME=name, STALE_FROM=str(read))
    done = parasol("status out", cwd=folder, env=env)
    return done.stdout if (folder / "log").exists() else None


def test_a_run_stays_healthy_whichever_read_is_stale(folder):
    seen = (status_with_a_stale_read(folder, ".h5", read) for read in itertools.count(1))
    reports = list(itertools.takewhile(bool, seen))
    assert len(reports) > 2
    assert all("1 finished" in report for report in reports)


@pytest.mark.parametrize(
    ("name", "expected"), [("sweep.json", "1 pending"), (".failed", "its own fault")]
)
def test_a_stale_manifest_or_failure_is_read_again(folder, name, expected):
    (run,) = folder.glob("out/runs/*.h5")
    run.unlink()
    if name == ".failed":
        run.with_suffix(".h5.failed").write_text("its own fault")
    assert expected in status_with_a_stale_read(folder, name, 1)


def test_a_file_that_stays_stale_is_not_called_damaged(folder):
    env = on_nfs(folder, STALE_NAME=".h5", STALE_FROM="1", STALE_ALWAYS="1")
    complaint = parasol("status out", cwd=folder, env=env, code=1).stderr
    assert "Stale file handle; check the network file system" in complaint


def test_python_loads_the_same_whichever_read_is_stale(folder):
    done = subprocess.run(
        [sys.executable, "-c", LOAD_AGAIN_AND_AGAIN],
        cwd=folder,
        env=on_nfs(folder),
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) > 5


@pytest.mark.parametrize("options", [{}, {"locking": False}, {"mode": "r+"}])
def test_python_loads_a_file_that_h5py_holds_open(folder, options):
    (path,) = folder.glob("out/runs/*.h5")
    expected = list(Run(path)["weights/final"])
    with h5py.File(path, **options) as held:
        (run,) = package.load(path)
        assert list(run.column("weights/final")) == expected
        assert held.attrs["status"] == "finished"
