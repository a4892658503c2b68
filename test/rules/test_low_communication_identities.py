"""The special cases in which a low-communication rule is a simpler one, and what each promises."""

import numpy as np
import pytest
import torch

import parasol
from support.low_communication_setup import Bowl, Network

SGD = "--optimizer sgd --lr 0.1"
ADAM = "--optimizer adam --lr 0.02"
OUTER = f"{ADAM} --window 3 --rule.outer-lr 0.6 --rule.momentum 0.7"
DELAYED = f"delayed-nesterov {OUTER} --optimizer.reset=false"
AVERAGING = f"averaging {ADAM} --window 3"
MUON = "diloco --optimizer muon --lr 0.02 --window 3"
ALL = "--compression.fraction 1"
UNEVEN = "--noise 0.3 --cluster.speeds 1,0.8,0.45,0.2 --max-commits 48"
EVEN = "--noise 0.3 --cluster identical --max-commits 48"


def assert_close(actual, expected, tolerance=1e-11):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    ("rule", "simpler", "cluster"),
    [
        (
            f"streaming-diloco {OUTER} --rule.fragments 1 --rule.delay 0 --rule.mix 0",
            f"diloco {OUTER}",
            UNEVEN,
        ),
        (DELAYED, f"diloco {OUTER}", EVEN),
        (f"{DELAYED} --rule.dylu --rule.grace 0", f"{DELAYED} --rule.grace 0", EVEN),
        (
            f"halos {OUTER} --rule.buffer 4 --rule.period 5 --rule.mix 1 --rule.dylu=false "
            "--rule.top-buffer 1 --rule.top-lr 1 --rule.top-momentum 0",
            f"{DELAYED} --rule.grace 0",
            UNEVEN,
        ),
        (f"{MUON} --compression top-k {ALL} --compression.decay 0.9", MUON, UNEVEN),
        (f"sparseloco {ADAM} --window 3 --rule.bits 0 --rule.keep 4096", AVERAGING, UNEVEN),
        (f"sparta {ADAM} --rule.fraction 1", f"averaging {ADAM}", "--noise 0.3 --steps 12"),
        (
            f"des-loc {ADAM} --window 3 --rule.first-every 0 --rule.second-every 0",
            AVERAGING,
            UNEVEN,
        ),
        (f"ef21 {SGD} {ALL}", f"sync {SGD}", UNEVEN),
        (f"marina {SGD} {ALL} --rule.chance 0.2", f"sync {SGD}", "--max-commits 48"),
        (f"dasha {SGD} {ALL}", f"sync {SGD}", "--max-commits 48"),
        (f"hogwild {ADAM} --rule.access 0", f"asgd {ADAM}", UNEVEN),
    ],
    ids=lambda words: words.split()[0].strip("-"),
)
def test_two_rules_end_alike(train, rule, simpler, cluster):
    ours, theirs = (train(*Bowl().words, cluster, "--rule", name) for name in (rule, simpler))
    assert abs(theirs["weights/final"] - theirs["weights/initial"]).max() > 0.1
    assert_close(ours["weights/final"], theirs["weights/final"])


def test_eager_diloco_with_one_worker_is_diloco(train):
    alone = f"--problem rosenbrock --workers 1 --steps 30 {OUTER} --rule"
    ours, theirs = (train(alone, name) for name in ("eager-diloco", "diloco"))
    assert_close(ours["trajectory/center"], theirs["trajectory/center"])


def test_streaming_sends_one_model_in_a_window_however_it_is_cut(train):
    for fragments in (1, 5):
        words = f"--rule streaming-diloco --window 7 --steps 21 --rule.fragments {fragments}"
        run = train(*Bowl().words, words)
        assert len(run["commits/bytes"]) == 4 * 3 * fragments
        assert run["commits/bytes"].sum() == 4 * 3 * 12 * 8


def test_des_loc_sends_each_state_once_in_its_period(train):
    run = train(*Bowl().words, "--rule des-loc --window 2 --steps 24")
    assert run["commits/bytes"].sum() / (4 * 24) == pytest.approx(96 * (1 / 2 + 1 / 6 + 1 / 12))


def mean_gradient(objective, x):
    return np.mean([objective.gradient(i, x) for i in range(objective.workers)], axis=0)


def test_demo_that_keeps_everything_steps_on_the_sign_of_the_mean_gradient(train):
    bowl = Bowl()
    run = train(*bowl.words, "--rule demo --lr 0.07 --steps 12")
    x = run["weights/initial"]
    for _ in range(12):
        x = x - 0.07 * np.sign(mean_gradient(bowl, x))
    assert_close(run["weights/final"], x)


def test_an_exchange_of_sparta_keeps_the_mean(train):
    """On a quadratic, the mean of the replicas then follows gradient descent."""
    bowl = Bowl()
    run = train(*bowl.words, f"--rule sparta --rule.fraction 0.2 {SGD} --steps 12")
    x = run["weights/initial"]
    for _ in range(12):
        x = x - 0.1 * mean_gradient(bowl, x)
    assert_close(run["weights/final"], x)


def test_powersgd_at_full_rank_is_sync(train, tmp_path):
    words = [*Network(tmp_path).words, "--lr 0.1 --steps 6 --rule"]
    ours = train(*words, "powersgd --rule.rank 8 --rule.least-ratio 0 --rule.momentum 0")
    # Without momentum the step is G + v = 2G.
    theirs = train(*words, "sync --optimizer sgd --lr 0.2")
    assert_close(ours["weights/final"], theirs["weights/final"], 1e-5)


def test_powersgd_on_four_workers_is_one_worker_with_all_their_examples(train, tmp_path):
    words = "--rule powersgd --rule.rank 1 --lr 0.05 --steps 6"
    four, one = (train(*Network(tmp_path, n).words, words) for n in (4, 1))
    assert_close(four["weights/final"], one["weights/final"], 1e-5)


def test_powersgd_gets_over_a_crash(train, tmp_path):
    run = train(
        *Network(tmp_path).words,
        "--rule powersgd --rule.rank 1 --lr 0.01 --max-time 630",
        "--cluster.step-time 1 --cluster.jitter 0 --cluster.crash 1@600.5..602.5",
    )
    losses = run.table("steps").query("worker == 0").loss
    assert losses.iloc[600:].max() < 1.2 * losses.iloc[599]


def test_eager_diloco_reaches_the_minimum_after_a_crash(train):
    run = train(
        *Bowl().words,
        "--rule eager-diloco --window 4 --optimizer sgd --lr 0.2 --max-time 1500",
        "--cluster.step-time 1 --cluster.jitter 0 --cluster.crash 1@30..60",
    )
    assert run["evals/gap"][-1] < 1e-8


class Rotations(torch.nn.Module):
    """A row holds a and a factor s, and its loss is s((a x)² + |x|²/4)."""

    def __init__(self, start):
        super().__init__()
        self.x = torch.nn.Parameter(torch.tensor(start))

    def forward(self, rows):
        return (rows[:, 3] * ((rows[:, :3] @ self.x).square() + self.x.square().sum() / 4)).mean()


@pytest.fixture
def rotations(train, tmp_path):
    """The final point of three workers, whose a are the rotations of (-3, 2, 2)."""

    def rotations(words, start, factors=(1, 1, 1)):
        rows = np.column_stack([2 - 5 * np.eye(3), factors]).astype(np.float32)
        model, data = tmp_path / "rotations.pt", tmp_path / "rotations.npz"
        parasol.save_model(Rotations(start), model, example=torch.tensor(rows))
        np.savez(data, x_train=rows, x_test=rows)
        words += " --workers 3 --batch-size 1 --data.partition contiguous --loss model --model"
        return train(words, model, "--data", data)["weights/final"]

    return rotations


def test_ef21_converges_where_plain_top_1_diverges(rotations):
    top_1 = "--optimizer sgd --lr 0.01 --compression top-k --compression.fraction 0.34"
    plain = rotations(f"--rule sync {top_1} --compression.feedback=false --steps 20", [1.0] * 3)
    assert_close(plain, [(1 + 11 * 0.01 / 6) ** 20] * 3, 1e-5)
    assert_close(rotations(f"--rule ef21 {top_1} --steps 500", [1.0] * 3), 0, 0.01)


def test_the_scale_of_a_workers_loss_has_no_say_in_the_vote(rotations):
    words, start = "--rule signsgd --rule.momentum 0.5 --lr 0.03 --steps 20", [1.0, -0.4, 0.7]
    plain, scaled = (rotations(words, start, (1, factor, 1)) for factor in (1, 1024))
    assert abs(plain - start).max() > 0.1
    assert list(plain) == list(scaled)


def test_des_loc_does_not_blow_up_weights_that_one_worker_never_trains(train, images):
    work = ("--model mlp:64 --batch-size 8 --window 2 --steps 60 --data", images(200).folder)
    work = (*work, "--data.partition label --rule")
    plain, bounded = (train(*work, rule)["weights/final"] for rule in ("averaging", "des-loc"))
    assert abs(bounded).max() < 2 * abs(plain).max()
    assert "exploded" in train(*work, "des-loc --rule.bound 0 --max-commits 24", code=3).stderr
