"""Budgets and schedules follow the samples of all workers, however unequal those are."""

import numpy as np
import pytest

from support.cli import Run, parasol, refusal

QUADRATIC = "--problem quadratic --optimizer sgd --lr 0.01"
UNEQUAL = "--model mlp:4 --workers 3 --data.shares 10,10,4 --batch-size 4 --cluster.speeds 3,1,1"


def test_epochs_keep_small_and_fast_workers_in_every_round(train, images):
    run = train(UNEQUAL, "--rule averaging --window 2 --epochs 5 --data", images(96).folder)
    # 480 samples are 20 rounds of three windows of 8.
    assert list(run["workers/commits"]) == [20, 20, 20]
    assert run.attrs["reason"] == "completed all epochs"


@pytest.mark.parametrize("budget", ["--epochs 5", "--max-samples 480"])
def test_retire_gives_each_worker_its_share(train, images, budget):
    run = train(UNEQUAL, budget, "--retire --data", images(96).folder)
    assert list(run["workers/samples"]) == [5 * 40, 5 * 40, 5 * 16]


def test_steps_are_each_workers_own_unless_nobody_retires(train):
    flags = f"{QUADRATIC} --workers 2 --steps 20 --cluster.speeds 3,1 --cluster.jitter 0"
    assert list(train(flags)["workers/steps"]) == [20, 20]
    assert list(train(flags, "--retire false")["workers/steps"]) == [30, 10]


@pytest.mark.parametrize("budget", ["--epochs 2", "--max-samples 192"])
def test_a_window_is_cut_to_a_workers_share_of_the_budget(train, images, budget):
    flags = "--model mlp:4 --batch-size 4", budget, "--data", images(96).folder
    asked = train(*flags, "--rule averaging --window 1000")
    assert list(asked["workers/samples"]) == [48] * 4
    assert "so it is 12" in asked.attrs["warnings"]
    assert list(train(*flags, "--rule diloco")["commits/steps"]) == [12] * 4


def test_more_epochs_equal_one_longer_run(train, images):
    flags = UNEQUAL, "--window 3 --data", images(96).folder
    run = train(*flags, "--epochs 2 --keep-checkpoint")
    parasol("resume", run.path, "--epochs 5 --quiet")
    Run(run.path).assert_same_bits(train(*flags, "--epochs 5"), ["weights", "commits"])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--max-time 1 --retire", "retire has no effect"),
        ("--rule fedbuff --optimizer.momentum 0.9", "each step resets it"),
        ("--schedule.pace equal", "at a constant rate"),
        ("--rule sync --optimizer.reset", "no windows of optimizer steps"),
        ("--target 1 --target-set test", "without a model"),
    ],
)
def test_a_setting_without_effect_is_refused(tmp_path, flags, message):
    assert message in refusal(tmp_path, "run --problem beale --out run.h5", flags)


def schedule_error(run, budget):
    """How far a linear decay is from the share of the budget that was processed at each step."""
    steps = run.table("steps").sort_values("time")
    return abs(1 - steps.lr.to_numpy() / 0.01 - np.arange(len(steps)) / budget).max()


@pytest.mark.parametrize(
    "setup",
    [
        "--rule gossip --cluster.speeds 1,1,0.2,0.2",
        "--rule gossip --workers 16 --cluster.speed-exponent 1 --cluster.latency 0.01",
        "--rule downpour --window 10 --cluster.speeds 1,1,0.2,0.2",
        "--rule aeasgd --window 10 --cluster.speeds 1,0.1,0.1,0.1",
        "--window 20 --workers 40 --cluster.pause " + ",".join(f"{w}@0..99" for w in range(2, 40)),
    ],
    ids=["gossip", "slow ring", "windows", "pull first", "idle"],
)
def test_a_schedule_follows_the_samples_really_processed(train, setup):
    run = train(QUADRATIC, "--schedule linear --max-samples 4000", setup)
    assert schedule_error(run, 4000) < 0.08
    assert (run["steps/lr"] == 0).mean() < 0.01


@pytest.mark.parametrize("speeds", ["1,1,1,1", "4,1,1,1"])
def test_the_first_window_follows_the_schedule_too(train, speeds):
    flags = "--schedule linear --max-samples 400 --window 100 --cluster.jitter 0 --cluster.speeds"
    steps = train(QUADRATIC, flags, speeds).table("steps").query("worker == 0 and step < 100")
    # A step at speed 1 takes 0.01 s.
    per_second = 100 * sum(map(int, speeds.split(",")))
    np.testing.assert_allclose(1 - steps.lr / 0.01, per_second * steps.time / 400, atol=0.06)


def test_a_worker_that_stalled_does_not_race_through_the_schedule(train):
    flags = "--schedule linear --max-samples 4000 --window 20 --cluster.pause 0@0.5..8"
    rates = train(QUADRATIC, flags).table("steps").query("worker == 0").lr.to_numpy()
    # Four workers take 80 of the 4000 samples in a window, give or take a window's 20.
    assert -np.diff(rates.reshape(-1, 20)[:, ::19]).min() / 0.01 <= 100 / 4000


def test_a_round_of_unequal_batches_shares_one_schedule(train, images):
    flags = "--rule fedavg --model mlp:4 --workers 4 --data.shares 45,1,1,1 --batch-size 30"
    run = train(flags, "--window 10 --lr 1 --schedule linear --epochs 15 --data", images(96).folder)
    # A step of all four takes 30 + 2 + 2 + 2 of the 1440 samples.
    np.testing.assert_allclose(run["steps/lr"], 1 - 36 * run["steps/step"] / 1440, atol=1e-12)


def test_a_decay_under_max_commits_counts_short_batches(train, images):
    flags = "--model mlp:4 --schedule linear --max-commits 40 --data", images(96).folder
    assert train(*flags).config["schedule"]["samples"] == 40 * 24


@pytest.mark.parametrize("rule", ["fedavg", "averaging", "slowmo", "diloco", "easgd"])
def test_the_result_is_that_of_the_last_whole_round(train, rule):
    flags = QUADRATIC, "--heterogeneity 1 --window 5 --cluster.speeds 4,3,2,1 --rule", rule
    whole = train(*flags, "--max-commits 20")["weights/final"]
    cut = train(*flags, "--max-samples 110 --eval-every 1")
    assert (cut["weights/final"] == whole).all()
    assert cut["evals/samples"][-1] == 110
    assert (train(*flags, "--max-samples 110 --last-round apply")["weights/final"] != whole).any()
    assert train(*flags, "--max-commits 3")["evals/version"][-1] == 1


def test_a_tiny_part_makes_no_more_commits_than_the_others(train, images):
    flags = "--model mlp:4 --workers 3 --data.shares 47,47,2 --cluster identical --max-time 0.2"
    run = train(flags, "--batch-size 47 --data", images(96).folder)
    assert list(run["workers/commits"]) == [20, 20, 20]


def test_a_run_without_an_update_says_that_it_is_untrained(train):
    assert "untrained" in train(QUADRATIC, "--rule diloco --max-time 0.1").attrs["warnings"]


@pytest.mark.parametrize("budget", ["--epochs 1", "--max-commits 8 --schedule linear"])
def test_seeds_with_other_parts_stay_in_one_row(images, tmp_path, budget):
    flags = "--rule fedavg --model mlp:4 --batch-size 16 --data.partition dirichlet --seed 1..5"
    parasol("sweep", flags, budget, "--data", images(200).folder, "--quiet --out", tmp_path / "s")
    assert len(parasol("table", tmp_path / "s", "--format csv").stdout.splitlines()) == 2
