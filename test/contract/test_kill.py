"""The part of the contract that needs a process to kill."""

import random
import time

import pytest

from support.cli import PATIENCE, Run, parasol, wait_until, window_for


def kill_and_resume(start, path, flags, moments):
    """Kills the run up to three times, soon after a checkpoint. Returns how often."""
    checkpoint = path.with_name(path.name + ".checkpoint")

    def stamp():
        try:
            return checkpoint.stat().st_mtime_ns
        except FileNotFoundError:
            return None

    def await_checkpoint(process):
        old = stamp()
        wait_until(lambda: stamp() != old or process.poll() is not None)

    process = start("run", *flags, "--checkpoint-every 0.02 --quiet --out", path)
    kills = 0
    for _ in range(3):
        await_checkpoint(process)
        time.sleep(moments.uniform(0, 0.08))
        process.kill()
        # No wait for the process to be gone: resuming must work at once.
        kills += Run(path).status == "running"
        process = start("resume", path, "--quiet")
    assert process.wait(PATIENCE) == 0
    assert [file.name for file in path.parent.glob(path.name + "*")] == [path.name]
    return kills


# A kill tests the hosts. contract_test.cpp resumes every rule, so a third of them will do here.
# They are named, so that a new rule pushes none out.
RULES = "adag allreduce dcasgd diloco eamsgd fedavg gossip ringmaster ssp streaming-diloco"


@pytest.fixture(params=RULES.split())
def rule(request):
    return request.param


@pytest.fixture
def flags(rule, images):
    setup = f"--rule {rule} --window {window_for(rule, 7)} --model mlp:300,100 --batch-size 16"
    return setup, "--epochs 150 --retire --eval-every 2000 --data", images(203).folder


def test_killed_and_resumed_simulation_equals_the_uninterrupted_one(
    start, train, tmp_path, rule, flags
):
    cluster = "--cluster stragglers --cluster.latency 0.004 --cluster.bandwidth 1e8"
    path = tmp_path / "killed.h5"
    assert kill_and_resume(start, path, (*flags, cluster), random.Random(rule)) > 0
    Run(path).assert_same_bits(train(*flags, cluster))


def test_killed_and_resumed_real_run_replays(start, tmp_path, rule, flags):
    path, again = tmp_path / "killed.h5", tmp_path / "again.h5"
    assert kill_and_resume(start, path, (*flags, "--clock real"), random.Random(rule)) > 0
    run = Run(path)
    run.assert_whole()
    assert run.attrs["samples"] == 150 * 203
    parasol("replay", path, "--out", again)
    run.assert_same_bits(Run(again), ["weights", "commits", "evals", "order"])
