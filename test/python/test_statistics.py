import math
import subprocess
import sys
from statistics import NormalDist

import numpy as np
import pytest
from scipy import stats

import parasol
from parasol.intervals import t_quantile
from support.cli import ROOT


@pytest.mark.parametrize("confidence", [0.5, 0.95, 0.99])
def test_quantiles_match_their_closed_forms(confidence):
    expected = {
        1: math.tan(math.pi * confidence / 2),
        2: confidence * math.sqrt(2 / (1 - confidence**2)),
        1e12: NormalDist().inv_cdf((1 + confidence) / 2),
    }
    assert {n: t_quantile(confidence, n) for n in expected} == pytest.approx(expected, rel=1e-7)


def test_starting_a_command_does_not_import_scipy():
    script = "import sys, parasol.cli; sys.exit('scipy' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], cwd=ROOT / "python", check=True)


@pytest.mark.parametrize("seed", range(20))
def test_intervals_match_scipy(seed):
    random = np.random.default_rng(seed)
    count = random.integers(2, 12)
    a, b = random.lognormal(size=(2, count))
    c = random.normal(scale=5, size=count + 2)

    def check(found, result, transform=lambda ends: ends):
        expected = transform(np.array(result.confidence_interval()))
        assert [found.low, found.high] == pytest.approx(expected, rel=1e-6)

    check(parasol.interval(a), stats.ttest_1samp(a, 0))
    paired = parasol.difference(dict(enumerate(a)), reversed(list(enumerate(b))))
    check(paired, stats.ttest_rel(a, b))
    unpaired = parasol.difference(enumerate(a), enumerate(c))
    check(unpaired, stats.ttest_ind(a, c, equal_var=False))
    assert (paired.paired, unpaired.paired) == (True, False)
    check(parasol.ratio(enumerate(a), enumerate(b)), stats.ttest_rel(np.log(a), np.log(b)), np.exp)


def test_no_value_is_dropped():
    assert math.isnan(parasol.interval([1, 2, math.inf]).mean)
    assert math.isnan(parasol.difference({1: 1, 2: math.nan}, {1: 0, 3: 0}).mean)
    assert math.isnan(parasol.ratio({1: 1, 2: math.inf}, {1: 1, 2: 1}).mean)
    assert math.isnan(parasol.interval([3]).low)


def test_measures_by_hand(write_run):
    run = parasol.Run(write_run([0, 0.9, 0.99, 0.9]))
    slower = parasol.Run(write_run([0, 0.1, 0.2, 0.95]))
    assert (parasol.final(run), parasol.best(run)) == (0.9, 0.99)
    assert [parasol.time_to_target(run, t) for t in (0, 0.9, 0.95, 1)] == [0, 1, 2, math.inf]
    assert parasol.speed_up(run, slower, 0.9) == 3
    assert math.isnan(parasol.speed_up(run, slower, 0.99))
    # log10 of the error is 0, -1, -2, -1.
    assert parasol.area(run) == pytest.approx((-0.5 - 1.5 - 1.5) / 3)

    cut = parasol.Run(write_run([0, 0.9], status="interrupted"))
    assert all(map(math.isnan, [parasol.final(cut), parasol.time_to_target(cut, 0.95)]))


def test_no_error_at_all_counts_as_the_least_that_can_be_measured(write_run):
    losses = {"test_loss": [10, 1, 0.0], "time": [0, 3, 4.0]}
    run = parasol.Run(write_run([0, 0.9, 1], attrs={"test_labels": 50}, evals=losses))
    # log10 of the error is 0, -1, and for half a label in 50, -2.
    assert parasol.area(run) == pytest.approx((3 * -0.5 - 1.5) / 4)
    floor = math.log10(10 * 2**-52)
    assert parasol.area(run, "test_loss") == pytest.approx((3 * 0.5 + floor / 2) / 4)
    with pytest.raises(parasol.InputError, match="below 0"):
        parasol.area(parasol.Run(write_run([0, 0], evals={"test_loss": [1, -1]})), "test_loss")


def test_a_direction_is_declared_or_given_but_never_guessed(write_run):
    columns = dict.fromkeys(["test_f1", "test_in_accuracy", "test_other_loss"], (0.2, 0.9, 0.1))
    declared = {"higher_is_better": "test_f1", "lower_is_better": "test_in_accuracy"}
    run = parasol.Run(
        write_run([0] * 3, attrs=declared | {"target_metric": "test_f1"}, evals=columns)
    )
    assert (parasol.best(run), parasol.best(run, "test_in_accuracy")) == (0.9, 0.1)
    assert parasol.time_to_target(run, 0.8) == 1
    with pytest.raises(parasol.InputError, match="--higher-is-better or --lower-is-better"):
        parasol.table(run, metric="test_other_loss", target=0.15)
    frame = parasol.summary(run, metric="test_other_loss", target=0.15, higher_is_better=False)
    assert frame.time_to_target[0] == 2
    with pytest.raises(parasol.InputError, match="declare that higher"):
        parasol.best(run, higher_is_better=False)


def test_temporal_efficiency_by_hand(write_run):
    # Counted from the first step: 0, 0.5, 3 and 4 seconds. Nothing falls into [1, 3).
    run = parasol.Run(write_run([0], steps=[(10, 0.2), (13, 0.8), (10.5, 0.4), (14, 1)]))
    other = parasol.Run(write_run([0], steps=[(0, 0.5), (1, 0.5), (2, 0.5), (3.5, 0.5)]))
    time, accuracy = parasol.training_curve(run, width=2)
    assert time.tolist() == [0, 2, 3, 4]
    assert accuracy == pytest.approx([0.3, 0.8, 0.9, 1])
    assert parasol.temporal_efficiency(run, other, width=2) == pytest.approx((1.1 + 0.85) / 1.5)
