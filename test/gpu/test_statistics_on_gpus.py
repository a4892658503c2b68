"""Running statistics and counted labels on mock GPUs."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional as f

import parasol as package


class Normed(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(16, 8), nn.BatchNorm1d(8), nn.Linear(8, 3))
        self.register_buffer("average", torch.zeros(16))

    def forward(self, x):
        x = x.flatten(1)
        if self.training:
            self.average.lerp_(x.mean(0), 0.5)
        return self.body(x)

    @torch.jit.export
    def loss(self, x, y):
        return f.cross_entropy(self.forward(x), y, ignore_index=0)


def test_an_ensemble_on_gpus_follows_the_cpu(machine, images, train, tmp_path):
    file = package.save_model(Normed(), tmp_path / "net.pt", torch.rand(4, 16))
    flags = "--rule ensemble --optimizer sgd --batch-size 2 --eval-train --model"
    words = (flags, file, "--data", images(48).folder)
    expected, run = train(*words), train(*words, "--devices cuda:0,1")
    assert (expected["steps/loss"] == 0).any()
    for name in ("weights/member_buffers", "steps/loss", "evals/test_accuracy", "evals/grad_norm"):
        np.testing.assert_allclose(run[name], expected[name], atol=1e-4)
