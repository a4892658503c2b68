"""Faulty workers and aggregators inside runs of the built-in rules."""

import subprocess

import numpy as np
import pytest

import parasol as package
from parasol.positions import positions
from support.cli import PATIENCE, Run, command, parasol, refusal, rule_names

BOWL = "--problem tridiagonal:4 --start 1,2,3,4 --optimizer sgd --lr 0.1"
START = np.array([1.0, 2, 3, 4])
AVERAGE = {
    *("averaging", "des-loc", "diloco", "easgd", "fedavg", "fedbuff", "rennala", "slowmo"),
    *("softsync", "streaming-diloco", "sync"),
}


def final(run):
    return run.column("weights/final")


def sweep(folder, **settings):
    usual = {"problem": "tridiagonal:4", "start": START, "optimizer": "sgd", "lr": 0.1}
    return package.sweep(usual | settings, out=folder / "runs", quiet=True)


def test_each_rule_refuses_an_aggregator_or_withstands_nan(tmp_path):
    accepted = set()
    for rule in rule_names():
        out = tmp_path / f"{rule}.h5"
        words = f"--rule {rule} --workers 8 --faulty 2 --attack nan --aggregator median"
        done = subprocess.run(
            command("run", BOWL, words, "--steps 100 --quiet --out", out),
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        if done.returncode == 2:
            assert f"rule {rule} " in done.stderr
            assert any(word in done.stderr for word in ("aggregator", "faulty", "attack"))
            continue
        assert done.returncode == 0, done.stderr
        run = Run(out)
        assert run["evals/gap"][-1] < run["evals/gap"][0], rule
        assert set(run["steps/worker"]) == set(range(6))
        accepted.add(rule)
    assert accepted >= AVERAGE


def test_no_trimming_and_no_clipping_are_the_mean(tmp_path):
    rules = ["sync", "averaging", "rennala", {"name": "fedbuff", "power": 0, "buffer": 4}]
    same = [{"name": "trimmed-mean", "f": 0}, {"name": "centred-clipping", "radius": 1e300}]
    runs = sweep(tmp_path, grid={"rule": rules, "aggregator": ["mean", *same]}, noise=1, steps=12)
    assert len(runs) == 12
    for run in runs:
        plain = runs.where(rule=run.settings["rule"], aggregator="mean").one()
        np.testing.assert_allclose(final(run), final(plain), rtol=1e-12)


def test_equal_honest_workers_outvote_the_others_also_on_shards_and_after_crashes(tmp_path, train):
    flip = {"name": "sign-flip", "scale": 1e6}
    cases = [
        (0, "nan", "mean", 1),
        (2, flip, "median", 2),
        (2, flip, "krum", 1),
        (2, flip, {"name": "geometric-median", "passes": 100, "smoothing": 1e-14}, 1),
        (2, "nan", "centred-clipping", 1),
    ]
    names = ("faulty", "attack", "aggregator", "servers")
    paired = dict(zip(names, map(list, zip(*cases, strict=True)), strict=True))
    runs = sweep(tmp_path, paired=[paired], rule="averaging", window=2, workers=7, steps=20)
    assert len(runs) == len(cases)
    expected = final(runs.where(aggregator="mean").one())
    for run in runs:
        np.testing.assert_allclose(final(run), expected, rtol=1e-9)
    # Four are left, too few to trim two from each end.
    crashed = train(
        BOWL,
        "--rule averaging --window 2 --workers 7 --steps 20 --faulty 2 --attack sign-flip",
        "--aggregator trimmed-mean --cluster.crash 0@0.02,1@0.03,6@0.01",
    )
    np.testing.assert_allclose(crashed["weights/final"], expected, rtol=1e-9)


def test_worker_momentum_comes_before_the_attack(train):
    words = "--problem quadratic --start 1,2 --optimizer sgd --lr 0.1 --rule sync --workers 4"
    run = train(words, "--steps 9 --rule.worker-momentum 0.9 --faulty 1 --attack sign-flip")
    point, velocity = np.array([1.0, 2]), 0
    for _ in range(9):
        velocity = 0.9 * velocity + 0.1 * np.array([[2, 1], [1, 2]]) @ point
        point = point - 0.1 * (3 - 1) / 4 * velocity
    np.testing.assert_allclose(run["weights/final"], point, rtol=1e-12)


def test_committed_weights_are_flipped_as_a_change(train):
    words = "--problem quadratic --start 1,2 --optimizer sgd --lr 0.1 --rule averaging --steps 1"
    run = train(words, "--faulty 1 --attack sign-flip")
    # The gradient is (4, 5), and three workers of four step down it.
    np.testing.assert_allclose(run["weights/final"], [1 - 0.2, 2 - 0.25])


def test_nan_without_an_aggregator_diverges(train):
    run = train(BOWL, "--rule downpour --faulty 1 --attack nan", code=3)
    assert run["commits/worker"][-1] == 3


def test_a_short_last_round_is_left_out_and_a_faulty_majority_is_told(train):
    words = "--rule sync --workers 5 --faulty 2 --attack ipm --aggregator median"
    short = train(BOWL, words, "--max-commits 13")
    assert short["evals/version"][-1] == 2
    assert "warning" not in short.stderr
    # A step's place among the commits counts those of faulty workers too.
    places = positions(package.Run(short.path), "steps", "commits")
    assert list(places) == list(np.flatnonzero(short["commits/worker"] < 3) + 1)
    crashed = train(BOWL, words, "--steps 5 --cluster.crash 0@0.001")
    assert "in 5 of 5 rounds, more commits were faulty" in crashed.stderr


def test_a_run_with_state_resumes_and_replays(train, tmp_path):
    words = (
        f"{BOWL} --noise 1 --rule sync --rule.worker-momentum 0.9 --workers 9 --faulty 2 "
        "--attack mimic --aggregator centred-clipping --aggregator.radius 0.02 "
        "--aggregator.first bucketing"
    )
    whole = train(words, "--max-commits 90")
    half = train(words, "--max-commits 40 --keep-checkpoint")
    parasol("resume", half.path, "--max-commits 90")
    Run(half.path).assert_same_bits(whole, ["weights", "commits"])
    parasol("replay", whole.path, "--out", tmp_path / "again.h5")
    Run(tmp_path / "again.h5").assert_same_bits(whole, ["weights", "order"])
    assert whole.attrs["aggregator_hash"] != whole.attrs["attack_hash"]


def test_honest_workers_divide_the_data_and_the_others_flip_all_of_it(train, images):
    data = images(90)
    words = "--model mlp: --rule sync --optimizer sgd --lr 1 --workers 4 --batch-size 30 --steps"
    words = f"--data {data.folder} --data.partition label {words}"
    flips = "--faulty 1 --attack label-flip"
    # With a class for each of the three, their mean gradient is that of the whole set.
    nan = train(words, "3 --faulty 1 --attack nan --aggregator centred-clipping")
    alone = train(words.replace("--workers 4", "--workers 3"), "3")
    np.testing.assert_allclose(nan["weights/final"], alone["weights/final"], atol=1e-6)
    # Alone, a fast faulty worker learns to swap the outer classes.
    words = f"--data {data.folder} --model mlp: --rule downpour --lr 0.05 --workers 2 --epochs 100"
    swapped = train(words, flips, "--cluster.speeds 0.0001,1")
    x, y = data.splits["train"]
    weights = swapped["weights/final"]
    predicted = (x @ weights[:48].reshape(3, 16).T + weights[48:]).argmax(axis=1)
    assert (predicted == 2 - y).mean() > 0.8


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--attack nan", "attack has no effect without faulty workers"),
        ("--faulty 4 --attack nan", "fewer than that"),
        ("--faulty 1 --attack alie --rule downpour", "needs a round or a buffer"),
        ("--faulty 1 --attack label-flip", "one class for each example"),
        ("--faulty 2 --attack nan --aggregator trimmed-mean", "leaves none"),
        ("--aggregator median --aggregator.f 1", "aggregator.f has no effect"),
        ("--aggregator krum --servers 2", "needs the whole vector"),
    ],
)
def test_bad_input(tmp_path, words, message):
    rule = "" if "--rule" in words else "--rule sync"
    assert message in refusal(tmp_path, "run", BOWL, rule, words, "--out a.h5")
