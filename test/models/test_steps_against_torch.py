"""With one worker and the whole set as the batch, every step is one of torch.optim.SGD."""

import math

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as f

from parasol import torchscript
from support import networks
from support.networks import blobs, set_weights
from support.reference import flat

SGD = "--workers 1 --window 1 --optimizer sgd --lr 0.05 --epochs 20 --eval-every 0"
PICTURES = np.random.default_rng(0).integers(0, 256, (24, 3, 8, 8), dtype=np.uint8)
LABELS = np.arange(24) % 3
TEXT = bytes(np.random.default_rng(0).integers(97, 105, 241, dtype=np.uint8))


def assert_same_steps(run, module, loss, lr=0.05):
    set_weights(module, run["weights/initial"])
    optimizer = torch.optim.SGD(module.parameters(), lr)
    losses = []
    for _ in range(20):
        optimizer.zero_grad()
        value = loss()
        value.backward()
        optimizer.step()
        losses.append(value.item())
    assert losses[-1] < losses[0]
    assert np.abs(run["weights/final"] - run["weights/initial"]).max() > 5e-3
    assert np.abs(run["steps/loss"] - losses).max() < 1e-4
    assert np.abs(run["weights/final"] - flat(module.parameters())).max() < 1e-4
    module.eval()


def result(run, metric):
    return pytest.approx(run[f"evals/test_{metric}"][-1], rel=1e-4)


class Pooled(nn.Module):
    """The first ReLU may follow its pooling instead. The second has another reader."""

    def __init__(self):
        super().__init__()
        self.first, self.second = networks.conv(3, 8), networks.conv(8, 8)
        self.head = nn.Linear(32, 3)

    def features(self, x):
        x = f.relu(self.second(f.max_pool2d(f.relu(self.first(x), inplace=True), 2)))
        return f.max_pool2d(x, 2) + f.avg_pool2d(x, 2)

    def forward(self, x):
        return self.head(self.features(x).flatten(1))


class Viewed(Pooled):
    """view() fails on images whose channels lie last."""

    def forward(self, x):
        return self.head(self.features(x).view(x.size(0), -1))


class WritesToView(Pooled):
    """With the channels last, flatten() and contiguous() would give copies."""

    def forward(self, x):
        images = self.features(x)
        images.flatten(1)[:, :8] = 0.0
        return self.head(images.flatten(1))


class WritesUnderView(Pooled):
    def forward(self, x):
        images = self.features(x)
        same = images.contiguous()
        images.mul_(2)
        return self.head(same.flatten(1))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("make", [Pooled, Viewed, WritesToView, WritesUnderView])
def test_a_tuned_convolutional_net(train, npz, tmp_path, make):
    torch.manual_seed(0)
    torchscript.save(torchscript.script(make()), tmp_path / "net.pt")
    data = npz({"x_train": PICTURES, "y_train": LABELS, "x_test": PICTURES, "y_test": LABELS})
    run = train("--model", tmp_path / "net.pt", "--data", data, SGD)
    module, x, y = make(), torch.tensor(PICTURES) / 255, torch.tensor(LABELS)
    assert_same_steps(run, module, lambda: f.cross_entropy(module(x), y))


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("mlp:10", lambda: networks.mlp(192, 10, 3)),
        ("cnn:4,6,10", networks.cnn),
        ("resnet20:4", networks.resnet20),
    ],
)
def test_classifier(train, npz, name, make):
    data = npz({"x_train": PICTURES, "y_train": LABELS, "x_test": PICTURES, "y_test": LABELS})
    lr = 0.002 if "resnet" in name else 0.05
    running = "--model.statistics running" if "resnet" in name else ""
    run = train("--model", name, "--data", data, SGD, "--lr", lr, running)
    module, x, y = make(), torch.tensor(PICTURES) / 255, torch.tensor(LABELS)
    assert_same_steps(run, module, lambda: f.cross_entropy(module(x), y), lr)
    assert f.cross_entropy(module(x), y).item() == result(run, "loss")
    assert networks.accuracy(module(x), LABELS) == result(run, "accuracy")
    if buffers := [buffer.double() for buffer in module.buffers()]:
        assert np.abs(run["weights/buffers"] - flat(buffers)).max() < 1e-4


def test_super_resolution(train, npz):
    data = npz({"x_train": PICTURES, "x_test": PICTURES})
    run = train("--model edsr:2,6 --data.downscale 2 --loss l1 --data", data, SGD)
    module, y = networks.edsr(), torch.tensor(PICTURES) / 255
    x = f.interpolate(y, scale_factor=0.5, mode="area")
    assert_same_steps(run, module, lambda: f.l1_loss(module(x), y))
    assert -10 * math.log10(f.mse_loss(module(x), y).item()) == result(run, "psnr")


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("lstm:12,2,5", networks.Lstm),
        ("transformer:8,2,2", networks.Transformer),
        ("", networks.Lstm),
    ],
)
def test_language_model(train, tmp_path, script, name, make):
    (tmp_path / "text").mkdir()
    for split in ("train", "test"):
        (tmp_path / "text" / f"{split}.txt").write_bytes(TEXT)
    module, tokens = make(), torch.tensor(list(TEXT))
    run = train(
        "--model",
        name or script(module),
        "--data.sequence-length 10 --data",
        tmp_path / "text",
        SGD,
    )

    def loss():
        return f.cross_entropy(module(tokens[:-1].view(24, 10)).flatten(0, 1), tokens[1:])

    assert_same_steps(run, module, loss)
    assert loss().item() / math.log(2) == result(run, "bpc")
    assert loss().exp().item() == result(run, "perplexity")


def test_two_inputs_and_two_weighted_outputs(train, npz, script):
    arrays = networks.two_head_arrays()
    t = {name: torch.tensor(array) for name, array in arrays.items()}
    module = networks.TwoHeads()
    start = flat(module.parameters())
    file = script(module, t["x_train.word"], t["x_train.numbers"])
    flags = "--model.outputs size,kind --loss size=mse --loss-weights kind=2,size=0.3"
    run = train("--model", file, "--data", npz(arrays), flags, SGD)
    assert run["weights/initial"].tolist() == start.tolist()

    def losses(split):
        size, kind = module(t[f"x_{split}.word"], t[f"x_{split}.numbers"])
        mse = f.mse_loss(size[:, 0], t[f"y_{split}.size"])
        entropy = f.cross_entropy(kind, t[f"y_{split}.kind"])
        return 0.3 * mse + 2 * entropy, mse, entropy

    assert_same_steps(run, module, lambda: losses("train")[0])
    for value, metric in zip(losses("test"), ("loss", "size_loss", "kind_loss"), strict=True):
        assert value.item() == result(run, metric)


RANDOM = np.random.default_rng(1)
PADDED = np.where(RANDOM.random((60, 2)) < 0.3, -100, RANDOM.integers(0, 3, (60, 2)))


@pytest.mark.parametrize(
    ("flags", "y", "shape", "loss"),
    [
        ("", RANDOM.normal(size=(60, 2)), (2,), f.mse_loss),
        ("--loss l1", RANDOM.normal(size=(60, 2)), (2,), f.l1_loss),
        (
            "--loss binary-cross-entropy",
            RANDOM.random((60, 4)) < 0.3,
            (4,),
            f.binary_cross_entropy_with_logits,
        ),
        ("--loss cross-entropy", RANDOM.dirichlet([1, 2, 3], 60), (3,), f.cross_entropy),
        ("", PADDED, (3, 2), f.cross_entropy),
    ],
    ids=["mse", "l1", "binary", "probabilities", "padded labels"],
)
def test_loss(train, npz, script, flags, y, shape, loss):
    arrays = blobs()
    module = nn.Sequential(nn.Linear(6, math.prod(shape)), nn.Unflatten(1, shape))
    data = npz(arrays, y_train=y, y_test=y, x_test=arrays["x_train"])
    run = train("--model", script(module), "--data", data, flags, SGD, "--eval-train")
    x, y = torch.tensor(arrays["x_train"]), torch.tensor(y)
    y = y if y.dtype == torch.long else y.float()
    assert_same_steps(run, module, lambda: loss(module(x), y))
    module.zero_grad()
    loss(module(x), y).backward()
    assert loss(module(x), y).item() == result(run, "loss")
    norm = np.linalg.norm(flat(p.grad for p in module.parameters()))
    assert run["evals/grad_norm"][-1] == pytest.approx(norm, rel=1e-4)
    if "binary" in flags:
        assert ((module(x) > 0) == y).float().mean().item() == result(run, "accuracy")


class Smoothed(nn.Linear):
    @torch.jit.export
    def loss(self, inputs, labels):
        return f.cross_entropy(self.forward(inputs), labels, label_smoothing=0.2)


class LossInForward(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(6, 3)

    def forward(self, inputs, labels):
        return f.multi_margin_loss(self.layer(inputs), labels)


def test_loss_that_the_model_computes(train, npz, script):
    arrays = blobs()
    x, y, x_test, y_test = map(torch.tensor, arrays.values())
    module = Smoothed(6, 3)
    run = train("--model", script(module), "--data", npz(arrays), SGD)
    assert_same_steps(run, module, lambda: module.loss(x, y))
    assert module.loss(x_test, y_test).item() == result(run, "loss")
    assert networks.accuracy(module(x_test), arrays["y_test"]) == result(run, "accuracy")

    whole = LossInForward()
    run = train("--model", script(whole, x, y), "--data", npz(arrays), SGD)
    assert_same_steps(run, whole, lambda: whole(x, y))
    assert whole(x_test, y_test).item() == result(run, "loss")
