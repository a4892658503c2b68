"""The problems of theory papers. A gradient is read off one step of SGD at rate 1."""

import numpy as np
import pytest

from support.cli import parasol, refusal

STEP = "--optimizer sgd --lr 1 --steps 1"


@pytest.mark.parametrize("problem", ["least-squares:6", "logistic:40x6"])
def test_the_gap_is_the_loss_above_where_gradient_descent_ends(train, problem):
    run = train("--optimizer sgd --lr 0.5 --workers 1 --steps 3000 --problem", problem)
    evals = run.table("evals")
    assert evals.grad_norm.iloc[-1] < 1e-12
    assert evals.gap.iloc[0] > 0.01
    np.testing.assert_allclose(evals.gap, evals.loss - evals.loss.iloc[-1], rtol=0, atol=1e-14)
    assert 0 <= evals.gap.iloc[-1] < 1e-22


@pytest.mark.parametrize("problem", ["least-squares:2", "logistic:9x2"])
def test_the_gradient_matches_central_differences(train, problem):
    step = train(STEP, "--workers 1 --start=0,0 --problem", problem)["weights/final"]
    grid = parasol("surface", problem, "--region=-1e-5,1e-5,-1e-5,1e-5 --points 3").stdout
    values = np.loadtxt(grid.splitlines(), delimiter=",")
    slopes = np.array([values[1, 2] - values[1, 0], values[2, 1] - values[0, 1]]) / 2e-5
    np.testing.assert_allclose(-step, slopes, rtol=0, atol=1e-9)


def test_logistic_regression_starts_at_a_coin_toss(train):
    assert train("--problem logistic:3 --steps 1")["evals/loss"][0] == pytest.approx(np.log(2))


@pytest.mark.parametrize("problem", ["least-squares:6", "logistic:6"])
def test_sampled_rows_are_unbiased(train, problem):
    def step(rows):
        return train(STEP, "--workers 1 --problem", problem, rows)["weights/final"]

    exact = step("")
    assert 0 < abs(step("--rows-per-step 400000") - exact).max() < 0.01
    assert abs(step("--rows-per-step 1") - exact).max() > 0.1


def test_workers_have_their_own_optima_around_the_common_one(train):
    flags = "--problem quadratic --heterogeneity 3 --workers 5 --optimizer sgd --lr 0.3 --steps 200"
    optima = train(flags, "--rule ensemble")["weights/members"].reshape(5, 2)
    tilts = optima @ [[2, 1], [1, 2]]
    assert np.sqrt(np.mean(tilts**2)) == pytest.approx(3)
    np.testing.assert_allclose(tilts.mean(axis=0), 0, atol=1e-12)
    assert train(flags, "--rule sync")["evals/gap"][-1] < 1e-25


def test_heavy_tailed_noise_is_students_t(train):
    flags = STEP, "--workers 1 --problem tridiagonal:200000"
    noise = train(*flags, "--noise 3 --noise-tail 2")["weights/final"][1:] / 3
    # With two degrees of freedom the distribution has a closed form.
    for t in (-20, -2, 0, 0.5, 5):
        below = 0.5 + t / (2 * np.sqrt(2 + t * t))
        error = np.sqrt(below * (1 - below) / len(noise))
        assert (noise < t).mean() == pytest.approx(below, abs=4 * error)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--problem logistic", "needs a size"),
        ("--problem logistic:3x", "needs a size"),
        ("--problem least-squares:1x2x3", "needs a size"),
        ("--problem least-squares:100000", "rows times variables"),
        ("--problem beale --noise-tail 2", "while noise is 0"),
        ("--problem beale --rows-per-step 2", "has no rows"),
        ("--problem beale --heterogeneity 1 --workers 1", "on one worker"),
        ("--heterogeneity 1", "without a problem"),
        ("--compression.fraction 0.1", "compression none does not take"),
        ("--compression topk", "did you mean 'top-k'"),
    ],
)
def test_bad_settings_are_refused(tmp_path, flags, message):
    assert message in refusal(tmp_path, "run --out run.h5", flags)
