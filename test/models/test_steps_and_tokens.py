"""Budgets in steps and tokens, accumulation and selective decay, for models without Python."""

import numpy as np
import pytest

from support.cli import Run, parasol, refusal


@pytest.fixture
def text(tmp_path):
    path = tmp_path / "text.txt"
    path.write_text("".join(f"{n} squared is {n * n}. " for n in range(200)))
    return ("--model lstm:4,1,4 --data.sequence-length 8 --batch-size 3 --data", path)


@pytest.mark.parametrize("rule", ["agn --window 2", "allreduce"])
def test_tokens_end_a_run_and_a_resume_raises_them(train, text, rule):
    flags = (f"--rule {rule} --workers 2", *text)
    whole = train(*flags, "--max-tokens 480")
    assert whole["evals/tokens"][-1] == whole["commits/tokens"].sum() == 480
    assert list(whole["evals/tokens"]) == list(8 * whole["evals/samples"])
    half = train(*flags, "--max-tokens 192 --keep-checkpoint")
    parasol("resume", half.path, "--max-tokens 480")
    Run(half.path).assert_same_bits(whole, ["weights", "steps"])


def test_steps_are_counted_over_all_workers(train, images):
    flags = "--model mlp:4 --workers 2 --cluster.speeds 1,3 --batch-size 7 --steps 20 --data"
    run = train(flags, images(60).folder)
    assert run.attrs["reason"] == "took all steps"
    assert run["workers/steps"].sum() == 40
    assert run["workers/steps"][1] > 25


def test_a_warm_up_in_steps_counts_the_short_batches(train, images):
    # An epoch is 4 batches of 7 and one of 2, so 7 steps take 44 samples.
    flags = "--model mlp:4 --workers 1 --batch-size 7 --steps 9 --lr 1 --schedule.warmup-steps 7"
    run = train(flags, "--data", images(30).folder)
    samples = np.array([0, 7, 14, 21, 28, 30, 37, 44, 51])
    np.testing.assert_allclose(run["steps/lr"], np.minimum(samples / 44, 1))


def test_a_decay_ends_with_the_steps_on_unequal_parts(train, images):
    flags = "--rule sync --workers 2 --data.shares 48,2 --batch-size 8 --steps 10 --schedule linear"
    run = train(flags, "--model mlp:4 --lr 1 --data", images(50).folder)
    rates = run.table("steps").query("worker == 0").lr
    np.testing.assert_allclose(rates, np.arange(10, 0, -1) / 10)


def test_accumulated_batches_are_one_larger_batch(train, images):
    flags = ("--model mlp:4 --optimizer sgd --lr 0.1 --epochs 2 --data", images(100).folder)
    small, large = train(*flags, "--batch-size 3 --accumulate 3"), train(*flags, "--batch-size 9")
    for name in ("weights/final", "steps/loss", "steps/accuracy", "commits/samples"):
        np.testing.assert_allclose(small[name], large[name], atol=1e-6)


@pytest.mark.parametrize(
    "more", ["--optimizer adamw", "--optimizer muon", "--optimizer sgd --servers 3"]
)
def test_only_matrices_decay_if_asked(train, images, more):
    flags = (f"--rule sync --model mlp:4 {more} --lr 0.1 --max-commits 4 --data", images(60).folder)
    # Biases begin at 0, where decay would not show.
    start = train(*flags, "--optimizer.weight-decay 0").path
    flags = (*flags, "--init", start, "--optimizer.weight-decay")
    plain, spared = train(*flags, "0"), train(*flags, "0.5 --optimizer.decayed matrices")
    is_matrix = np.repeat([True, False, True, False], [64, 4, 12, 3])
    expected = -0.1 * 0.5 * plain["weights/initial"] * is_matrix
    np.testing.assert_allclose(
        spared["weights/final"] - plain["weights/final"], expected, atol=1e-6
    )


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--problem beale --max-tokens 5", "max-tokens needs labels"),
        ("--problem beale --accumulate 2", "accumulate has no effect"),
        ("--problem beale --optimizer adamw --optimizer.decayed matrices", "without layers"),
        ("--problem beale --optimizer.decayed matrices", "without decay"),
        ("--problem beale --optimizer muon --optimizer.embeddings adamw", "only a Task"),
        ("--problem beale --optimizer task", "needs a task"),
        ("--problem beale --schedule.warmup 5 --schedule.warmup-steps 5", "given twice"),
    ],
)
def test_settings_without_effect_are_refused(tmp_path, flags, words):
    assert words in refusal(tmp_path, "run", flags, "--out a.h5")
