"""A Task repeats, replays and resumes, under every rule and across processes."""

import random
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

import parasol
from support.cli import Run, rule_names
from support.tasks import Noisy, assert_same_bits, grouped_adamw, points, small_net, usual_loss
from support.zoo import ZOO

pytestmark = [pytest.mark.loads_engine, pytest.mark.filterwarnings("ignore")]
EIGHT = {"rule": "adag", "workers": 8, "window": 2, "batch_size": 4, "eval_every": 0, "quiet": True}


def scaled_at_random(model, batch):
    return usual_loss(model, batch) * (1 + random.random() + np.random.beta(1, 1))


@pytest.mark.parametrize("name", ZOO)
def test_eight_workers_with_dropout_repeat_resume_and_replay(name):
    model, data = ZOO[name]
    train = data(64) if name in ("gpt2", "llama") else Noisy(data(64))
    loss = scaled_at_random if name == "unusual" else None
    task = parasol.Task(partial(model, 0.2), train, loss=loss, optimizer=grouped_adamw)
    whole = parasol.run(task=task, max_commits=24, threads=1, out="whole.h5", **EIGHT)
    parasol.run(task=task, max_commits=11, threads=3, keep_checkpoint=True, out="cut.h5", **EIGHT)
    assert_same_bits(parasol.resume("cut.h5", task=task, max_commits=24), whole)
    assert not any("repeat" in warning for warning in whole.warnings)

    real = parasol.run(task=task, max_commits=24, threads=3, clock="real", out="real.h5", **EIGHT)
    assert_same_bits(parasol.replay(real, task=task, out="again.h5"), real, ["weights"])


def test_every_rule_gives_what_it_gives_for_a_model_file():
    torch.manual_seed(0)
    net, data = small_net(), points()
    task = parasol.Task(net, data, test=data)
    parasol.save_model(net, "net.pt")
    x, y = (tensor.numpy() for tensor in data.tensors)
    np.savez("data.npz", x_train=x, y_train=y, x_test=x, y_test=y)
    usual = {"rule": rule_names(), "optimizer": "sgd", "lr": 0.05, "batch_size": 4, "epochs": 2}
    usual |= {"data__shares": [1, 2, 3, 4], "cluster": "heterogeneous", "quiet": True}
    found = parasol.sweep(task=task, out="task", **usual)
    expected = parasol.sweep(model="net.pt", data="data.npz", out="file", **usual)
    assert len(found) == len(rule_names())
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(a.column("weights/final"), b.column("weights/final"), atol=1e-5)
        for metric in ("test_loss", "test_accuracy"):
            assert a.column(metric)[-1] == pytest.approx(b.column(metric)[-1], abs=1e-5)


def test_a_tasks_own_sgd_is_the_built_in_one_wherever_a_rule_steps():
    def sgd(model, lr):
        return torch.optim.SGD(model.parameters(), lr, momentum=0.5)

    rules = ["downpour", "sync", "softsync", "fedavg", "gossip", "allreduce", "diloco"]
    usual = {"lr": 0.05, "batch_size": 4, "epochs": 4, "quiet": True}
    plan = {"grid": {"rule": rules}, "for": {"diloco": {"window": 2}}}
    own = parasol.sweep(
        plan, task=parasol.Task(small_net, points(), optimizer=sgd), out="a", **usual
    )
    optimizer = {"name": "sgd", "momentum": 0.5}
    built_in = parasol.sweep(
        plan, task=parasol.Task(small_net, points()), optimizer=optimizer, out="b", **usual
    )
    assert len(own) == len(rules)
    for a, b in zip(own, built_in, strict=True):
        np.testing.assert_allclose(a.column("weights/final"), b.column("weights/final"), atol=1e-5)


def test_each_worker_can_have_its_own_dataset_also_across_nodes():
    parts = [[(torch.full((6,), float(n)), n)] * size for n, size in enumerate((7, 20, 12))]

    def own_number(model, batch):
        return model(batch[0]).sum() * 0 + batch[1].float().mean()

    task = parasol.Task(small_net, parts, loss=own_number)
    run = parasol.run(
        task=task, epochs=1, retire=True, batch_size=4, clock="real", local_nodes=2, out="a.h5"
    )
    assert list(run.steps.loss) == list(run.steps.worker)
    assert list(Run(run.path)["workers/samples"]) == [7, 20, 12]


class OwnGenerator(Noisy):
    def __init__(self, dataset):
        super().__init__(dataset)
        self.generator = np.random.default_rng(0)

    def __getitem__(self, index):
        x, y = self.dataset[index]
        return x + self.generator.random(), y


class Stateful(nn.Linear):
    def __init__(self):
        super().__init__(6, 3)
        self.calls = 0

    def forward(self, x):
        self.calls += 1
        return super().forward(x) / self.calls


def test_code_that_breaks_the_promises_is_named():
    run = parasol.run(task=parasol.Task(small_net, OwnGenerator(points())), out="a.h5")
    assert any("train set or collate gives other batches" in text for text in run.warnings)
    with pytest.raises(parasol.InputError, match="state in its attribute calls"):
        parasol.run(task=parasol.Task(Stateful, points()), out="b.h5")


def test_a_real_clock_says_when_its_threads_wait_for_each_other():
    def mostly_python(model, batch):
        sum(range(200_000))
        return usual_loss(model, batch)

    task = parasol.Task(small_net, points(), loss=mostly_python)
    run = parasol.run(task=task, clock="real", threads=4, steps=20, out="a.h5")
    assert any("Python's global lock" in text for text in run.warnings)
