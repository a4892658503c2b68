"""Tasks for `--task`."""

import importlib
import sys
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.utils.data import Subset, TensorDataset

import networks
import parasol

sys.path.append(str(Path(__file__).parents[1] / "python/examples"))
GPT = importlib.import_module("character_gpt").Gpt


class ChannelsLast(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        # With one channel, contiguous() would leave the strides as they are.
        return (
            x.permute(0, 2, 3, 1).clone(memory_format=torch.contiguous_format).permute(0, 3, 1, 2)
        )


def adamw(model: nn.Module, lr: float) -> torch.optim.Optimizer:
    return torch.optim.AdamW(model.parameters(), lr, fused=True)


def _images() -> TensorDataset:
    return TensorDataset(torch.rand(4096, 1, 28, 28), torch.randint(10, (4096,)))


def cnn() -> parasol.Task:
    return parasol.Task(
        lambda: nn.Sequential(ChannelsLast(), networks.cnn()), _images(), optimizer=adamw
    )


def mlp() -> parasol.Task:
    return parasol.Task(lambda: networks.mlp([784, 64, 10]), _images(), optimizer=adamw)


def gpt() -> parasol.Task:
    ids = torch.randint(65, (4092, 65))
    return parasol.Task(lambda: GPT(65), TensorDataset(ids[:, :-1], ids[:, 1:]), optimizer=adamw)


def federated() -> parasol.Task:
    """McMahan's MLP, and 1,000 clients with 60 examples each."""
    whole = TensorDataset(torch.rand(60_000, 1, 28, 28), torch.randint(10, (60_000,)))
    clients = [Subset(whole, range(first, first + 60)) for first in range(0, len(whole), 60)]
    return parasol.Task(lambda: networks.mlp([784, 200, 200, 10]), [*clients])


def compiled_cnn() -> parasol.Task:
    return replace(cnn(), compile=True)


def compiled_mlp() -> parasol.Task:
    return replace(mlp(), compile=True)


def compiled_gpt() -> parasol.Task:
    return replace(gpt(), compile=True)


def compiled_federated() -> parasol.Task:
    return replace(federated(), compile=True)
