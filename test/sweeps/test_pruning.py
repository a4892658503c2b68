"""Gradient descent on x² + xy + y² from (1, 1) has the gap 3 (1 - 3 lr)^(2 steps). A problem this
small is evaluated in step with its training, so a trial stops just where it is told to."""

import re

import numpy as np
import pytest

from support.cli import parasol, refusal
from support.sweeps import manifest, runs, stamps, sweep

DESCENT = """
problem = "quadratic"
start = [1, 1]
optimizer = "sgd"
workers = 1
steps = {steps}
eval-every = 1
cluster = "identical"
[grid]
seed = [1]
lr = {rates}
[tune]
axes = ["lr"]
"""
TO_TARGET = 'criterion = "time-to-target"\ntarget = 1e-3\n'
RATES = [0.001, 0.01, 0.1, 0.3, 0.6]


def trials_by_rate(folder):
    rates = {e.get("identity"): e["settings"].get("lr") for e in manifest(folder)["runs"]}
    return {rates[run.attrs["identity"]]: run for run in runs(folder, "trials")}


def chosen(folder):
    return [(choice["values"], choice["score"]) for choice in manifest(folder)["choices"]]


def test_a_trial_stops_once_it_is_past_the_best_time(tmp_path):
    text = DESCENT.format(steps=400, rates=RATES) + TO_TARGET
    done = sweep(tmp_path, "--threads 1", text=text)
    assert "2 finished, 4 pruned" in done.stdout
    steps = {rate: run["evals/samples"][-1] for rate, run in trials_by_rate(tmp_path).items()}
    # The middle goes first, and takes 12 steps. Then 0.3 takes 2, and each other needs one more.
    assert steps == {0.1: 12, 0.3: 400, 0.01: 3, 0.6: 3, 0.001: 3}
    assert {path.suffix for path in (tmp_path / "out/trials").iterdir()} == {".h5"}
    assert "2 finished, 4 pruned" in parasol("status", tmp_path / "out").stdout
    assert parasol("table --trials", tmp_path / "out").stdout.count("1/1 pruned") == 4
    before = stamps(tmp_path)
    assert "4 pruned; 0 started" in sweep(tmp_path, text=text).stdout
    assert stamps(tmp_path) == before


def by_the_clock(text, seconds, period):
    return re.sub(
        r"steps = \d+\neval-every = 1", f"max-time = {seconds}\neval-seconds = {period}", text
    )


@pytest.mark.parametrize(
    ("rates", "winner", "steps"),
    [
        # 0.1 takes 12 steps, so it is seen at 15. The others' next chance would be at 20.
        ([0.01, 0.1, 0.6], "0.1", {0.01: 15, 0.1: 100, 0.6: 15}),
        # 0.105 is seen at 15 too, and ends lower.
        ([0.01, 0.1, 0.105], "0.105", {0.01: 15, 0.1: 100, 0.105: 100}),
    ],
)
def test_a_trial_stops_once_its_next_evaluation_would_be_too_late(tmp_path, rates, winner, steps):
    text = by_the_clock(DESCENT.format(steps=1, rates=rates), 1, 0.05) + TO_TARGET
    sweep(tmp_path, "--threads 1", text=text)
    assert chosen(tmp_path) == [({"lr": winner}, pytest.approx(0.15))]
    trials = trials_by_rate(tmp_path)
    assert {rate: run["evals/samples"][-1] for rate, run in trials.items()} == steps


def test_a_pruned_trial_goes_on_when_the_winner_is_taken_away(tmp_path):
    sweep(tmp_path, text=DESCENT.format(steps=50, rates=RATES) + TO_TARGET)
    sweep(tmp_path, text=DESCENT.format(steps=50, rates=[0.001, 0.01, 0.6]) + TO_TARGET)
    # 3 · 0.64^n is below 0.001 from n = 18.
    assert chosen(tmp_path) == [({"lr": "0.6"}, pytest.approx(0.18))]
    assert {path.suffix for path in (tmp_path / "out/trials").iterdir()} == {".h5"}


@pytest.mark.parametrize("period", [None, 0.037])
@pytest.mark.parametrize("seed", range(4))
def test_the_winners_are_those_of_full_trials(tmp_path, seed, period):
    """With noise, several seeds, ties, misses and late divergence."""
    draws = np.random.default_rng(seed)
    rates = sorted(
        {round(float(rate), 3) for rate in np.geomspace(0.01, 0.5, 6) * draws.uniform(0.8, 1.2, 6)}
    )
    text = DESCENT.format(steps=60, rates=rates).replace("workers = 1", "workers = 3")
    text = text.replace('"identical"', '"stragglers"') + 'criterion = "time-to-target"\n'
    text += f"target = {10 ** draws.uniform(-4, -1)}\nseeds = {[*range(10, 11 + seed % 3)]}\n"
    text = by_the_clock(text, 0.6, period) if period else text
    flags = (
        "--rule downpour,agn --noise 0.1 --schedule step --schedule.every 45 --schedule.factor 1.6"
    )
    found = []
    for prune in ("exact", "none"):
        (tmp_path / prune).mkdir()
        done = sweep(tmp_path / prune, flags, text=text + f'prune = "{prune}"')
        assert ("pruned" in done.stdout) == (prune == "exact")
        found.append(chosen(tmp_path / prune))
    assert found[0] == found[1]
    for pruned, whole in zip(runs(tmp_path / "exact"), runs(tmp_path / "none"), strict=True):
        pruned.assert_same_bits(whole)


def test_halving_doubles_the_budget_of_the_better_half(tmp_path):
    rates = [0.001, 0.002, 0.004, 0.008, 0.016, 0.032, 0.064, 0.128]
    sweep(tmp_path, text=DESCENT.format(steps=40, rates=rates) + 'prune = "halving"')
    trials = trials_by_rate(tmp_path)
    assert [trials[rate]["evals/samples"][-1] for rate in rates] == [10] * 4 + [20] * 2 + [40] * 2
    assert chosen(tmp_path) == [({"lr": "0.128"}, pytest.approx(3 * (1 - 3 * 0.128) ** 80))]


def test_halving_goes_back_if_all_who_are_left_diverge(tmp_path):
    text = DESCENT.format(steps=400, rates=[1e-5, 1e-4, 0.02, 0.03]) + 'prune = "halving"'
    sweep(tmp_path, "--schedule step --schedule.every 210 --schedule.factor 1000", text=text)
    statuses = {rate: run.status for rate, run in trials_by_rate(tmp_path).items()}
    assert statuses == {1e-5: "interrupted", 1e-4: "finished", 0.02: "diverged", 0.03: "diverged"}
    assert chosen(tmp_path)[0][0] == {"lr": "0.0001"}


def test_processes_that_share_a_folder_prune_together(tmp_path, start):
    (tmp_path / "sweep.toml").write_text(DESCENT.format(steps=2000, rates=RATES) + TO_TARGET)
    words = ("sweep", tmp_path / "sweep.toml", "--threads 1 --quiet --out", tmp_path / "out")
    for process in [start(*words) for _ in range(3)]:
        assert process.wait(60) == 0
    assert chosen(tmp_path) == [({"lr": "0.3"}, pytest.approx(0.02))]
    assert "2 finished, 4 pruned" in parasol("status", tmp_path / "out").stdout


@pytest.mark.parametrize(
    ("more", "message"),
    [('prune = "halving"', "halving needs a curve"), ('prune = "median"', "exact, halving")],
)
def test_pruning_that_cannot_work_is_refused(tmp_path, more, message):
    text = DESCENT.format(steps=9, rates=RATES).replace("eval-every = 1", "eval-every = 0")
    (tmp_path / "sweep.toml").write_text(text + more)
    assert message in refusal(tmp_path, "sweep sweep.toml --out out")
