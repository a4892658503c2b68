"""With one worker, a Task gives what a plain PyTorch loop gives on the same batches."""

import math
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as f
from torchmetrics.classification import MulticlassF1Score

import parasol
from support.language_models import gpt2
from support.tasks import (
    BATCH,
    Recorded,
    assert_same_model,
    grouped_adamw,
    plain_loop,
    points,
    small_net,
    tokens,
    usual_loss,
)
from support.zoo import ZOO

pytestmark = [pytest.mark.loads_engine, pytest.mark.filterwarnings("ignore")]
ALONE = {
    "workers": 1,
    "batch_size": BATCH,
    "steps": 20,
    "window": 20,
    "eval_every": 0,
    "quiet": True,
}


def recorded(name, model, data, **parts):
    return parasol.Task(model, Recorded(data, f"{name}.log"), test=data, **parts)


def by_task(runs):
    return {run.settings["task"]: run for run in runs}


def test_others_models_train_as_they_are():
    tasks = {
        name: recorded(name, partial(model, 0), data(), optimizer=grouped_adamw)
        for name, (model, data) in ZOO.items()
    }
    resnet = tasks.pop("resnet")
    runs = by_task(parasol.sweep(task=tasks, seed=3, out="zoo", **ALONE))
    runs["resnet"] = parasol.run(
        task=resnet, seed=3, model__statistics="running", out="r.h5", **ALONE
    )
    for name, task in (tasks | {"resnet": resnet}).items():
        batches = task.train.batches()
        assert len(batches) == 20
        expected = plain_loop(task.model, partial(grouped_adamw, lr=1e-3), batches, seed=3)
        assert_same_model(runs[name], expected, task.model)
    taken = [bool(x[:, 0].sum() > 1) for x, _ in tasks["unusual"].train.batches()]
    assert 0 < sum(taken) < 20
    # A causal model predicts all but the first of eight tokens.
    assert runs["gpt2"].evals.tokens.iloc[-1] == 20 * BATCH * 7


class Counting(torch.optim.Optimizer):
    """As many of others' are: plain numbers in its state and groups, and new memory for weights."""

    def __init__(self, parameters, lr):
        super().__init__(parameters, {"lr": lr, "calls": 0})

    def step(self):
        for group in self.param_groups:
            group["calls"] += 1
            for p in group["params"]:
                state = self.state[p]
                state["last"] = [*state.get("last", [])[-1:], p.grad.mul_(2).clone()]
                state["count"] = state.get("count", 0) + 1
                p.data = p.data - group["lr"] * sum(state["last"]) / (
                    state["count"] + group["calls"]
                )


def muon_and_adamw(model, lr):
    matrices = [p for p in model.parameters() if p.ndim == 2]
    vectors = [p for p in model.parameters() if p.ndim == 1]
    return [torch.optim.Muon(matrices, 10 * lr), torch.optim.NAdam(vectors, lr)]


def test_any_optimizers_follow_a_schedule_and_accumulate():
    def schedule(step):
        return 1 / (1 + step)

    optimizers = {
        "two": muon_and_adamw,
        "adagrad": lambda model, lr: torch.optim.Adagrad(
            model.parameters(), lr, initial_accumulator_value=0.5
        ),
        "own": lambda model, lr: Counting(model.parameters(), lr),
    }
    tasks = {n: recorded(n, small_net, points(), optimizer=o) for n, o in optimizers.items()}
    # Rounding may flip a bit of Muon's bfloat16, so it gets the very same gradients.
    two = tasks.pop("two")
    run = parasol.run(task=two, lr=0.01, schedule=schedule, out="two.h5", **ALONE)
    expected = plain_loop(
        small_net, partial(muon_and_adamw, lr=0.01), two.train.batches(), schedule=schedule
    )
    assert_same_model(run, expected, small_net)

    runs = parasol.sweep(task=tasks, lr=0.01, schedule=schedule, accumulate=3, out="s", **ALONE)
    for name, run in by_task(runs).items():
        batches = tasks[name].train.batches()
        assert len(batches) == 60
        make = partial(optimizers[name], lr=0.01)
        expected = plain_loop(small_net, make, batches, accumulate=3, schedule=schedule)
        assert_same_model(run, expected, small_net)


def test_built_in_adamw_spares_vectors_and_warms_up_in_steps():
    def optimizer(model):
        groups = [
            {
                "params": [p for p in model.parameters() if (p.ndim > 1) == decays],
                "weight_decay": decays * 0.5,
            }
            for decays in (True, False)
        ]
        return torch.optim.AdamW(groups, 0.01)

    def schedule(step):
        return step / 5 if step < 5 else (1 + math.cos(math.pi * (step - 5) / 15)) / 2

    task = recorded("a", small_net, points())
    run = parasol.run(
        task=task,
        optimizer={"name": "adamw", "weight_decay": 0.5, "decayed": "matrices"},
        schedule={"name": "cosine", "warmup_steps": 5},
        lr=0.01,
        out="a.h5",
        **ALONE,
    )
    expected = plain_loop(small_net, optimizer, task.train.batches(), schedule=schedule)
    assert_same_model(run, expected, small_net)


def test_built_in_muon_can_leave_embeddings_and_the_head_to_adamw():
    def model():
        return nn.Sequential(nn.Embedding(30, 4), nn.Linear(4, 4), nn.Linear(4, 30))

    task = recorded("a", model, [(row["labels"], row["labels"]) for row in tokens()])
    optimizer = {"name": "muon", "embeddings": "adamw", "weight_decay": 0}
    run = parasol.run(
        task=task, optimizer=optimizer, out="a.h5", **ALONE | {"steps": 1, "window": 1}
    )
    torch.manual_seed(0)
    start, end = model(), parasol.load_model(run, task=task)
    moves = [(a.weight - b.weight).abs().detach() for a, b in zip(start, end, strict=True)]
    # Adam's first step moves each weight by lr, or not at all.
    by_adam = [bool(((move - 1e-3).abs() < 2e-5).logical_or(move == 0).all()) for move in moves]
    assert by_adam == [True, False, True]


def test_metrics_are_those_of_the_exported_weights():
    def net():
        return nn.Sequential(nn.Linear(6, 8), nn.Dropout(0.5), nn.BatchNorm1d(8), nn.Linear(8, 3))

    def margin(model, batches):
        found = torch.cat([model(x).softmax(1).max(1).values for x, _ in batches]).mean()
        # As many evaluation functions end.
        model.train()
        return found

    train, test, val = points(200), points(301, seed=1), points(50, seed=2)
    metrics = {
        "f1": MulticlassF1Score(3),
        "margin": parasol.Metric(margin, higher_is_better=False),
        "undefined": parasol.Metric(lambda _model, _batches: math.nan),
    }
    task = parasol.Task(net, train, test=test, val=val, metrics=metrics)
    run = parasol.run(task=task, batch_size=10, epochs=3, lr=0.02, eval_train=True, out="a.h5")
    assert run.status == "finished"
    assert run.attrs["target_metric"] == "test_f1"
    assert "val_margin" in run.attrs["lower_is_better"].split()
    model, last = parasol.load_model(run, task=task), run.evals.iloc[-1]
    for name, (x, y) in {"test": test.tensors, "val": val.tensors}.items():
        logits = model(x).detach()
        expected = {
            "loss": f.cross_entropy(logits, y),
            "accuracy": (logits.argmax(1) == y).float().mean(),
            "f1": MulticlassF1Score(3)(logits, y),
            "margin": logits.softmax(1).max(1).values.mean(),
        }
        for metric, value in expected.items():
            assert last[f"{name}_{metric}"] == pytest.approx(value.item(), abs=1e-5)
    loss = usual_loss(model, train.tensors)
    norm = torch.cat([g.flatten() for g in torch.autograd.grad(loss, model.parameters())]).norm()
    assert [last.train_loss, last.grad_norm] == pytest.approx([loss.item(), norm.item()], abs=1e-5)
    # The statistics are those of the final weights on the training set, without dropout.
    inputs = model[0](train.tensors[0]).detach()
    np.testing.assert_allclose(model[2].running_mean, inputs.mean(0), atol=1e-5)
    np.testing.assert_allclose(model[2].running_var, inputs.var(0), atol=1e-5)


class Wrapped(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = gpt2(0)

    def forward(self, **batch):
        return self.inner(**batch)


def test_padding_counts_for_nothing_and_tokens_end_the_run():
    rows = tokens(300)
    for number, row in enumerate(rows):
        row["labels"] = row["labels"].clone()
        row["labels"][2 + number % 7 :] = -100
    task = recorded("a", Wrapped, rows)
    run = parasol.run(task=task, workers=1, batch_size=BATCH, max_tokens=200, out="a.h5")
    counts = [int((batch["labels"][:, 1:] != -100).sum()) for batch in task.train.batches()]
    used = np.searchsorted(np.cumsum(counts), 200) + 1
    assert run.reason == "reached max-tokens"
    assert list(run.commits.tokens) == counts[:used]
    whole = torch.utils.data.default_collate(rows)
    loss = parasol.load_model(run, task=task)(**whole).loss.item()
    assert run.evals.test_perplexity.iloc[-1] == pytest.approx(math.exp(loss), rel=1e-5)
    line = parasol.plot(run, x="tokens").axes[0].lines[0]
    assert line.get_xdata()[-1] == sum(counts[:used])
