"""Plain gradient descent on x² + xy + y² from (1, 1) multiplies the point by 1 - 3 lr at each step,
so every criterion has a closed form."""

import math

import numpy as np
import pytest

from support.cli import Images, parasol, refusal, write_idx
from support.sweeps import listed, manifest, runs, stamps, sweep

DESCENT = """
problem = "quadratic"
start = [1, 1]
optimizer = "sgd"
workers = 1
steps = 10
eval-every = 1
cluster = "identical"
[grid]
seed = [1, 2]
lr = {rates}
[tune]
axes = ["lr"]
"""


def gap(lr, steps):
    return 3 * (1 - 3 * lr) ** (2 * steps)


@pytest.mark.parametrize(
    ("criterion", "score", "counts"),
    [
        ("", gap(0.3, 10), "5 finished, 1 diverged"),
        ('criterion = "time-to-target"\ntarget = 1e-3', 0.02, "3 finished"),
        (
            'criterion = "time-to-target"\ntarget = 1e-3\nprune = "none"',
            0.02,
            "5 finished, 1 diverged",
        ),
        ('criterion = "area"', math.log10(gap(0.3, 5)), "5 finished, 1 diverged"),
    ],
)
def test_each_criterion_picks_the_best_rate_and_reruns_it(tmp_path, criterion, score, counts):
    done = sweep(tmp_path, text=DESCENT.format(rates=[0.1, 0.3, 0.5, 1e200]) + criterion)
    (choice,) = manifest(tmp_path)["choices"]
    assert choice["values"] == {"lr": "0.3"}
    assert choice["score"] == pytest.approx(score, rel=1e-9, abs=0)
    assert listed(tmp_path, "lr", "seed") == [(0.3, 1), (0.3, 2)]
    assert {seed for (seed,) in listed(tmp_path, "seed", trial=True)} == {1000}
    assert counts in done.stdout
    assert "warning" not in done.stdout


def test_a_new_seed_tunes_nothing_again(tmp_path):
    sweep(tmp_path, text=DESCENT.format(rates=[0.1, 0.3]))
    before = stamps(tmp_path)
    sweep(tmp_path, "--seed 1..3", text=DESCENT.format(rates=[0.1, 0.3]))
    assert before.items() < stamps(tmp_path).items()
    assert len(stamps(tmp_path)) == len(before) + 1


@pytest.mark.parametrize(("rates", "advice"), [([0.1, 0.2], "higher"), ([0.4, 0.5], "lower")])
def test_a_best_value_at_the_edge_is_warned_of_everywhere(tmp_path, rates, advice):
    warning = f"at the edge of those tried: try {advice} values"
    assert warning in sweep(tmp_path, text=DESCENT.format(rates=rates)).stdout
    assert warning in parasol("status", tmp_path / "out").stdout
    assert warning in parasol("table", tmp_path / "out").stdout


def test_a_run_that_met_the_target_first_and_then_diverged_is_not_picked(tmp_path):
    text = DESCENT.format(rates=[0.1, 0.3]).replace("steps = 10", "steps = 400")
    # The rate keeps rising. The lower one ends in a blow-up as well, but a finite one.
    flags = "--schedule step --schedule.every 40 --schedule.factor 1.5"
    sweep(tmp_path, flags, text=text + 'criterion = "time-to-target"\ntarget = 1e-3')
    slow, fast = runs(tmp_path, "trials")
    assert (slow.status, fast.status) == ("finished", "diverged")
    assert fast["evals/gap"][2] < 1e-3 < slow["evals/gap"][2]
    assert listed(tmp_path, "lr") == [(0.1,), (0.1,)]


@pytest.mark.parametrize(("steps", "warned"), [(2, False), (4, True)])
def test_a_winner_that_loses_what_it_gained_is_warned_of(tmp_path, steps, warned):
    text = DESCENT.format(rates=[0.01, 0.3]).replace("steps = 10", f"steps = {steps}")
    # Two steps each divide the gap by 100, and the next two each multiply it by 8.6².
    flags = "--schedule step --schedule.every 2 --schedule.factor 10.666"
    done = sweep(tmp_path, flags, text=text + 'criterion = "time-to-target"\ntarget = 1e-3')
    assert "lr=0.3" in done.stdout
    assert ("lost most of what it had gained" in done.stdout) == warned


def test_nothing_is_rerun_if_every_candidate_diverges(tmp_path):
    done = sweep(tmp_path, text=DESCENT.format(rates=[1e200, 1e201]), code=3)
    assert "every candidate diverged" in done.stdout
    assert runs(tmp_path) == []
    assert "2/2 diverged" in parasol("table", tmp_path / "out").stdout
    assert "pending" not in parasol("status", tmp_path / "out").stdout


def test_a_rule_without_windows_is_tuned_once(tmp_path):
    sweep(tmp_path, "--rule agn,sync --window 1,2 --seed 1", text=DESCENT.format(rates=[0.1, 0.3]))
    assert listed(tmp_path, "rule.name", "window") == [("agn", 1), ("agn", 2), ("sync", 1)]
    assert len(runs(tmp_path)) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[[paired]]\nlr = [1, 2]\nwindow = [1, 2]\n[tune]\naxes = "lr"', "has one candidate"),
        ('[grid]\nworkers = [1, 2]\n[tune]\naxes = "workers"', "more workers more work"),
    ],
)
def test_a_contest_in_name_only_is_refused(tmp_path, text, message):
    (tmp_path / "sweep.toml").write_text('problem = "beale"\n' + text)
    assert message in refusal(tmp_path, "sweep sweep.toml --out out")


def test_the_test_set_has_no_say(tmp_path):
    """Its labels are wrong here, so the rate that learns nothing does best on it."""
    images = Images(tmp_path / "images", 600)
    write_idx(
        images.folder / "t10k-labels-idx1-ubyte",
        ((images.splits["t10k"][1] + 1) % 3).astype(np.uint8),
    )
    text = 'epochs = 5\nbatch-size = 16\ntarget = 0.01\n[grid]\nlr = [0, 0.01]\n[tune]\naxes = "lr"'
    sweep(tmp_path, "--data", images.folder, text=text)
    learnt, idle = sorted(runs(tmp_path, "trials"), key=lambda run: -run.config["lr"])
    assert learnt["evals/test_accuracy"][-1] < idle["evals/test_accuracy"][-1]
    assert listed(tmp_path, "lr") == [(0.01,)]
    assert learnt.attrs["samples"] == idle.attrs["samples"] >= 5 * 540


def test_validation_examples_are_never_trained_on(tmp_path, train):
    """With one input for each example, training touches only the weights of those that it sees."""
    folder = tmp_path / "one-hot"
    folder.mkdir()
    labels = (np.arange(40) % 2).astype(np.uint8)
    for split in ("train", "t10k"):
        write_idx(folder / f"{split}-images-idx3-ubyte", 255 * np.eye(40, dtype=np.uint8))
        write_idx(folder / f"{split}-labels-idx1-ubyte", labels)
    held_out = []
    for seed in (1, 2):
        run = train("--model mlp: --data.validation 0.25 --lr 0.1 --seed", seed, "--data", folder)
        weights = run["weights/final"][:80].reshape(2, 40)
        unseen = (weights == run["weights/initial"][:80].reshape(2, 40)).all(axis=0)
        assert unseen.sum() == 10
        logits = (weights.T + run["weights/final"][80:])[unseen]
        losses = np.logaddexp(*logits.T) - logits[np.arange(10), labels[unseen]]
        assert run["evals/val_loss"][-1] == pytest.approx(losses.mean(), rel=1e-5)
        assert run["evals/val_accuracy"][-1] == (logits.argmax(axis=1) == labels[unseen]).mean()
        held_out.append(unseen.tolist())
    assert held_out[0] == held_out[1]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ('metric = "test_accuracy"', "never looks at the test set"),
        ("seeds = [0]", "seed 0 would both choose and measure"),
        ('criterion = "time-to-target"', "needs its target"),
        ('criterion = "time-to-target"\ntarget = 85', "an accuracy from 0 to 1"),
        ("[for.adag.grid]\nlr = [1, 2, 3]", "'agn' has 2 candidates and 'adag' has 3"),
        ("[for.adag]\nepochs = 2", "different budgets"),
        ("higher-is-better = false", "a higher val_accuracy is better"),
        ("[data]\nvalidation = 0", "needs a validation set"),
    ],
)
def test_an_unfair_comparison_is_refused(tmp_path, images, more, message):
    text = '[grid]\nrule = ["agn", "adag"]\nlr = [0.1, 0.2]\n[tune]\naxes = ["lr"]\n'
    (tmp_path / "sweep.toml").write_text(text + more)
    assert message in refusal(tmp_path, "sweep sweep.toml --out out --data", images(50).folder)


@pytest.mark.parametrize(
    ("grid", "axis", "samples"),
    [
        ("window = [1, 16]", "window", "20480 samples and 'downpour, window=1' 1280"),
        ("batch-size = [2, 8]", "batch-size", "80 samples and 'downpour, batch-size=2' 20"),
        ('rule = ["sync", "agn"]\nwindow = [4]\nlr = [1, 2]', "lr", "5120 samples and 'sync"),
    ],
)
def test_max_commits_must_give_all_the_same_samples(tmp_path, images, grid, axis, samples):
    shared = "max-commits = 10\nworkers = 1\ndata.validation = 0.2\n"
    (tmp_path / "sweep.toml").write_text(f'{shared}[grid]\n{grid}\n[tune]\naxes = "{axis}"')
    assert samples in refusal(tmp_path, "sweep sweep.toml --out out --data", images(160).folder)


def test_a_plain_sweep_says_that_max_commits_is_unequal_work(tmp_path):
    flags = "--problem quadratic --rule agn --max-commits 10"
    assert "max-commits" not in sweep(tmp_path, flags, "--lr 0.1,0.2").stdout
    warning = "'agn, window=4' 40 samples and 'agn, window=1' 10"
    assert warning in sweep(tmp_path, flags, "--window 1,4").stdout
    assert warning in parasol("table", tmp_path / "out").stdout


def test_one_perfect_evaluation_does_not_decide_the_area(tmp_path):
    """At 1/3 the first step lands on the minimum, and the gap counts as 3 · 2⁻¹⁰⁴ from there."""
    sweep(tmp_path, text=DESCENT.format(rates=[0.3, 1 / 3]) + 'criterion = "area"')
    (choice,) = manifest(tmp_path)["choices"]
    assert choice["score"] == pytest.approx(math.log10(3) + 0.95 * math.log10(2**-104))


def test_a_problems_trials_stop_at_its_target(tmp_path):
    text = "target = 1e-3\n" + DESCENT.format(rates=[0.2, 0.3]) + 'criterion = "time-to-target"'
    sweep(tmp_path, text=text)
    # The gap is 3 * 0.16^n and 3 * 0.01^n.
    assert [run["evals/samples"][-1] for run in runs(tmp_path, "trials")] == [5, 2]
