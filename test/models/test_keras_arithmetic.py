"""The clipped cross-entropy and Keras' Adam, against their formulas in plain PyTorch."""

import numpy as np
import pytest
import torch
from torch import nn

from support.networks import blobs, set_weights
from support.reference import flat

STEPS = 10
ALONE = f"--workers 1 --window 1 --epochs {STEPS} --eval-every 0"


def clipped(logits, targets):
    chances = logits.double().softmax(1).clamp(1e-7, 1 - 1e-7)
    targets = targets if targets.dim() == 2 else nn.functional.one_hot(targets, 3)
    return -(targets * chances.log()).sum(1).mean()


def network():
    return nn.Sequential(nn.Linear(6, 8), nn.ReLU(), nn.Linear(8, 3))


@pytest.mark.parametrize("kind", ["built in", "scripted", "probabilities"])
def test_an_example_beyond_the_clip_has_no_gradient(train, npz, script, kind):
    random = np.random.default_rng(0)
    x = (40 * random.normal(size=(60, 6))).astype(np.float32)
    y = random.dirichlet([1, 1, 1], 60) if kind == "probabilities" else np.arange(60) % 3
    torch.manual_seed(0)
    module = network()
    with torch.no_grad():
        module[2].weight *= 4
    run = train(
        "--model",
        "mlp:8" if kind == "built in" else script(module),
        "--data",
        npz({"x_train": x, "y_train": y, "x_test": x, "y_test": y}),
        "--loss clipped-cross-entropy --optimizer sgd --lr 1e-4",
        ALONE,
    )
    x, y = torch.tensor(x), torch.tensor(y)
    set_weights(module, run["weights/initial"])
    assert nn.functional.cross_entropy(module(x), y) > clipped(module(x), y) + 1
    optimizer = torch.optim.SGD(module.parameters(), 1e-4)
    for logged in run["steps/loss"]:
        optimizer.zero_grad()
        loss = clipped(module(x), y)
        loss.backward()
        optimizer.step()
        assert logged == pytest.approx(loss.item(), rel=1e-4)
    assert np.abs(run["weights/final"] - run["weights/initial"]).max() > 1e-3
    assert np.abs(run["weights/final"] - flat(module.parameters())).max() < 1e-5
    assert run["evals/test_loss"][-1] == pytest.approx(clipped(module(x), y).item(), rel=1e-4)


def test_keras_adds_eps_before_the_bias_correction(train, npz):
    arrays = blobs()
    flags = "--model mlp:8 --lr 0.01 --optimizer.eps 1e-2 --optimizer.eps-placement keras"
    run = train(flags, "--data", npz(arrays), ALONE)
    module = network()
    set_weights(module, run["weights/initial"])
    x, y = torch.tensor(arrays["x_train"]), torch.tensor(arrays["y_train"])
    mean = square = 0
    for step in range(1, STEPS + 1):
        module.zero_grad()
        nn.functional.cross_entropy(module(x), y).backward()
        gradient = flat(p.grad for p in module.parameters())
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        rate = 0.01 * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
        set_weights(module, flat(module.parameters()) - rate * mean / (square**0.5 + 1e-2))
    assert np.abs(run["weights/final"] - flat(module.parameters())).max() < 1e-5
