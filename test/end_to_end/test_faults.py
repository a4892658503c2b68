"""Signals, kills, full disks and readers."""

import fcntl
import os
import random
import signal
import time

import h5py
import pytest

from support.cli import LIBRARIES, PATIENCE, Run, parasol, refusal, size_limit, wait_until

ENDLESS = "run --problem tridiagonal:100000 --steps 1e9 --quiet"


def rows(path):
    if not path.exists():
        return 0
    with h5py.File(path) as file:
        return len(file["commits/worker"])


@pytest.mark.parametrize("clock", ["sim", "real"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signal_leaves_a_whole_file_without_waiting_for_a_window(start, tmp_path, clock, number):
    path = tmp_path / "run.h5"
    process = start(ENDLESS, "--rule easgd --window 1e6 --clock", clock, "--out", path)
    wait_until(path.exists)
    process.send_signal(number)
    assert process.wait(PATIENCE) == 128 + number
    run = Run(path)
    run.assert_whole()
    assert run.status == "interrupted"
    assert len(run["weights/final"]) == 100000
    assert sorted(file.name for file in tmp_path.iterdir()) == ["run.h5", "run.h5.checkpoint"]


def test_stalled_terminal_stops_neither_checkpoints_nor_signals(start, tmp_path):
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)))
    path = tmp_path / "run.h5"
    flags = "run --problem tridiagonal:100000 --steps 1e9 --checkpoint-every 1.5 --out"
    process = start(flags, path, stderr=writer)
    wait_until((tmp_path / "run.h5.checkpoint").exists)
    process.terminate()
    wait_until(lambda: Run(path).status == "interrupted")
    os.close(reader)
    os.close(writer)
    assert process.wait(PATIENCE) == 143


def test_file_opens_after_a_kill_at_any_moment(start, tmp_path):
    moments = random.Random(17)
    for attempt in range(10):
        path = tmp_path / f"run{attempt}.h5"
        # Each checkpoint publishes the file, so most kills fall inside a write.
        process = start("run --problem beale --steps 1e9 --checkpoint-every 0.01 --out", path)
        wait_until(path.exists)
        time.sleep(moments.uniform(0, 0.4))
        process.kill()
        process.wait()
        run = Run(path)
        run.assert_whole()
        assert run.status == "running"


def test_file_grows_while_a_reader_holds_it_open(start, tmp_path):
    path = tmp_path / "run.h5"
    process = start(ENDLESS, "--out", path)
    wait_until(lambda: rows(path) > 0)
    with h5py.File(path) as held:
        before = held["commits/norm"][:]
        wait_until(lambda: rows(path) > len(before))
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 130
        assert (held["commits/norm"][:] == before).all()
    assert (Run(path)["commits/norm"][: len(before)] == before).all()


@pytest.mark.parametrize("clock", ["sim", "real"])
def test_full_disk_names_the_path_and_keeps_the_last_good_file(tmp_path, clock):
    path = tmp_path / "run.h5"
    flags = ("run --problem beale --steps 1e9 --quiet --force --clock", clock, "--out", path)
    done = parasol(*flags, code=1, preexec_fn=size_limit(3_000_000))
    assert done.stderr == f"parasol: cannot write {path}: File too large\n"
    Run(path).assert_whole()

    before = path.read_bytes()
    assert str(path) in parasol(*flags, code=1, preexec_fn=size_limit(1000)).stderr
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


@pytest.fixture(params=["with locks", "without locks"])
def environment(request):
    if request.param == "with locks":
        return os.environ
    shim = LIBRARIES / "libparasol_no_locks.so"
    assert shim.exists()
    return {**os.environ, "LD_PRELOAD": str(shim), "HDF5_USE_FILE_LOCKING": "TRUE"}


def test_live_run_is_protected_and_a_killed_one_is_not(start, tmp_path, environment):
    path = tmp_path / "run.h5"
    process = start(ENDLESS, "--out", path, env=environment)
    wait_until(path.exists)
    short = ("run --problem beale --force --out", path)
    for words in (short, ("resume", path)):
        message = parasol(*words, code=2, env=environment).stderr
        assert f"still running, as process {process.pid}" in message
    process.kill()
    parasol(*short, env=environment)
    assert "already finished" in parasol("resume", path, env=environment).stdout
    assert "--force" in refusal(tmp_path, "run --problem beale --out", path)
