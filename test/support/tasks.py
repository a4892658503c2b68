"""Models and data for tests of parasol.Task, and the plain PyTorch loop that they must match."""

import json
import random
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional as f
from torch.utils.checkpoint import checkpoint
from torch.utils.data import TensorDataset, default_collate

import parasol
from support.cli import Run

# No trial and no evaluation loads a batch of this size.
BATCH = 5


def points(count=60, seed=0):
    x = torch.randn(count, 6, generator=torch.Generator().manual_seed(seed))
    return TensorDataset(x, (x[:, 0] > 0).long() + (x[:, 1] > 1).long())


def small_net():
    return nn.Sequential(nn.Linear(6, 8), nn.Tanh(), nn.Linear(8, 3))


def tokens(count=60):
    ids = torch.randint(30, (count, 8), generator=torch.Generator().manual_seed(0))
    return [{"input_ids": row, "labels": row} for row in ids]


class Noisy:
    """Its transform draws from all three global generators."""

    def __init__(self, dataset):
        self.dataset = dataset

    def __len__(self):
        return len(self.dataset)

    def __getitem__(self, index):
        x, y = self.dataset[index]
        return x + 0.01 * (torch.randn(x.shape) + random.random() + np.random.rand()), y


class Halved(torch.autograd.Function):
    @staticmethod
    def forward(_context, x):
        return x.clone()

    @staticmethod
    def backward(_context, gradient):
        return gradient / 2


class Unusual(nn.Module):
    """Hooks, both kinds of weight_norm, its own autograd function, and a branch on the data."""

    def __init__(self, dropout):
        super().__init__()
        self.first = nn.utils.weight_norm(nn.Linear(6, 8))
        self.second = nn.utils.parametrizations.weight_norm(nn.Linear(8, 8))
        self.rare = nn.Linear(8, 8)
        self.drop = nn.Dropout(dropout)
        self.out = nn.Linear(8, 3)
        self.gain = nn.Parameter(torch.ones(8))
        self.second.register_forward_hook(lambda _module, _inputs, output: output * self.gain)
        self.out.weight.register_hook(lambda gradient: gradient.clamp(-0.05, 0.05))

    def forward(self, x):
        hidden = checkpoint(self.drop, self.first(x).tanh(), use_reentrant=False)
        hidden = self.second(Halved.apply(hidden))
        return self.out(self.rare(hidden) if x[:, 0].sum() > 1 else hidden)


def grouped_adamw(model, lr):
    matrices = [p for p in model.parameters() if p.ndim > 1]
    vectors = [p for p in model.parameters() if p.ndim < 2]
    groups = [{"params": matrices}, {"params": vectors, "weight_decay": 0, "lr": 2 * lr}]
    return torch.optim.AdamW(groups, lr, weight_decay=0.1)


def images(count=60):
    x = torch.randn(count, 3, 40, 40, generator=torch.Generator().manual_seed(0))
    return TensorDataset(x, torch.arange(count) % 3)


class Recorded:
    """Writes down which examples each training batch had."""

    def __init__(self, dataset, log):
        self.dataset, self.log = dataset, Path(log).absolute()

    def __len__(self):
        return len(self.dataset)

    def __getitem__(self, index):
        return self.dataset[index]

    def __getitems__(self, indices):
        if len(indices) == BATCH:
            with self.log.open("a") as file:
                print(json.dumps(indices), file=file)
        return [self.dataset[index] for index in indices]

    def batches(self):
        lines = self.log.read_text().splitlines()
        return [default_collate([self.dataset[i] for i in json.loads(line)]) for line in lines]


def usual_loss(model, batch):
    if isinstance(batch, dict):
        return model(**batch).loss
    return f.cross_entropy(model(batch[0]), batch[1])


def plain_loop(make_model, make_optimizer, batches, seed=0, accumulate=1, schedule=None):
    torch.manual_seed(seed)
    model = make_model().train()
    made = make_optimizer(model)
    optimizers = made if isinstance(made, list) else [made]
    rates = [torch.optim.lr_scheduler.LambdaLR(o, schedule or (lambda _: 1)) for o in optimizers]
    # As in a run. With two, PyTorch's own ResNet ends 4e-3 away.
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    for first in range(0, len(batches), accumulate):
        model.zero_grad()
        for batch in batches[first : first + accumulate]:
            (usual_loss(model, batch) / accumulate).backward()
        for part in (*optimizers, *rates):
            part.step()
    torch.set_num_threads(threads)
    return model


def assert_same_model(run, expected, make_model, tolerance=1e-5):
    found = make_model()
    parasol.load_weights(found, run)
    torch.testing.assert_close(found.state_dict(), expected.state_dict(), atol=tolerance, rtol=0)


def assert_same_bits(a, b, groups=("weights", "steps")):
    Run(a.path).assert_same_bits(Run(b.path), groups)
