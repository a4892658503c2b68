"""A compiled task gives what the eager one gives, which other tests hold against plain PyTorch.

Compiling takes long, so one model has all that a graph must carry.
"""

import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as f
from torch.utils.checkpoint import checkpoint
from torch.utils.data import ConcatDataset, Subset, TensorDataset

import parasol
from parasol.host.batches import Examples
from parasol.host.compiling.capture import capture
from parasol.host.compiling.fused_optimizer import built_in_like
from parasol.host.compiling.tensor_rows import tensor_rows
from parasol.host.engine import engine
from parasol.host.trial import Findings
from parasol.layout import Layout
from support.tasks import Noisy, assert_same_bits, grouped_adamw, points, small_net

pytestmark = [pytest.mark.loads_engine, pytest.mark.filterwarnings("ignore")]
RUN = {"workers": 3, "window": 2, "batch_size": 8, "epochs": 4, "lr": 0.01, "quiet": True}


def small_cnn(channels=1, *, in_place=False, bias=True):
    first = nn.Conv2d(channels, 8, 3, bias=bias)
    return nn.Sequential(first, nn.ReLU(in_place), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(32, 3))


class Everything(nn.Module):
    """Random numbers, statistics, images, and weights that are tied, frozen or unused."""

    def __init__(self):
        super().__init__()
        self.first, self.tied = nn.Linear(6, 6, bias=False), nn.Linear(6, 6)
        self.tied.weight = self.first.weight
        self.norm, self.frozen = nn.BatchNorm1d(6), nn.Linear(6, 6).requires_grad_(False)
        self.unused, self.out = nn.Linear(2, 2), nn.Linear(6, 3)
        self.on_images = small_cnn()

    def forward(self, x):
        x = x.add_(0.1 * torch.randn_like(x)) if self.training else x
        hidden = self.norm(self.first(x)).tanh()
        branches = [
            f.dropout(part(hidden), 0.3, self.training) for part in (self.tied, self.frozen)
        ]
        return self.out(sum(branches)) + self.on_images(x[:, None, :, None] * x[:, None, None])


def adamw(model, lr):
    return torch.optim.AdamW(model.parameters(), lr, betas=(0.8, 0.99), weight_decay=0.1)


def test_it_trains_as_the_eager_task_does_and_repeats(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    x, y = points(70).tensors
    # The parts end in short batches. Some of the first's have no label that counts, and all of the
    # last's.
    whole = TensorDataset(x, y.where((torch.arange(70) - 45).abs() < 15, -100))
    parts = [Subset(whole, range(35)), Subset(whole, range(35, 60)), Subset(whole, range(60, 70))]
    tensors = parasol.Task(Everything, parts, test=points(), optimizer=adamw, compile=True)
    loaded = replace(tensors, train=Noisy(points(70)), optimizer=grouped_adamw)
    tasks = {"tensors": tensors, "loaded": loaded}
    tasks |= {f"eager-{name}": replace(task, compile=False) for name, task in tasks.items()}
    swept = parasol.sweep(task=tasks, seed=[1, 2], out="both", **RUN)
    runs = {(run.settings["task"], run.seed): run for run in swept}
    for name in ("tensors", "loaded"):
        for seed in (1, 2):
            own, eager = runs[name, seed], runs[f"eager-{name}", seed]
            for column in ("steps/loss", "steps/accuracy", "weights/final", "evals/test_loss"):
                np.testing.assert_allclose(own.column(column), eager.column(column), atol=2e-5)
            assert not np.array_equal(own.column("weights/final"), eager.column("weights/final"))
    (library,) = (tmp_path / "cache").rglob("*.so")
    made = library.stat().st_mtime_ns

    first = runs["tensors", 1]
    short = RUN | {"epochs": 2, "keep_checkpoint": True, "threads": 3, "seed": 1}
    parasol.run(task=tensors, out="part.h5", **short)
    assert_same_bits(parasol.resume("part.h5", task=tensors, epochs=4, quiet=True), first)
    real = parasol.run(task=tensors, clock="real", threads=3, out="real.h5", **RUN)
    replayed = parasol.replay("real.h5", out="again.h5", task=tensors, quiet=True)
    assert_same_bits(real, replayed, ["weights"])
    assert library.stat().st_mtime_ns == made

    # The trial's examples are sound.
    for label in (3, -1):
        wrong = TensorDataset(*(tensor.repeat(30, *[1] * (tensor.ndim - 1)) for tensor in (x, y)))
        wrong.tensors[1][1234] = label
        with pytest.raises(IndexError, match=f"Target {label} is out of bounds"):
            parasol.run(task=replace(tensors, train=wrong), out=f"wrong{label}.h5", **RUN)


class Wide(nn.Module):
    """Its matrices' gradients are larger than their factors. One factor is `queries` itself, which
    the optimizer changes first."""

    def __init__(self):
        super().__init__()
        self.queries = nn.Parameter(torch.randn(2, 80))
        self.first = nn.Sequential(nn.BatchNorm1d(6), nn.Dropout(0.2), nn.Linear(6, 80))
        self.of_queries, self.middle = nn.Linear(80, 70), nn.Linear(80, 70)
        self.out = nn.Linear(70, 3)

    def forward(self, x):
        hidden = self.middle(self.first(x).tanh()).tanh()
        return self.out(hidden * self.of_queries(self.queries).tanh().sum(0))


def test_a_graph_gives_large_gradients_as_their_factors(monkeypatch):
    monkeypatch.setattr(engine(), "own_products_are_faster", lambda: True)
    model = nn.Sequential(nn.Linear(40, 30), nn.Tanh(), nn.Linear(30, 3))
    x, y = torch.randn(4, 40, generator=torch.Generator().manual_seed(0)), torch.arange(4) % 3
    layout = Layout({name: list(p.shape) for name, p in model.named_parameters()}, {})
    task = parasol.Task(model, TensorDataset(x, y))
    captured = capture(task, Findings(layout, [], 0), model, [x, y], 4, bf16=False)
    left, right, *others, _figures = captured.graph(*captured.inputs)
    expected = torch.autograd.grad(f.cross_entropy(model(x), y), model.parameters())
    torch.testing.assert_close([left @ right, *others], list(expected))


def test_a_gradient_that_goes_to_the_optimizer_uncopied_gives_the_same_bits():
    """It does if all tensors are used, unless the batch has no label or the gradient is clipped."""
    x, y = points(64).tensors
    labelled = TensorDataset(x, y.where(torch.arange(64) % 8 == 0, -100))
    task = parasol.Task(Wide, labelled, optimizer=adamw, compile=True)
    uncopied = parasol.run(task=task, out="uncopied.h5", **RUN)
    assert 0 < np.isnan(uncopied.column("steps/accuracy")).mean() < 0.9
    assert_same_bits(uncopied, parasol.run(task=task, clip_value=1e30, out="copied.h5", **RUN))
    eager = parasol.run(task=replace(task, compile=False), out="eager.h5", **RUN)
    for column in ("steps/loss", "weights/final"):
        np.testing.assert_allclose(uncopied.column(column), eager.column(column), atol=2e-5)


def forward_with(change):
    class Changed(nn.Sequential):
        def forward(self, x):
            return super().forward(change(self, x))

    return lambda: Changed(*small_net())


def count_calls(module, x):
    module.calls = getattr(module, "calls", 0) + 1
    return x


def assign_data(_module, x):
    x.data = x.round()
    return x


def with_generator():
    generator = np.random.default_rng(0)
    return forward_with(lambda _, x: x + 0 * generator.normal())()


def recurrent():
    class Recurrent(nn.GRU):
        def forward(self, x):
            return super().forward(x[None])[0][0]

    return Recurrent(6, 3)


def hooked():
    net = small_net()
    net[0].weight.register_hook(lambda gradient: gradient.clamp(-9, 9))
    return net


def ragged(examples):
    x, y = torch.utils.data.default_collate(examples)
    return f.pad(x, (0, int(y.sum()))), y


REFUSED = {
    "branch": (
        forward_with(lambda _, x: x if x.sum() > 0 else -x),
        r"values, at .*compiling.py:\d+",
    ),
    "python": (forward_with(lambda _, x: x * random.random()), "draws from random"),
    "poisson": (forward_with(lambda _, x: torch.poisson(x.abs())), "with aten.poisson"),
    "again": (
        forward_with(lambda _, x: checkpoint(f.dropout, x.requires_grad_(), use_reentrant=False)),
        "draws numbers again",
    ),
    "counter": (forward_with(count_calls), "changes its attribute calls"),
    "generator": (with_generator, "changes a Python object"),
    "data": (forward_with(assign_data), "assigns to a tensor's .data"),
    "recurrent": (recurrent, "a recurrent layer"),
    "hook": (hooked, "0.weight has a hook"),
    "ragged": (forward_with(lambda _, x: x[:, :6]), "batches differ in shape"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_a_graph_would_get_wrong_is_refused_with_its_cause(name):
    model, cause = REFUSED[name]
    task = parasol.Task(model, points(), collate=ragged if name == "ragged" else None, compile=True)
    with pytest.raises(parasol.InputError, match=f"cannot be compiled, since .*{cause}"):
        parasol.run(task=task, out="run.h5", **RUN)


class Viewing(nn.Sequential):
    """Its view() would fail with the channels last."""

    def forward(self, x):
        return self[-1](self[2](self[1](self[0](x))).view(len(x), -1))


@pytest.mark.parametrize(
    "make",
    [
        small_cnn,
        lambda: small_cnn(in_place=True, bias=False),
        lambda: small_cnn(3),
        lambda: Viewing(*small_cnn()),
        lambda: Viewing(*small_cnn(3, in_place=True)),
    ],
)
def test_our_kernels_leave_a_graphs_values_as_they_are(make, monkeypatch):
    monkeypatch.setattr(engine(), "own_products_are_faster", lambda: True)
    torch.manual_seed(0)
    model = make()
    x, y = torch.randn(4, model[0].in_channels, 6, 6), torch.arange(4) % 3
    layout = Layout({name: list(p.shape) for name, p in model.named_parameters()}, {})
    task = parasol.Task(model, TensorDataset(x, y))
    captured = capture(task, Findings(layout, [], 0), model, [x, y], 4, bf16=False)
    assert all(f"parasol.{name}" in captured.graph.code for name in ("max_pool", "product"))
    *gradients, figures = captured.graph(*captured.inputs)
    loss = f.cross_entropy(model(x), y)
    torch.testing.assert_close(gradients, list(torch.autograd.grad(loss, model.parameters())))
    assert figures.tolist() == pytest.approx([loss.item(), int((model(x).argmax(1) == y).sum()), 4])


def matrices_decay(model, lr):
    groups = [[p for p in model.parameters() if p.ndim == rank] for rank in (1, 2)]
    return torch.optim.AdamW([{"params": groups[0], "weight_decay": 0}, {"params": groups[1]}], lr)


ADAM = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8}


@pytest.mark.parametrize(
    ("factory", "expected"),
    [
        (
            lambda m, lr: torch.optim.Adam(m.parameters(), lr, fused=True),
            ("adam", ADAM | {"weight-decay": 0}),
        ),
        (matrices_decay, ("adamw", ADAM | {"weight-decay": 0.01, "decayed": "matrices"})),
        (
            lambda m, lr: torch.optim.SGD(m.parameters(), lr, momentum=0.5, nesterov=True),
            ("sgd", {"momentum": 0.5, "dampening": 0, "nesterov": True, "weight-decay": 0}),
        ),
        (grouped_adamw, None),
        (lambda m, lr: torch.optim.Adam(m.parameters(), 2 * lr), None),
        (lambda m, lr: torch.optim.Adam(m.parameters(), lr, amsgrad=True), None),
        (lambda m, lr: torch.optim.Adam(m.parameters(), lr, decoupled_weight_decay=True), None),
        (lambda m, lr: torch.optim.SGD(m.parameters(), lr, maximize=True), None),
        (lambda m, lr: torch.optim.SGD(m[0].parameters(), lr), None),
        (lambda m, lr: type("Own", (torch.optim.SGD,), {})(m.parameters(), lr), None),
    ],
)
def test_only_an_optimizer_with_a_built_in_formula_is_replaced(factory, expected):
    assert built_in_like(factory, small_net(), 0.1) == expected


def test_the_engine_is_told_where_each_example_lies():
    a, b = points(9), points(5, seed=1)
    nested = ConcatDataset([Subset(a, [-1, 3]), b, Subset(Subset(a, [8, 2, 4]), [2, 0])])
    examples = Examples(nested, None).only(np.array([8, 0, 3, 1, 7]))
    parts, places = tensor_rows(examples)
    found = [parts[part][0][row] for part, row in places.tolist()]
    assert torch.equal(torch.stack(found), torch.stack([nested[i][0] for i in examples.rows]))
    transposed = TensorDataset(torch.zeros(6, 9).T, torch.zeros(9))
    for dataset in (Noisy(a), ConcatDataset([a, Noisy(b)]), transposed):
        assert tensor_rows(Examples(dataset, None)) is None
