import numpy as np
import pytest

QUADRATIC = "--problem quadratic --optimizer sgd --lr 0.01"
SHAPES = {
    "linear --schedule.final 0.1": lambda s: 1 - 0.9 * s / 240,
    "cosine": lambda s: (1 + np.cos(np.pi * s / 240)) / 2,
    "cosine --schedule.warmup 40 --schedule.samples 140": lambda s: np.where(
        s < 40, s / 40, (1 + np.cos(np.pi * np.minimum(1, (s - 40) / 100))) / 2
    ),
    "step --schedule.every 100 --schedule.factor 0.5": lambda s: 0.5 ** (s // 100),
    "exponential --schedule.every 100": lambda s: 0.1 ** (s / 100),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_schedule_reaches_the_servers_optimizer(train, shape):
    run = train(QUADRATIC, "--rule sync --workers 4 --steps 60 --schedule", shape)
    rates = 0.01 * SHAPES[shape](4 * np.arange(60))
    point = np.array([-3.0, -2.0])
    for rate in rates:
        point = point - rate * np.array([[2, 1], [1, 2]]) @ point
    np.testing.assert_allclose(run["weights/final"], point, rtol=1e-12)
    np.testing.assert_allclose(run["steps/lr"], rates[run["steps/step"]], rtol=1e-12)


@pytest.mark.parametrize("rule", ["downpour", "aeasgd", "averaging"])
@pytest.mark.parametrize(("workers", "window"), [(1, 1), (1, 7), (4, 1), (6, 5)])
def test_schedule_follows_samples_whatever_the_workers_and_window(
    train, images, rule, workers, window
):
    setup = f"--rule {rule} --workers {workers} --window {window} --cluster.jitter 0"
    run = train(setup, "--epochs 20 --batch-size 4 --schedule linear --data", images(96).folder)
    place = 1920 * (1 - run["steps/lr"] / 1e-3)
    processed = np.minimum(4 * workers * run["steps/step"], 1920)
    # A worker does not know of the windows that the others have yet to commit.
    assert np.abs(place - processed).max() <= 4 * window * (workers - 1) + 1e-6


@pytest.mark.parametrize("clock", ["sim", "real"])
def test_shared_budgets_end_the_run_for_all_at_once(train, clock):
    flags = f"{QUADRATIC} --window 3 --clock {clock}"
    assert len(train(flags, "--max-commits 10")["commits/worker"]) == 10
    assert train(flags, "--max-samples 100").attrs["samples"] == 102
    assert train(flags, "--max-commits 10 --steps 6").attrs["samples"] == 24
    timed = train(flags, "--max-time 0.5")
    timed.assert_whole()
    assert timed.attrs["reason"] == "reached max-time"
    assert timed["commits/time"].max() <= timed["order/time"][-1] == 0.5


def test_commits_at_the_very_deadline_count(train):
    assert train(QUADRATIC, "--max-time 0.3 --cluster.jitter 0").attrs["samples"] == 4 * 30


def test_a_round_cut_short_by_the_budget_is_flushed(train):
    run = train(QUADRATIC, "--rule sync --max-commits 6")
    assert run["evals/version"][-1] == 2
    assert run["evals/samples"][-1] == 6


def test_target_ends_a_simulated_run_at_the_first_evaluation_that_meets_it(train, images):
    flags = ("--target 0.6 --eval-every 64 --batch-size 8 --epochs 500 --data", images(90).folder)
    run = train(*flags, "--threads 1")
    assert run["evals/test_accuracy"][-1] >= 0.6 > run["evals/test_accuracy"][:-1].max()
    assert run["evals/samples"][-1] == run.attrs["samples"]
    run.assert_same_bits(train(*flags, "--threads 3"))


@pytest.mark.parametrize("clock", ["sim", "real"])
def test_target_of_a_problem_is_its_gap(train, clock):
    run = train(QUADRATIC, "--target 1e-6 --clock", clock)
    assert run["evals/gap"].min() <= 1e-6
    assert "only budget" in run.stderr


def test_missed_target_and_early_retirement_are_warned_of(train):
    assert "before the target" in train(QUADRATIC, "--target 1e-6 --steps 5").stderr
    assert (
        "retired 25% into" in train(QUADRATIC, "--cluster.speeds 4,1,1,1 --cluster.jitter 0").stderr
    )
    assert train(QUADRATIC).stderr == ""


def test_evaluations_follow_samples_or_seconds(train):
    flags = f"{QUADRATIC} --workers 2 --steps 50 --cluster.jitter 0"
    assert list(train(flags, "--eval-every 30")["evals/samples"]) == [0, 30, 60, 90, 100]
    assert list(train(flags, "--eval-every 0")["evals/samples"]) == [100]
    times = train(flags, "--eval-seconds 0.1")["evals/time"]
    assert list(times) == [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.5]
