"""The settings that the thesis' 2-D figures need."""

import numpy as np
import pytest

from support.cli import Run, parasol

EASGD = "--problem quadratic --rule easgd --rule.alpha 0.2 --rule.every-step --optimizer sgd"
EARLY = f"{EASGD} --rule.early-stop --lr 0.05 --window 9 --workers 3 --start-spread 2"


def by_numpy(starts, centre, steps, early_stop):
    """Returns the final centre, and each round's steps by worker."""
    replicas, left, rounds = starts.copy(), [steps] * len(starts), []
    while any(left):
        sent, taken = np.zeros(2), {}
        for worker in np.flatnonzero(left):
            x = replicas[worker]
            for step in range(1, min(9, left[worker]) + 1):
                move, elastic = 0.05 * (x + x.sum()), 0.2 * (x - centre)
                x -= move + elastic
                taken[worker] = step
                if early_stop and np.linalg.norm(move) - np.linalg.norm(elastic) < 0.05:
                    break
            left[worker] -= taken[worker]
            sent += elastic
        centre = centre + sent
        rounds.append(taken)
    return centre, rounds


def starts_of(train, flags):
    """A step at rate 0 stays where it began."""
    return train(flags, "--lr 0 --steps 1").table("trajectory/workers").sort_values("worker")


@pytest.mark.parametrize("early_stop", [False, True])
def test_elastic_steps_and_early_ends_match_numpy(train, early_stop):
    starts = starts_of(train, "--problem quadratic --workers 3 --start-spread 2")[["x", "y"]]
    run = train(EARLY, "--steps 40 --cluster identical --rule.early-stop", str(early_stop))
    centre, rounds = by_numpy(starts.to_numpy(), np.array([-3.0, -2.0]), 40, early_stop)
    assert run["weights/final"] == pytest.approx(centre, rel=1e-10)
    assert (len({n for taken in rounds for n in taken.values()}) > 2) == early_stop
    # A round lasts as long as its longest window really took.
    longest = sum(max(taken.values()) for taken in rounds)
    assert run["commits/time"][-1] == pytest.approx(0.01 * longest)
    assert run["windows/computing"] == pytest.approx(0.01 * run["commits/steps"])


def test_early_ends_repeat_replay_and_resume(tmp_path, train):
    # Large enough for the compute pool.
    flags = f"{EARLY} --problem tridiagonal:9000 --lr 1 --start-spread 0.2 --cluster heavy-tailed"
    whole = train(flags, "--max-time 2 --threads 1")
    assert len(set(whole["commits/steps"])) > 1
    part = train(flags, "--max-time 0.025 --threads 3 --keep-checkpoint")
    parasol("resume", part.path, "--max-time 2")
    Run(part.path).assert_same_bits(whole, ["weights", "commits", "steps", "windows"])
    live = train(flags, "--cluster uniform --clock real --steps 30")
    for run in (whole, live):
        parasol("replay", run.path, "--force --out", tmp_path / "again.h5")


def test_starts_are_uniform_around_start(train):
    starts = starts_of(train, "--problem beale --start=10,-10 --start-spread 3 --workers 2000")
    offsets = starts[["x", "y"]].to_numpy() - [10, -10]
    assert 2.98 < abs(offsets).max() <= 3
    assert offsets.mean(axis=0) == pytest.approx([0, 0], abs=0.15)
    assert np.cov(offsets.T) == pytest.approx(np.diag([3, 3]), abs=0.25)
