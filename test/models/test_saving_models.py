import math
import re

import numpy as np
import pytest
import torch
from torch import nn

import parasol as package
from parasol import torchscript
from support import networks
from support.cli import parasol, refusal
from support.networks import accuracy, blobs


@pytest.mark.parametrize("kind", ["pt2", "module", "state dict", "old state dict"])
def test_other_formats_get_a_command_that_works(tmp_path, monkeypatch, npz, kind):
    monkeypatch.chdir(tmp_path)
    module, data = networks.mlp(6, 4, 3), npz(blobs())
    file = tmp_path / ("model.pt2" if kind == "pt2" else "weights.pt")
    if kind == "pt2":
        torch.export.save(torch.export.export(module, (torch.zeros(2, 6),)), file)
    elif kind == "module":
        torch.save(module, file)
    else:
        torch.save(module.state_dict(), file, _use_new_zipfile_serialization=kind == "state dict")
    message = refusal(tmp_path, "run --out run.h5 --model", file, "--data", data)
    assert str(file) in message
    exec(re.search("`(.*)`", message)[1], {"parasol": package, "torch": torch, "module": module})
    assert "43 trained" in parasol("check --model scripted.pt --data", data).stdout


class Unscriptable(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(6, 9), nn.BatchNorm1d(9), nn.Dropout(), nn.Linear(9, 3)
        )

    def forward(self, numbers):
        return (lambda x: self.layers(x))(numbers)


def test_module_that_cannot_be_scripted_keeps_both_modes(train, npz, script):
    arrays, module = blobs(), Unscriptable()
    run = train("--model", script(module), "--data", npz(arrays), "--epochs 5")
    assert run.stderr == ""
    assert module.training
    assert module.layers[1].num_batches_tracked == 0
    package.load_weights(module, run.path)
    assert module.layers[1].num_batches_tracked > 0
    logits = module.eval()(torch.tensor(arrays["x_test"]))
    assert accuracy(logits, arrays["y_test"]) == run["evals/test_accuracy"][-1]


class Different(nn.Linear):
    def forward(self, x):
        return x @ self.weight.t() + (1 if torch.jit.is_scripting() and self.training else 0)


class Branching(nn.Linear):
    def forward(self, x):
        return (lambda y: y if y.sum() > 0 else -y)(super().forward(x))


class Hidden(nn.Linear):
    def loss(self, x):
        return self.forward(x).sum()


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (Different(6, 3), "other outputs in train mode"),
        (nn.Embedding(3, 3, max_norm=0.1), "other outputs"),
        (Branching(6, 3), "nor traced"),
        (Hidden(6, 3), "torch.jit.export"),
        (nn.Linear(6, 3).double(), "module.float"),
        (nn.Linear(6, 3).state_dict(), "takes a module"),
    ],
)
def test_what_torchscript_would_change_is_not_saved(tmp_path, module, message):
    with pytest.raises(package.InputError, match=message):
        package.save_model(module, tmp_path / "model.pt")
    assert not list(tmp_path.iterdir())


class Traced(nn.Module):
    """TorchScript cannot compile a call of the function that it is given."""

    def __init__(self, function):
        super().__init__()
        self.words, self.function = nn.Embedding(5, 5), function

    def forward(self, ids):
        return (lambda: self.function(self.words(ids), ids))()


def asserting(x, ids):
    assert ids.size(1) <= 8, "too long"
    assert ids.size(0) <= 100
    return x


def attending(x, ids):
    causal = bool(x.shape[1] > 1)
    return nn.functional.scaled_dot_product_attention(x, x, x, is_causal=causal)


def cropping(x, ids):
    return x if ids.size(1) <= 6 else x[:, -6:]


def broadcasting(x, ids):
    places = torch.arange(ids.size(1)).view(1, -1, 1)
    if places.size(0) != ids.size(0):
        places = places.expand(ids.size(0), -1, -1)
    return x + places


IDS = torch.arange(12).view(3, 4) % 5


@pytest.mark.parametrize(
    "function",
    [
        asserting,
        attending,
        cropping,
        broadcasting,
        lambda x, ids: x / math.sqrt(x.size(-1)) + torch.tensor(2.0),
        lambda x, ids: x.view(ids.size(0), ids.size(1), -1)[:, : ids.size(1) - 1],
        lambda x, ids: x if x[:, [0, 1]].numel() > 0 else -x,
    ],
)
def test_a_check_of_a_size_is_traced(script, function):
    module = Traced(function)
    loaded = torchscript.load(script(module, IDS))
    for shape in [(1, 4), (7, 6), (40, 2)]:
        ids = torch.randint(5, shape)
        torch.testing.assert_close(loaded(ids), module(ids))


@pytest.mark.parametrize(
    "function", [cropping, lambda x, ids: sum(x[:, : i + 1].mean() for i in range(x.size(1))) + x]
)
def test_a_run_refuses_sizes_for_which_the_trace_is_wrong(tmp_path, script, npz, function):
    model = script(Traced(function), IDS)
    short, long = (np.arange(20 * length).reshape(20, length) % 5 for length in (4, 7))
    data = npz({"x_train": short, "y_train": short})
    assert "25 trained" in parasol("check --batch-size 2 --model", model, "--data", data).stdout
    data = npz({"x_train": long, "y_train": long})
    message = refusal(tmp_path, "check --batch-size 2 --model", model, "--data", data)
    assert re.search(r"test_saving_models.py line \d+ was traced for other sizes", message)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, ids: x if ids.max() < 9 else -x, "depends on the data"),
        (lambda x, ids: x if ids[ids > 8].size(0) == 0 else -x, "depends on the data"),
        (lambda x, ids: x if ids.unique().numel() < 9 else -x, "depends on the data"),
        (lambda x, ids: x if len(torch.where(ids > 8)[0]) else -x, "depends on the data"),
        (lambda x, ids: x if x[:, : ids.max()].size(1) > 1 else -x, "depends on the data"),
        (lambda x, ids: sum(x for _ in range(ids.max())), "depends on the data"),
        (lambda x, ids: x * torch.tensor([ids.max()]), "depends on the data"),
        (lambda x, ids: x if torch.rand(()) < 0.999 else -x, "or chance"),
        (lambda x, ids: x if x.size(0) > 1 else -x, "batch of 1 .*other outputs"),
        (lambda x, ids: x if x.size(0) <= 50 else -x, r"batch of 51 \(test_saving_models.py line"),
        (lambda x, ids: x / len(x), r"batch of 6 .*size\(0\) for len"),
        (lambda x, ids: (x, None), "add the targets to example"),
    ],
)
def test_a_trace_that_other_batches_would_prove_wrong_is_not_saved(script, function, message):
    with pytest.raises(package.InputError, match=rf"{message}.*parasol\.Task$"):
        script(Traced(function), IDS)


class Mistyped(nn.Linear):
    def forward(self, x):
        return x * (0.5 if x.sum() > 0 else 1)


class Scale:
    def __init__(self, x):
        self.factor = 0.5 if x.sum() > 0 else 1


class MistypedHelper(nn.Linear):
    def forward(self, x):
        return x * Scale(x).factor


@pytest.mark.parametrize("kind", [Mistyped, MistypedHelper])
def test_a_second_refusal_names_the_same_cause(script, kind):
    for _ in range(3):
        with pytest.raises(package.InputError, match="true branch has type float"):
            script(nn.Sequential(kind(2, 2), kind(2, 2)))


@torch.no_grad()
def held_still(x):
    return x.tanh()


class Reversal(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.clone()

    @staticmethod
    def backward(ctx, gradient):
        return -gradient


class Probe(nn.Module):
    """Its head starts at 0, which hides every gradient of the body."""

    def __init__(self):
        super().__init__()
        self.body, self.head = nn.Linear(6, 4), nn.Linear(4, 3)
        nn.init.zeros_(self.head.weight)

    def forward(self, x):
        return self.head(self.features(x))

    def features(self, x):
        return self.body(x)


class Decorated(Probe):
    def features(self, x):
        return held_still(self.body(x))


class Block(Probe):
    def features(self, x):
        with torch.no_grad():
            y = self.body(x)
        return y


class TracedBlock(Block):
    def forward(self, x):
        return (lambda: self.head(self.features(x)))()


class Detached(Probe):
    def features(self, x):
        return self.body(x).detach()


class Reversed(Probe):
    def features(self, x):
        return Reversal.apply(self.body(x))


class ScaledInPython(Probe):
    def features(self, x):
        y = self.body(x)
        return y if torch.jit.is_scripting() else y / 2 + y.detach() / 2


class Clipping(Probe):
    def features(self, x):
        y = self.body(x)
        if y.requires_grad:
            y.register_hook(lambda gradient: gradient.clamp(-99, 99))
        return y


class DecoratedLoss(Probe):
    @torch.jit.export
    def loss(self, x):
        return (self.forward(x) - held_still(self.forward(x))).sum()


class DecoratedForLargeBatches(Probe):
    def features(self, x):
        return held_still(self.body(x)) if len(x) > 99 else self.body(x)


class DecoratedWithoutEffect(Probe):
    def features(self, x):
        return self.body(held_still(x))


class Pair(nn.Bilinear):
    """No example can be guessed for it."""

    def forward(self, x, y):
        return held_still(x @ self.weight[0]) + y


class Freezing(Probe):
    def train(self, mode=True):
        self.body.requires_grad_(False)
        return super().train(mode)


def with_hook(add):
    module = Probe()
    add(module)
    return module


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (Decorated(), "body.weight another gradient"),
        (TracedBlock(), "body.weight another gradient"),
        (ScaledInPython(), "body.weight another gradient"),
        (Reversed(), "autograd.Function"),
        (Clipping(), "gradient hook in forward"),
        (DecoratedLoss(), "decorator of held_still"),
        (DecoratedForLargeBatches(), "decorator of held_still"),
        (Pair(2, 2, 1), "decorator of held_still.*give example"),
        (with_hook(lambda m: m.body.bias.register_hook(lambda g: g)), "hook on body.bias"),
        (with_hook(lambda m: m.head.register_full_backward_hook(lambda *_: None)), "hook on head"),
    ],
)
def test_other_gradients_are_not_saved(tmp_path, module, message):
    with torch.no_grad(), pytest.raises(package.InputError, match=message):
        package.save_model(module, tmp_path / "model.pt")


@pytest.mark.parametrize("kind", [Block, Detached, DecoratedWithoutEffect, Freezing])
def test_a_stopped_gradient_trains_as_in_pytorch(train, npz, script, kind):
    arrays, module = blobs(24), kind()
    flags = "--workers 1 --optimizer sgd --lr 0.1 --batch-size 24 --epochs 3"
    run = train("--model", script(module), "--data", npz(arrays), flags)
    optimizer = torch.optim.SGD(module.train().parameters(), 0.1)
    x, y = torch.tensor(arrays["x_train"]), torch.tensor(arrays["y_train"])
    for _ in range(3):
        optimizer.zero_grad()
        nn.functional.cross_entropy(module(x), y).backward()
        optimizer.step()
    expected = torch.cat([p.detach().flatten() for p in module.parameters() if p.requires_grad])
    np.testing.assert_allclose(run["weights/final"], expected, atol=1e-6)


class WithLoss(nn.Linear):
    def forward(self, x, y):
        guess = (x @ self.weight.t() + self.bias).squeeze()
        return guess, (guess - y).square().mean()


class TracedWithLoss(WithLoss):
    def forward(self, x, y):
        assert x.size(1) <= 6
        return (lambda: WithLoss.forward(self, x, y))()


@pytest.mark.parametrize("kind", [WithLoss, TracedWithLoss])
@pytest.mark.parametrize("rows", [1, 4])
def test_the_loss_may_follow_the_prediction(train, npz, script, kind, rows):
    # All examples are alike, so their order plays no part. One row's prediction is one number too.
    module, x, y = kind(6, 1), torch.rand(6).repeat(4, 1), torch.full((4,), 0.5)
    data = npz({"x_train": x, "y_train": y, "x_test": x, "y_test": y})
    flags = f"--loss model --workers 1 --optimizer sgd --lr 0.1 --batch-size {rows} --epochs 1"
    run = train("--model", script(module, x, y), "--data", data, flags)
    optimizer = torch.optim.SGD(module.parameters(), 0.1)
    for _ in range(4 // rows):
        optimizer.zero_grad()
        module(x[:rows], y[:rows])[1].backward()
        optimizer.step()
    expected = torch.cat([p.detach().flatten() for p in module.parameters()])
    np.testing.assert_allclose(run["weights/final"], expected, atol=1e-6)


def test_saving_never_replaces_a_run(train):
    run = train("--problem beale --steps 1")
    before, rows = run.path.read_bytes(), [(torch.randn(6), n % 3) for n in range(12)]
    with pytest.raises(package.InputError, match="belongs to a run"):
        package.save_model(nn.Linear(6, 3), run.path)
    with pytest.raises(package.InputError, match="belongs to a run"):
        package.save_data(run.path, rows, rows)
    assert run.path.read_bytes() == before


def test_saving_leaves_the_callers_random_numbers_alone(tmp_path):
    module = nn.Bilinear(2, 2, 1)
    before = torch.get_rng_state()
    with pytest.warns(UserWarning, match="only the weights were checked"):
        package.save_model(module, tmp_path / "model.pt")
    package.save_model(module, tmp_path / "model.pt", [torch.ones(3, 2)] * 2)
    assert np.array_equal(before, torch.get_rng_state())
