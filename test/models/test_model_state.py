"""Buffers, tied and frozen weights, and dropout."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as f

from parasol import torchscript
from support import networks
from support.cli import Run, parasol, refusal, rule_names
from support.networks import accuracy, blobs, exported


def normed():
    return nn.Sequential(nn.Linear(6, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 3))


def dropping():
    return nn.Sequential(nn.Linear(6, 32), nn.GELU(), nn.Dropout(0.5), nn.Linear(32, 3))


@pytest.mark.parametrize(
    "flags",
    [
        *(f"--rule {rule} --optimizer sgd --lr 0.001" for rule in rule_names()),
        "--rule sync --optimizer sgd --optimizer.momentum 0.99 --lr 0.1",
        "--clock real --window 3",
    ],
)
def test_batch_norm(train, npz, script, flags):
    # Variances that fall from 1 to near 0 would overshoot under a server's momentum.
    arrays = {n: a / 100 if n.startswith("x") else a for n, a in blobs(64).items()}
    run = train(
        "--model", script(normed()), "--data", npz(arrays), "--batch-size 8 --epochs 12", flags
    )
    model = exported(run)
    state = {name.rpartition(".")[2]: value for name, value in model.state_dict().items()}
    assert state["running_mean"].abs().min() > 0
    assert 0 < state["running_var"].min() <= state["running_var"].max() < 0.7
    assert state["num_batches_tracked"].dtype == torch.int64
    assert 0 < state["num_batches_tracked"] <= len(run["steps/loss"])
    logits, labels = model(torch.tensor(arrays["x_test"])), arrays["y_test"]
    assert accuracy(logits, labels) == run["evals/test_accuracy"][-1]
    loss = f.cross_entropy(logits, torch.tensor(labels)).item()
    assert loss == pytest.approx(run["evals/test_loss"][-1], rel=1e-5)


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.frozen = nn.Linear(6, 3).requires_grad_(False)
        self.first = nn.Linear(3, 3)
        self.second = nn.Linear(3, 3)
        self.second.weight = self.first.weight
        self.unused = nn.Linear(3, 2)

    def forward(self, x):
        return self.second(torch.tanh(self.first(self.frozen(x))))


def test_tied_frozen_and_unused_weights(train, npz, script):
    arrays, module = blobs(), Tied()
    flags = "--workers 1 --epochs 10 --optimizer sgd --lr 0.1 --optimizer.weight-decay 0.1"
    run = train("--model", script(module), "--data", npz(arrays), flags)
    assert len(run["weights/final"]) == 9 + 3 + 3 + 8
    assert run.stderr == ""
    optimizer = torch.optim.SGD(module.parameters(), 0.1, weight_decay=0.1)
    for _ in range(10):
        optimizer.zero_grad()
        x, y = torch.tensor(arrays["x_train"]), torch.tensor(arrays["y_train"])
        f.cross_entropy(module(x), y).backward()
        optimizer.step()
    model = exported(run)
    assert model.first.weight.data_ptr() == model.second.weight.data_ptr()
    assert torch.allclose(model.first.weight, module.first.weight, atol=1e-6)
    assert model.frozen.weight.equal(module.frozen.weight)
    assert model.frozen.bias.equal(module.frozen.bias)


class Counting(nn.Module):
    """Its loss is its weight, which SGD lowers by lr a step, plus its own count of steps."""

    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(()))
        self.register_buffer("calls", torch.zeros((), dtype=torch.long))
        self.register_buffer("mask", torch.full((2,), -torch.inf))

    def forward(self, x):
        self.calls = self.calls + 1
        return self.weight + 100 * self.calls + self.mask.exp().sum()


def test_one_replica_changes_no_other(train, npz, script):
    file = script(Counting(), torch.zeros(2, 6))
    flags = "--loss model --window 5 --batch-size 3 --optimizer sgd --lr 1 --cluster.jitter 0"
    run = train("--model", file, "--data", npz(blobs()), flags)
    steps = run.table("steps")
    assert sorted(steps.worker.unique()) == [0, 1, 2, 3]
    assert (steps.loss == 100 * (steps.step + 1) - steps.step).all()
    assert exported(run).mask.isinf().all()


def test_part_in_eval_mode_stays_so(train, npz, script):
    module = normed()
    module[1].eval()
    run = train("--model", script(module), "--data", npz(blobs()))
    assert exported(run).state_dict()["1.running_var"].tolist() == [1] * 8


class Noisy(nn.Module):
    def __init__(self):
        super().__init__()
        self.rest = networks.Lstm(dropout=0.3)
        self.mix = nn.TransformerEncoderLayer(256, 2, 8, dropout=0.3, batch_first=True)

    def forward(self, x):
        y = self.mix(self.rest(x))
        if self.training:
            y = y + torch.randn_like(y) * torch.rand(1) + torch.randperm(256) * 1e-3
            y = f.rrelu(y, training=self.training) + torch.randint(3, [256])
        return y


@pytest.mark.parametrize("model", ["noisy", "transformer:8,1,2 --model.dropout 0.3"])
def test_random_operators_repeat_on_any_threads_and_replay(train, tmp_path, script, model):
    text = tmp_path / "text.txt"
    text.write_bytes(bytes(range(1, 126)) * 8)
    words = ["--model", script(Noisy()) if model == "noisy" else model, "--data", text]
    words.append("--data.sequence-length 8 --batch-size 4 --window 2")
    one = train(*words, "--threads 1")
    assert one.stderr == ""
    one.assert_same_bits(train(*words, "--threads 4"))
    live = train(*words, "--threads 4 --clock real")
    parasol("replay", live.path, "--threads 2 --out", tmp_path / "again.h5")
    live.assert_same_bits(Run(tmp_path / "again.h5"), ["weights"])


def test_buffers_and_dropout_survive_nodes_and_a_resume(train, npz, script):
    module = nn.Sequential(nn.BatchNorm1d(6), dropping())
    words = ["--model", script(module), "--data", npz(blobs(64)), "--batch-size 4 --rule sync"]
    whole = train(*words, "--epochs 2")
    spread = train(*words, "--epochs 2 --local-nodes 2")
    assert spread["weights/final"].tolist() == whole["weights/final"].tolist()
    assert spread["weights/buffers"][:6].all()
    half = train(*words, "--epochs 1 --keep-checkpoint")
    parasol("resume", half.path, "--epochs 2")
    assert Run(half.path)["weights/final"].tolist() == whole["weights/final"].tolist()
    assert Run(half.path)["weights/buffers"] == pytest.approx(whole["weights/buffers"], abs=0.5)


def test_dropout_differs_by_worker_step_and_seed_and_is_off_in_evaluation(train, npz, script):
    arrays, module = blobs(), dropping()
    alike = npz(arrays, x_train=np.ones((60, 6)), y_train=np.ones(60, int))
    words = ["--model", script(module), "--data", alike, "--batch-size 5 --lr 0"]
    runs = [train(*words, "--seed", seed) for seed in (0, 1)]
    assert len({loss for run in runs for loss in run["steps/loss"]}) == 24
    loss = f.cross_entropy(
        module.eval()(torch.tensor(arrays["x_test"])), torch.tensor(arrays["y_test"])
    )
    assert runs[0]["evals/test_loss"] == pytest.approx(loss.item(), rel=1e-6)


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("make", [dropping, normed])
def test_traced_model_is_refused_in_train_mode_and_else_warned_of(tmp_path, npz, make, training):
    traced = torchscript.trace(make().train(training), torch.zeros(4, 6), check_trace=False)
    traced.save(tmp_path / "traced.pt")
    words = ["check --model", tmp_path / "traced.pt", "--data", npz(blobs())]
    said = refusal(tmp_path, *words) if training else parasol(*words).stderr
    assert "frozen in one mode" in said
    assert "parasol.save_model" in said


class Reseeding(nn.Linear):
    def forward(self, x):
        torch.manual_seed(1)
        return f.linear(x, self.weight)


class Remembering(nn.Linear):
    calls: int

    def forward(self, x):
        self.calls += 1
        return f.linear(x, self.weight, self.bias)


class Noting(nn.Linear):
    rows: int

    def forward(self, x):
        self.rows = x.size(0)
        return f.linear(x, self.weight, self.bias)


class SoftInEvaluation(nn.Linear):
    def forward(self, x):
        logits = f.linear(x, self.weight, self.bias)
        return logits if self.training else logits.softmax(1)


def test_what_may_be_meant_is_warned_of(npz, script):
    noting = Noting(6, 3)
    noting.rows = 0
    data = npz(blobs())
    for module, warning in [
        (Reseeding(6, 3, bias=False), "generator that all threads share"),
        (noting, "sets self.rows, which is forgotten"),
    ]:
        assert warning in parasol("check --model", script(module), "--data", data).stderr


def test_what_would_mislead_is_refused_unless_lenient(tmp_path, npz, script):
    remembering = Remembering(6, 3)
    remembering.calls = 0
    data = npz(blobs())
    for module, fault in [
        (remembering, "sets self.calls, which is forgotten"),
        (nn.Sequential(nn.Linear(6, 3), nn.Softmax(1)), "return the logits"),
        (SoftInEvaluation(6, 3), "return the logits"),
    ]:
        words = ["check --model", script(module), "--data", data]
        assert fault in refusal(tmp_path, *words)
    assert fault in parasol(*words, "--model.lenient").stderr


class Clipping(nn.Linear):
    def forward(self, x):
        with torch.no_grad():
            self.weight.clamp_(-1, 1)
        return f.linear(x, self.weight)


def test_what_would_fail_later_is_refused_at_once(tmp_path, npz, script):
    words = ["run --out run.h5 --model", script(normed()), "--data", npz(blobs(68))]
    assert "a batch of one example" in refusal(tmp_path, *words, "--batch-size 1")
    words[1] = script(Clipping(6, 3))
    assert "changes weight in place" in refusal(tmp_path, *words)
