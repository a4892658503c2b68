"""By default, evaluations resolve the time to a target, and take a tenth of the work at most."""

import numpy as np
import pytest

from support.cli import Run, parasol, refusal
from support.sweeps import runs, sweep


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    random = np.random.default_rng(0)
    y = random.integers(0, 3, 50_000)
    x = 2 * random.normal(size=(3, 6))[y] + random.normal(size=(50_000, 6))
    path = tmp_path_factory.mktemp("data") / "blobs.npz"
    np.savez(path, x=x.astype("f4"), y=y)
    return path


def first_reaching(run, target, metric="test_accuracy"):
    return run["evals/samples"][np.argmax(run[f"evals/{metric}"] >= target)]


@pytest.mark.parametrize("setup", ["mlp:8 --lr 0.01", "mlp:8 --lr 0.001", "mlp:200,200 --lr 5e-5"])
def test_the_time_to_a_target_is_that_of_evaluating_every_commit(train, data, setup):
    flags = "--target 0.8 --epochs 3 --model", setup, "--data", data
    exact = first_reaching(train(*flags, "--eval-every 1"), 0.8)
    assert 0 < exact <= first_reaching(train(*flags), 0.8) <= 1.2 * exact + 128


def test_evaluations_take_a_tenth_of_the_passes_at_most(train, data):
    run = train("--model mlp:100,100 --epochs 8 --data", data)
    # A step is worth three forward passes. The first and last evaluation are always made.
    assert 0.04 < (len(run["evals/samples"]) - 2) * 10_000 / (3 * 8 * 40_000) < 0.1


def test_the_search_for_the_target_resumes_and_replays(train, data, tmp_path):
    flags = "--model mlp:8 --target 0.8 --data", data
    whole = train(*flags, "--max-commits 1000")
    commits = first_reaching(whole, 0.8) // 128 - 1
    stopped = train(*flags, "--keep-checkpoint --max-commits", commits)
    parasol("resume", stopped.path, "--max-commits 1000 --quiet")
    Run(stopped.path).assert_same_bits(whole)
    parasol("replay", whole.path, "--quiet --out", tmp_path / "again.h5")
    Run(tmp_path / "again.h5").assert_same_bits(whole, ["evals"])


def test_a_target_can_be_set_for_the_validation_set(train, data, tmp_path):
    flags = "--model mlp:8 --target 0.8 --target-set validation --eval-every 1 --data", data
    run = train(*flags, "--epochs 3 --data.validation 0.001")
    assert run["evals/val_accuracy"][-1] >= 0.8 > run["evals/val_accuracy"][:-1].max()
    assert "--data.validation" in refusal(tmp_path, "run --out new.h5", *flags)


def test_tuning_by_time_to_target_resolves_it_without_stopping(train, data, tmp_path):
    text = f"""data = "{data}"\nmodel = "mlp:8"\n[grid]\nlr = [0.001, 0.01]
[tune]\naxes = ["lr"]\ncriterion = "time-to-target"\ntarget = 0.8\nprune = "none\""""
    sweep(tmp_path, text=text)
    for part, metric in (("trials", "val_accuracy"), ("runs", "test_accuracy")):
        for run in runs(tmp_path, part):
            same = f"--model mlp:8 --lr {run.config['lr']} --seed {run.config['seed']}"
            dense = train(same, "--data.validation 0.1 --eval-every 1 --data", data)
            exact = first_reaching(dense, 0.8, metric)
            assert exact <= first_reaching(run, 0.8, metric) <= 1.2 * exact + 128
            run.assert_same_bits(dense, ["weights"])
