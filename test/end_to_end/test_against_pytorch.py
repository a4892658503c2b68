import numpy as np
import pytest
import torch

from support.reference import flat, torch_loss, torch_mlp, tridiagonal

OPTIMIZERS = [
    ("SGD", {}),
    ("SGD", {"weight_decay": 0.1}),
    ("SGD", {"momentum": 0.9, "dampening": 0.3, "weight_decay": 0.1}),
    ("SGD", {"momentum": 0.9, "nesterov": True, "weight_decay": 0.1}),
    ("Adam", {}),
    ("Adam", {"betas": (0.8, 0.95), "eps": 1e-3, "weight_decay": 0.1}),
    ("AdamW", {}),
    ("AdamW", {"betas": (0.5, 0.9), "weight_decay": 0.3}),
    ("Adagrad", {}),
    ("Adagrad", {"lr_decay": 0.02, "initial_accumulator_value": 0.1, "weight_decay": 0.1}),
    ("RMSprop", {}),
    # With a lower alpha this one is chaotic: PyTorch itself turns one ulp into 1e-3.
    ("RMSprop", {"alpha": 0.995, "centered": True, "eps": 1e-3}),
    ("RMSprop", {"momentum": 0.5, "weight_decay": 0.1}),
    ("RMSprop", {"momentum": 0.5, "centered": True}),
]
# Longer than a vector register, and no multiple of one.
START = np.random.default_rng(0).normal(0, 5, 37)
QUADRATIC = f"--problem tridiagonal:37 --start={','.join(map(str, START))} --workers 1 --steps 100"


def as_flags(options):
    named = dict(options)
    named.update(zip(("beta1", "beta2"), named.pop("betas", ()), strict=False))
    return " ".join(f"--optimizer.{k.replace('_', '-')}={v}" for k, v in named.items())


def torch_on_quadratic(name, options, clip=lambda point: None):
    matrix, right = map(torch.tensor, tridiagonal(37))
    point = torch.tensor(START, requires_grad=True)
    optimizer = getattr(torch.optim, name)([point], **options)
    losses = []
    for _ in range(100):
        optimizer.zero_grad()
        loss = point @ matrix @ point / 2 - right @ point
        loss.backward()
        clip(point)
        optimizer.step()
        losses.append(loss.item())
    return point.detach().numpy(), losses


@pytest.mark.parametrize(("name", "options"), OPTIMIZERS, ids=str)
def test_local_optimizer_matches_torch_optim_in_float64(train, name, options):
    run = train(QUADRATIC, "--optimizer", name, as_flags(options))
    final, losses = torch_on_quadratic(name, options)
    np.testing.assert_allclose(run["weights/final"], final, rtol=0, atol=1e-9)
    np.testing.assert_allclose(run["steps/loss"], losses, rtol=0, atol=1e-9)


@pytest.mark.parametrize("rule", ["downpour", "sync"])
def test_clipping_matches_torch(train, rule):
    def clip(point):
        torch.nn.utils.clip_grad_value_([point], 2)
        torch.nn.utils.clip_grad_norm_([point], 3)

    run = train(QUADRATIC, "--rule", rule, "--optimizer sgd --lr 0.2 --clip-value 2 --clip-norm 3")
    final, _ = torch_on_quadratic("SGD", {"lr": 0.2}, clip)
    np.testing.assert_allclose(run["weights/final"], final, rtol=0, atol=1e-9)


def test_tridiagonal_gap_is_measured_from_the_true_minimum(train):
    run = train(QUADRATIC, "--lr 0.1")
    matrix, right = tridiagonal(37)
    x, last = run["weights/final"], run.table("evals").iloc[-1]
    least = -right @ np.linalg.solve(matrix, right) / 2
    assert last.gap == pytest.approx(x @ matrix @ x / 2 - right @ x - least, rel=1e-9)
    assert last.grad_norm == pytest.approx(np.linalg.norm(matrix @ x - right), rel=1e-9)


def test_noise_has_the_given_deviation_on_each_coordinate(train):
    flags = "--problem tridiagonal:20000 --workers 1 --steps 1 --optimizer sgd --lr 1"
    noise = train(flags, "--noise 3")["weights/final"] - train(flags)["weights/final"]
    assert noise.std() == pytest.approx(3, rel=0.02)
    assert abs(noise.mean()) < 0.08


@pytest.mark.parametrize(
    "setup",
    [
        "--rule downpour --workers 1 --batch-size 32",
        "--rule agn --workers 1 --batch-size 32",
        "--rule sync --workers 1 --batch-size 32",
        "--rule sync --workers 4 --batch-size 8",
        "--rule sync --workers 3 --batch-size 20 --data.shares 20,9,3",
    ],
)
def test_mlp_on_the_same_32_samples_matches_torch_over_100_steps(train, images, setup):
    data = images(32)
    run = train(setup, "--model mlp:8 --epochs 100 --data", data.folder)
    model = torch_mlp(run["weights/initial"])
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(100):
        optimizer.zero_grad()
        torch_loss(model, data.splits["train"]).backward()
        optimizer.step()
    np.testing.assert_allclose(run["weights/final"], flat(model.parameters()), rtol=0, atol=1e-5)


def test_each_of_1003_examples_is_evaluated_once(train, images):
    data = images(1003, suffix=".gz")
    run = train("--model mlp:8 --batch-size 32 --epochs 2 --eval-train --data", data.folder)
    model, last = torch_mlp(run["weights/final"]), run.table("evals").iloc[-1]
    x, y = data.splits["t10k"]
    train_loss = torch_loss(model, data.splits["train"])
    gradient = flat(torch.autograd.grad(train_loss, list(model.parameters())))
    assert last.test_accuracy == (model(torch.tensor(x)).argmax(1).numpy() == y).mean()
    assert last.test_loss == pytest.approx(torch_loss(model, (x, y)).item(), rel=1e-6)
    assert last.train_loss == pytest.approx(train_loss.item(), rel=1e-6)
    assert last.grad_norm == pytest.approx(np.linalg.norm(gradient), rel=1e-5)


def test_mlp_starts_glorot_uniform_with_zero_biases(train, images):
    weights = train("--model mlp:2000 --data", images(32).folder)["weights/initial"]
    first, first_bias, second, second_bias = np.split(weights, [32000, 34000, 40000])
    for matrix, fans in ((first, 2016), (second, 2003)):
        limit = np.sqrt(6 / fans)
        assert 0.99 * limit < np.abs(matrix).max() <= limit
        assert matrix.std() == pytest.approx(limit / np.sqrt(3), rel=0.02)
    assert not first_bias.any()
    assert list(second_bias) == [0, 0, 0]


@pytest.mark.parametrize(
    "options", [{}, {"nesterov": False, "momentum": 0.5, "adjust_lr_fn": "match_rms_adamw"}]
)
def test_muon_matches_torch_with_adamw_for_the_biases(train, images, monkeypatch, options):
    # PyTorch rounds to bfloat16 for the Newton-Schulz steps, and we do not.
    # Which of these two methods it calls depends on its version.
    def unrounded(tensor, *places, convert=torch.Tensor.to, **named):
        rounds = named.get("dtype") == torch.bfloat16
        return tensor.clone() if rounds else convert(tensor, *places, **named)

    monkeypatch.setattr(torch.Tensor, "bfloat16", torch.Tensor.clone)
    monkeypatch.setattr(torch.Tensor, "to", unrounded)
    data = images(32)
    flags = "--model mlp:20 --workers 1 --epochs 20 --optimizer muon --lr 0.01"
    run = train(flags, as_flags(options), "--data", data.folder)
    model = torch_mlp(run["weights/initial"], hidden=20)
    matrices, biases = ([p for p in model.parameters() if p.dim() == d] for d in (2, 1))
    muon = torch.optim.Muon(matrices, lr=0.01, **options)
    adamw = torch.optim.AdamW(biases, lr=0.01, weight_decay=0.1)
    for _ in range(20):
        model.zero_grad()
        torch_loss(model, data.splits["train"]).backward()
        muon.step()
        adamw.step()
    np.testing.assert_allclose(run["weights/final"], flat(model.parameters()), rtol=0, atol=5e-5)
