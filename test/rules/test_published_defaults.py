"""A rule's name, without further settings, means its paper's method."""

import numpy as np
import pytest
import torch
from torch import nn

from parasol import load, save_model
from support.cli import parasol
from support.networks import blobs, set_weights
from support.reference import beale_gradient, flat, torch_loss, torch_mlp


@pytest.mark.parametrize(
    ("rule", "optimizer", "window", "reset"),
    [
        ("dsgd", "sgd", 1, None),
        ("fedbuff", "sgd", 1, True),
        ("dcasgd", "sgd", 1, None),
        ("diloco", "adam", 50, False),
        ("slowmo", "adam", 48, False),
        ("delayed-nesterov", "adam", 50, True),
        ("averaging", "adam", 1, False),
    ],
)
def test_the_defaults_are_recorded_and_named(train, images, rule, optimizer, window, reset):
    run = train("--model mlp:4 --batch-size 4 --epochs 9 --rule", rule, "--data", images(96).folder)
    assert (run.config["optimizer"]["name"], run.config["window"]) == (optimizer, window)
    assert run.config["optimizer"].get("reset") == reset
    assert f"window {window}, optimizer {optimizer}" in run.stdout


def test_fedavg_takes_one_local_epoch(train, images):
    run = train("--model mlp:4 --batch-size 4 --epochs 9 --rule fedavg --data", images(96).folder)
    assert (run.config["local-epochs"], run.config["optimizer"]["reset"]) == (1, True)
    assert set(run["commits/steps"]) == {6}


@pytest.mark.parametrize("rule", ["fedavg", "fedbuff", "dcasgd"])
def test_a_rule_with_sgd_of_its_own_learns_by_default(train, tmp_path, rule):
    np.savez(tmp_path / "d.npz", **blobs(2000, (30,)))
    run = train("--epochs 15 --rule", rule, "--data", tmp_path / "d.npz")
    assert run["evals/test_accuracy"][-1] > 0.95


def test_two_gossips_that_ask_at_once_agree(train):
    flags = "--problem quadratic --optimizer sgd --lr 0 --start-spread 1 --cluster.latency 0.1"
    run = train(flags, "--rule gossip --workers 2 --steps 100")
    last = run.table("trajectory/workers").groupby("worker")[["x", "y"]].last()
    np.testing.assert_allclose(last, [run["weights/final"]] * 2, rtol=0, atol=1e-12)


def test_a_sweep_gives_settings_to_each_rules_own_optimizer(tmp_path):
    parasol(
        "sweep --problem beale --steps 4 --rule agn,fedavg,sync,gem --optimizer.beta1 0.5",
        "--optimizer.weight-decay 0.1 --optimizer.reset false --quiet --out",
        tmp_path,
    )
    names = ("rule", "optimizer.beta1", "optimizer.weight-decay", "optimizer.reset")
    assert [tuple(map(run.settings.get, names)) for run in load(tmp_path)] == [
        ("agn", 0.5, 0.1, False),
        ("fedavg", None, 0.1, False),
        ("sync", 0.5, 0.1, None),
        ("gem", None, 0.1, None),
    ]


@pytest.mark.parametrize("optimizer", [torch.optim.SGD, torch.optim.Adam])
def test_fedavg_weighs_by_examples_and_starts_each_round_afresh(train, images, optimizer):
    data = images(40)
    run = train(
        "--rule fedavg --model mlp:8 --workers 2 --data.shares 9,1 --data.partition contiguous",
        f"--window 3 --max-commits 8 --lr 0.01 --optimizer {optimizer.__name__} --data",
        data.folder,
    )
    (x, y), centre = data.splits["train"], run["weights/initial"]
    for _ in range(4):
        replicas = []
        for part in (slice(36), slice(36, 40)):
            model = torch_mlp(centre)
            steps = optimizer(model.parameters(), lr=0.01)
            for _ in range(3):
                steps.zero_grad()
                torch_loss(model, (x[part], y[part])).backward()
                steps.step()
            replicas.append(flat(model.parameters()))
        centre = np.average(replicas, axis=0, weights=[36, 4])
    np.testing.assert_allclose(run["weights/final"], centre, rtol=0, atol=2e-5)


@pytest.mark.parametrize(
    ("rule", "factor"),
    [
        ("delay-adaptive", lambda staleness: 4 / max(4, staleness)),
        ("softsync --rule.n 4", lambda staleness: 1 / max(1, staleness)),
    ],
    ids=["delay-adaptive", "softsync"],
)
def test_staleness_damps_the_rate_of_adam(train, rule, factor):
    run = train("--problem beale --cluster.speeds 1,1,1,0.05 --max-commits 130 --rule", rule)
    point = torch.ones(2, dtype=torch.float64, requires_grad=True)
    adam, path = torch.optim.Adam([point]), [np.ones(2)]
    for row in run.table("commits").itertuples():
        point.grad = torch.tensor(beale_gradient(path[row.pulled]))
        adam.param_groups[0]["lr"] = 1e-3 * factor(row.staleness)
        adam.step()
        path.append(point.detach().numpy().copy())
    assert run["commits/staleness"].max() > 50
    np.testing.assert_allclose(run["trajectory/center"], path, rtol=0, atol=1e-12)


@pytest.mark.parametrize("rule", ["easgd", "aeasgd"])
def test_the_elastic_move_is_shared_among_the_workers(train, rule):
    flags = "--problem quadratic --optimizer sgd --lr 0.01 --workers 60 --steps 100 --rule", rule
    run = train(*flags)
    run.assert_same_bits(train(*flags, "--rule.alpha", 0.9 / 60))
    assert run["evals/loss"][-1] < 19 / 10


@pytest.mark.parametrize("evaluations", ["", "--eval-every 0"])
def test_a_run_that_explodes_has_diverged(train, evaluations):
    # Each step doubles the distance along (1, 1), so the loss is far from overflowing.
    flags = "--problem quadratic --optimizer sgd --lr 1 --workers 1", evaluations
    assert "exploded from 19 to" in train(*flags, "--steps 20", code=3).attrs["reason"]
    assert train("--problem quadratic --start 1e4,1e4 --steps 3", evaluations).status == "finished"


def test_gossip_trains_on_while_it_exchanges(train):
    flags = "--rule gossip --problem quadratic --workers 8 --max-time 2 --cluster.jitter 0"
    # Steps take 10 ms, and a round trip four times that.
    assert list(train(flags, "--cluster.latency 0.02")["workers/steps"]) == [200] * 8
    narrow = train(flags, "--cluster.bandwidth 100")
    # A message of 16 bytes then takes 0.16 s. Messages must not pile up behind it.
    assert narrow["commits/bytes"].sum() <= 8 * (100 * 2 + 3 * 16)


@pytest.mark.parametrize(
    ("rule", "options"),
    [
        ("dana --rule.slim", {"momentum": 0.9, "nesterov": True}),
        ("gem --rule.momentum 0 --rule.keep-own", {}),
        ("eamsgd --rule.momentum 0 --rule.alpha 1 --window 5", {}),
    ],
)
def test_rules_with_their_own_sgd_decay_weights_as_pytorch_does(train, rule, options):
    steps = 1 if rule.startswith("gem") else 5
    run = train(
        f"--problem beale --workers 1 --steps {steps} --optimizer.weight-decay 3 --rule", rule
    )
    point = torch.ones(2, dtype=torch.float64, requires_grad=True)
    sgd = torch.optim.SGD([point], lr=1e-3, weight_decay=3, **options)
    for _ in range(steps):
        point.grad = torch.tensor(beale_gradient(point.detach().numpy()))
        sgd.step()
    np.testing.assert_allclose(run["weights/final"], point.detach(), rtol=0, atol=1e-12)


def test_qsgd_is_unbiased(train):
    # At a rate this low, the centre adds up 4000 roundings of all but the same gradient.
    run = train(
        "--problem beale --start 1,0.5 --optimizer sgd --lr 1e-9 --steps 1000 --eval-every 0",
        "--compression qsgd --compression.levels 1",
    )
    mean = (run["weights/initial"] - run["weights/final"]) / (4000 * 1e-9)
    np.testing.assert_allclose(mean, beale_gradient(np.array([1, 0.5])), rtol=0.05)
    assert run.config["compression"]["feedback"] is False


@pytest.mark.parametrize("rule", ["sync", "sync --servers 2", "allreduce"])
def test_gradients_count_by_their_labels(train, tmp_path, rule):
    random = np.random.default_rng(0)
    x, y = random.integers(0, 30, (9, 12)), random.integers(0, 5, (9, 12))
    y[:3, 1:] = y[3:6] = -100
    np.savez(tmp_path / "d.npz", x_train=x, y_train=y, x_test=x, y_test=y)
    model = nn.Embedding(30, 5)
    run = train(
        "--workers 3 --data.partition contiguous --optimizer sgd --lr 1 --rule",
        *(rule, "--data", tmp_path / "d.npz", "--model", save_model(model, tmp_path / "m.pt")),
    )
    nn.functional.cross_entropy(model(torch.tensor(x)).mT, torch.tensor(y)).backward()
    expected = (model.weight - model.weight.grad).detach().flatten()
    np.testing.assert_allclose(run["weights/final"], expected, rtol=0, atol=1e-6)


class WithSpare(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.spare, self.last = nn.Linear(6, 4), nn.Linear(5, 5), nn.Linear(4, 3)

    def forward(self, x):
        return self.last(self.first(x).tanh())


@pytest.mark.parametrize(
    ("rule", "optimizer", "options"),
    [
        ("downpour --optimizer adamw", torch.optim.AdamW, {}),
        ("sync --servers 3 --optimizer adam", torch.optim.Adam, {}),
        ("allreduce --optimizer sgd --optimizer.momentum 0.5", torch.optim.SGD, {"momentum": 0.5}),
        ("dana --rule.slim", torch.optim.SGD, {"momentum": 0.9, "nesterov": True}),
    ],
)
def test_an_unused_parameter_gets_no_weight_decay(train, tmp_path, rule, optimizer, options):
    arrays = blobs()
    np.savez(tmp_path / "d.npz", **arrays)
    run = train(
        "--workers 1 --epochs 5 --lr 0.01 --optimizer.weight-decay 0.5 --rule",
        *(
            rule,
            "--data",
            tmp_path / "d.npz",
            "--model",
            save_model(WithSpare(), tmp_path / "m.pt"),
        ),
    )
    model = set_weights(WithSpare(), run["weights/initial"])
    steps = optimizer(model.parameters(), lr=0.01, weight_decay=0.5, **options)
    for _ in range(5):
        steps.zero_grad()
        torch_loss(model, (arrays["x_train"], arrays["y_train"])).backward()
        steps.step()
    np.testing.assert_allclose(run["weights/final"], flat(model.parameters()), rtol=0, atol=1e-5)
