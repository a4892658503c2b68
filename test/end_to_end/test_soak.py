"""A few cases of the soak, and that it notices what it looks for."""

import os
import subprocess
import sys

import pytest

from soak import __main__ as soak
from soak.cases import Case, Fault
from soak.faults import Disk
from soak.watching import Hang, Watched
from support import cli


def test_random_runs_survive_random_faults(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "soak", "--cases", "6"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(cli.ROOT / "test")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "6 of 6 cases passed" in done.stdout


@pytest.mark.parametrize(
    ("clock", "spoil", "verdict"),
    [
        ("sim", "os.truncate(path, 5000)", "is not readable and whole"),
        ("sim", "h5py.File(path, 'r+')['weights/final'][0] += 1", "differs in weights/final"),
        ("real", "h5py.File(path, 'r+')['order/hash'][9] ^= 1", "it does not replay"),
    ],
)
def test_a_spoilt_resume_is_reported_with_a_way_to_repeat_it(
    tmp_path, monkeypatch, capsys, clock, spoil, verdict
):
    (tmp_path / "spoil.py").write_text(f"import os, h5py\npath = 'struck/run.h5'\n{spoil}\n")
    faulty = tmp_path / "faulty"
    faulty.write_text(
        f'#!/bin/sh\n[ "$1" = resume ] || exec "{cli.PARASOL}" "$@"\n'
        f'"{cli.PARASOL}" "$@" && "{sys.executable}" "{tmp_path}/spoil.py"\n'
    )
    faulty.chmod(0o755)
    kill = Fault("kill", after_write=True, delay=0, room=0)
    case = Case("run", f"--problem beale --clock {clock}", clock, (kill,))
    monkeypatch.setattr(cli, "PARASOL", str(faulty))
    monkeypatch.setattr(soak, "draw", lambda _: case)
    monkeypatch.setattr(sys, "argv", ["soak", "--case", "7", "--keep", str(tmp_path / "kept")])
    assert soak.soak(soak.parse_arguments(), Disk(tmp_path, own=False)) == 1
    printed = capsys.readouterr().out
    assert verdict in printed
    assert "again: scripts/soak --seed 0 --case 7" in printed
    assert (tmp_path / "kept/0-7/struck/run.h5").exists()


@pytest.mark.parametrize("script", ["sleep 600", "while :; do :; done", "sleep 600 &"])
def test_a_deadlock_a_loop_and_an_orphan_all_count_as_hangs(tmp_path, script):
    with Watched(["sh", "-c", script], tmp_path, patience=0.3) as watched, pytest.raises(Hang):
        watched.finish()
