"""A task's lists of datasets are its clients, and each client is evaluated."""

from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import default_collate

import parasol
from support.cli import Run
from support.clients import assert_statistics, linear_outputs, own_means
from support.tasks import points, usual_loss

pytestmark = pytest.mark.loads_engine
LINEAR = partial(nn.Linear, 6, 3)


def backwards(examples):
    return default_collate(examples[::-1])


def test_each_client_of_a_task_is_evaluated():
    train = [points(3 + client, seed=client) for client in range(12)]
    test = [points(size, seed=20 + size) for size in (9, 1, 0, 300, 14, 7)]
    tasks = {
        "own": parasol.Task(LINEAR, train, test=test),
        "reordered": parasol.Task(LINEAR, train, test=test, collate=backwards),
        "loss": parasol.Task(LINEAR, train, test=test, loss=usual_loss),
        "shared": parasol.Task(LINEAR, train, test=test[3]),
    }
    swept = parasol.sweep(task=tasks, workers=2, max_commits=4, lr=0.05, out="sweep", quiet=True)
    runs = {run.settings["task"]: Run(run.path) for run in swept}
    assert [run.config["clients"] for run in runs.values()] == [12] * 4

    x, y = (torch.cat([part.tensors[i] for part in test]).numpy() for i in (0, 1))
    owners = np.repeat(range(6), [len(part) for part in test])
    for name in ("own", "reordered"):
        right = linear_outputs(runs[name], x).argmax(1) == y
        assert_statistics(runs[name], "test", "accuracy", own_means(right, owners))
    logits = linear_outputs(runs["loss"], x)
    losses = np.log(np.exp(logits).sum(1)) - logits[range(len(y)), y]
    assert_statistics(runs["loss"], "test", "loss", own_means(losses, owners))

    right = linear_outputs(runs["shared"], x).argmax(1) == y
    by_class = own_means(right[owners == 3], y[owners == 3])
    mixed = [by_class[part.tensors[1].numpy()].mean() for part in train]
    assert_statistics(runs["shared"], "test", "accuracy", mixed)


def test_held_out_lists_need_a_list_to_train_on():
    with pytest.raises(parasol.InputError, match="test is a list of datasets, and train is not"):
        parasol.Task(LINEAR, points(), test=[points(), points()])
