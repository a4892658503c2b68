"""Tasks for `--task`. As a program, a plain PyTorch loop on one of them: NAME BATCH STEPS."""

import runpy
import sys
import time
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.utils.data import TensorDataset

import networks
import parasol

GPT = runpy.run_path(str(Path(__file__).parents[1] / "python/examples/character_gpt.py"))["Gpt"]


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


def loop(task: parasol.Task, batch: int, steps: int) -> float:
    """Samples per second, without a loader or a log. It begins at a line on the standard input."""
    torch.set_num_threads(1)
    assert isinstance(task.train, TensorDataset)
    x, y = task.train.tensors
    model = task.model()
    optimizer = adamw(model, 1e-3)

    def seconds(count: int) -> float:
        began = time.perf_counter()
        for rows in torch.randint(len(x), (count, batch)):
            loss = nn.functional.cross_entropy(model(x[rows]).flatten(0, -2), y[rows].flatten())
            torch.autograd.backward(loss)
            optimizer.step()
            optimizer.zero_grad()
        return time.perf_counter() - began

    seconds(1)
    print("ready", flush=True)
    input()
    return steps * batch / seconds(steps)


if __name__ == "__main__":
    print(loop(globals()[sys.argv[1]](), int(sys.argv[2]), int(sys.argv[3])))
