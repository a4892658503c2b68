"""No metric counts what the loss ignores, and a batch weighs as much as its counted labels."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as f

from support import networks
from support.cli import refusal
from support.networks import blobs, set_weights
from support.reference import flat

SGD = "--workers 1 --optimizer sgd --lr 1 --epochs 2 --eval-train"


def sentences(padding):
    """More rows than one batch of an evaluation, from short to long. Token 0 is padding."""
    random = np.random.default_rng(0)
    x = random.integers(1, 30, (300, 8))
    x[np.arange(8) >= np.sort(random.integers(1, 9, 300))[:, None]] = 0
    y = np.where(x == 0, padding, x % 4 + 1)
    return torch.tensor(x), torch.tensor(y)


def both_sets(x, y):
    return {"x_train": x, "y_train": y, "x_test": x, "y_test": y}


def assert_scores(run, module, loss, right):
    """`right` gives, for each counted label, whether it is predicted."""
    set_weights(module, run["weights/final"])
    value = loss()
    value.backward()
    assert run["evals/test_loss"][-1] == pytest.approx(value.item(), rel=1e-5)
    norm = np.linalg.norm(flat(p.grad for p in module.parameters()))
    assert run["evals/grad_norm"][-1] == pytest.approx(norm, rel=1e-4)
    if right is None:
        assert "test_accuracy" not in run.table("evals")
    else:
        assert run["evals/test_accuracy"][-1] == pytest.approx(right().double().mean().item())


@pytest.mark.parametrize("padding", [-100, -1, 0, 255])
def test_the_named_label_is_ignored(train, npz, script, padding):
    (x, y), module = sentences(padding), nn.Embedding(30, 5)
    words = ["--model", script(module), "--data", npz(both_sets(x, y))]
    run = train(*words, SGD, "--data.ignore-label", padding)
    assert_scores(
        run,
        module,
        lambda: f.cross_entropy(module(x).mT, y, ignore_index=padding),
        lambda: (module(x).argmax(-1) == y)[x > 0],
    )


@pytest.mark.parametrize(("label", "flags"), [(255, ""), (1, ""), (-1, "--data.encode-labels")])
def test_a_built_in_ignores_it_too(train, npz, label, flags):
    arrays = blobs()
    x, y = torch.tensor(arrays["x_train"]), torch.tensor(arrays["y_train"])
    y[::3] = label
    data = npz(both_sets(x, y))
    run = train("--model mlp:4 --data", data, SGD, flags, "--data.ignore-label", label)
    if flags:
        y, label = y + 1, 0
    module = networks.mlp(6, 4, 4 if flags else 3)
    assert_scores(
        run,
        module,
        lambda: f.cross_entropy(module(x), y, ignore_index=label),
        lambda: (module(x).argmax(-1) == y)[y != label],
    )


class Tagger(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.kind = kind
        self.table = nn.Embedding(30, 5)

    def forward(self, x):
        return self.table(x)

    @torch.jit.export
    def loss(self, x, y):
        logits = self.forward(x).mT
        if self.kind == "ignore_index":
            return f.cross_entropy(logits, y, ignore_index=0)
        if self.kind == "class weights":
            return f.cross_entropy(logits, y, torch.arange(5.0))
        losses = f.cross_entropy(logits, y.clamp_min(0), reduction="none")
        if self.kind == "mask of labels":
            return losses[y >= 0].mean()
        if self.kind == "mean of rows":
            return ((losses * (y > 0)).sum(1) / (y > 0).sum(1)).mean()
        return (losses * (x > 0)).sum() / (x > 0).sum()


@pytest.mark.parametrize(
    ("kind", "padding"),
    [
        ("ignore_index", 0),
        ("class weights", 0),
        ("mask of labels", -1),
        ("mean of rows", 0),
        ("mask of inputs", 0),
        ("mask of inputs", 1),
    ],
)
def test_what_the_models_own_loss_ignores(train, npz, script, kind, padding):
    (x, y), module = sentences(padding), Tagger(kind)
    run = train("--model", script(module), "--data", npz(both_sets(x, y)), SGD)
    # Where padding has a real label, no accuracy could leave it out.
    right = None if padding == 1 else lambda: (module(x).argmax(-1) == y)[x > 0]
    assert_scores(run, module, lambda: module.loss(x, y), right)
    assert ("no accuracy" in run.stderr) == (right is None)


@pytest.mark.parametrize(
    ("make", "padding"),
    [(lambda: nn.Embedding(30, 5), -100), (lambda: Tagger("mask of labels"), -1)],
)
def test_a_batch_without_labels_changes_nothing(train, npz, script, make, padding):
    x, y = sentences(padding)
    y[:150] = padding
    flags = "--rule averaging --workers 2 --window 1 --data.partition contiguous --optimizer sgd"
    run = train("--model", script(make()), "--data", npz(both_sets(x, y)), flags)
    steps, commits = run.table("steps"), run.table("commits")
    assert steps.loss[steps.worker == 0].tolist() == [0, 0]
    assert steps.accuracy[steps.worker == 0].isna().all()
    assert (steps.loss[steps.worker == 1] > 0).all()
    assert np.isfinite(commits.norm).all()


class SemiSupervised(nn.Linear):
    @torch.jit.export
    def loss(self, x, y):
        logits = self.forward(x)
        labelled = f.cross_entropy(logits, y, reduction="sum") / (y >= 0).sum().clamp_min(1)
        return labelled + logits.square().mean()


def test_a_loss_with_another_term_learns_without_labels(train, npz, script):
    arrays, module = blobs(), SemiSupervised(6, 3)
    arrays["y_train"][:30] = -100
    flags = "--workers 2 --data.partition contiguous --lr 0"
    steps = train("--model", script(module), "--data", npz(arrays), flags).table("steps")
    expected = module(torch.tensor(arrays["x_train"][:30])).square().mean().item()
    assert steps.loss[steps.worker == 0].item() == pytest.approx(expected, rel=1e-5)


def test_it_is_refused_without_classes(tmp_path, npz):
    said = refusal(tmp_path, "check --loss mse --data.ignore-label 0 --data", npz(blobs()))
    assert "data.ignore-label has no effect" in said
