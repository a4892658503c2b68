"""Runs and sweeps that are watched while they last."""

import os
import pty
import re
import subprocess
import sys
import termios

import pytest

import parasol
from parasol.process import call, output_of
from support import cli

SHORT = {"problem": "beale", "noise": 1, "steps": 200, "quiet": True}
# It takes seconds, and has few rows.
LONG = {"problem": "tridiagonal:50000", "noise": 1, "steps": 250, "threads": 1, "quiet": True}


def test_a_job_is_stopped_and_resumed_to_the_same_bits(tmp_path, monkeypatch):
    seen = []
    monkeypatch.chdir(tmp_path)
    job = parasol.run(out="a.h5", wait=False, callbacks=lambda _, row: seen.append(row), **LONG)
    monkeypatch.chdir("/")
    assert job.status == "running"
    with pytest.raises(TimeoutError):
        job.wait(timeout=0)
    job.stop()
    assert (job.status, job.load().status) == ("stopped", "interrupted")
    assert job.progress < 1
    with pytest.raises(parasol.RunError, match="was stopped"):
        job.wait()
    run = job.resume().wait()
    assert (job.status, job.progress) == ("finished", 1)
    cli.Run(run.path).assert_same_bits(cli.Run(parasol.run(out=tmp_path / "b.h5", **LONG).path))
    assert [row["gap"] for row in seen] == cli.Run(run.path)["evals/gap"].tolist()


def test_bad_input_is_raised_by_the_call_that_gave_it(tmp_path):
    with pytest.raises(parasol.InputError, match="did you mean '--workers'"):
        parasol.run(wrokers=2, out=tmp_path / "a.h5", wait=False)
    job = parasol.run(out=tmp_path / "a.h5", wait=False, workers=1, cluster__crash="0@1", **SHORT)
    with pytest.raises(parasol.RunError, match="every worker has crashed"):
        job.wait()
    assert job.status == "failed"


def test_callbacks_get_each_evaluation_of_a_sweep_and_none_of_a_replaced_run(tmp_path):
    seen = []

    def note(run, row):
        seen.append((run.seed, row["version"], row["gap"]))

    runs = parasol.sweep(seed=[1, 2], out=tmp_path / "s", callbacks=[note], **SHORT)
    files = {run.seed: cli.Run(run.path) for run in runs}
    assert sorted(seen) == [
        (seed, *row)
        for seed, file in files.items()
        for row in zip(file["evals/version"], file["evals/gap"], strict=True)
    ]
    seen.clear()
    parasol.run(seed=3, out=runs[0].path, force=True, callbacks=note, **SHORT)
    assert {seed for seed, *_ in seen} == {3}


def test_an_error_in_a_callback_stops_the_run_with_a_checkpoint(tmp_path):
    with pytest.raises(ZeroDivisionError):
        parasol.run(
            problem="beale",
            clock="real",
            max_time=1000,
            log_every=1000,
            out=tmp_path / "a.h5",
            callbacks=lambda *_: 1 / 0,
        )
    assert parasol.Run(tmp_path / "a.h5").status == "interrupted"
    assert (tmp_path / "a.h5.checkpoint").exists()


def test_a_terminal_gets_a_bar_and_the_end_of_python_stops_a_job(tmp_path):
    script = (
        "import parasol; real = dict(problem='beale', clock='real', log_every=1000)\n"
        "parasol.run(max_time=0.5, out='a.h5', **real)\n"
        "parasol.run(max_time=1000, out='b.h5', wait=False, **real)"
    )
    ours, theirs = pty.openpty()
    variables = os.environ | {"PYTHONPATH": str(cli.ROOT / "python")}
    termios.tcsetwinsize(theirs, (24, 100))
    subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=variables, stderr=theirs, check=True
    )
    # A terminal gives 4,095 bytes at a time, which may end inside a character of the bar.
    shown = os.read(ours, 1 << 16).decode(errors="replace")
    assert re.search(r"\r\|.*\| +\d+% .* left", shown)
    assert "progress\t" not in shown
    assert parasol.Run(tmp_path / "b.h5").status == "interrupted"


def test_a_job_that_is_killed_has_failed(tmp_path):
    job = parasol.run(out=tmp_path / "a.h5", wait=False, **LONG)
    job._process._popen.kill()
    with pytest.raises(parasol.RunError, match="code -9"):
        job.wait()
    assert job.status == "failed"


def test_a_killed_command_that_only_prints_says_so_too(tmp_path, monkeypatch):
    (tmp_path / "program").write_text("#!/bin/sh\nkill -9 $$")
    (tmp_path / "program").chmod(0o755)
    monkeypatch.setenv("PARASOL_BINARY", str(tmp_path / "program"))
    with pytest.raises(parasol.RunError, match="code -9"):
        output_of("sweep")


def test_output_that_looks_like_progress_is_passed_on(tmp_path, monkeypatch, capsys):
    (tmp_path / "program").write_text("#!/bin/sh\nprintf 'progress\\t3\\n'")
    (tmp_path / "program").chmod(0o755)
    monkeypatch.setenv("PARASOL_BINARY", str(tmp_path / "program"))
    assert call("run") == 0
    assert capsys.readouterr().err == "progress\t3\n"
