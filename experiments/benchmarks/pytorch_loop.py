"""AGN in a plain PyTorch loop that plays the workers in turn: what Parasol is measured against."""

import gzip
import itertools
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch


@dataclass(frozen=True)
class Work:
    hidden: tuple[int, ...]
    window: int
    rounds: int
    workers: int = 20
    batch_size: int = 128

    @property
    def model(self) -> str:
        return "mlp:" + ",".join(map(str, self.hidden))

    @property
    def samples(self) -> int:
        return self.rounds * self.workers * self.window * self.batch_size


def read_training_set(folder: Path) -> tuple[torch.Tensor, torch.Tensor]:
    def read(name: str, header_bytes: int) -> torch.Tensor:
        plain = folder / name
        packed = folder / f"{name}.gz"
        content = plain.read_bytes() if plain.exists() else gzip.decompress(packed.read_bytes())
        return torch.tensor(np.frombuffer(content, np.uint8, offset=header_bytes))

    labels = read("train-labels-idx1-ubyte", 8).long()
    return read("train-images-idx3-ubyte", 16).view(len(labels), -1) / 255, labels


class Worker:
    """A replica whose parameters are views into one flat tensor, with fused Adam."""

    def __init__(self, widths: list[int]) -> None:
        layers: list[torch.nn.Module] = []
        for inputs, outputs in itertools.pairwise(widths):
            layers += [torch.nn.Linear(inputs, outputs), torch.nn.ReLU()]
        self.model = torch.nn.Sequential(*layers[:-1])
        self.weights = torch.nn.utils.parameters_to_vector(self.model.parameters()).detach()
        torch.nn.utils.vector_to_parameters(self.weights, self.model.parameters())
        self.optimizer = torch.optim.Adam(self.model.parameters(), fused=True)
        self.pulled = self.weights.clone()

    def pull(self, centre: torch.Tensor) -> None:
        self.weights.copy_(centre)
        self.pulled.copy_(centre)

    def step(self, x: torch.Tensor, y: torch.Tensor) -> tuple[float, float]:
        logits = self.model(x)
        loss = torch.nn.functional.cross_entropy(logits, y)
        torch.autograd.backward(loss)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return loss.item(), (logits.argmax(1) == y).float().mean().item()


def samples_per_second(work: Work, folder: Path, threads: int) -> float:
    """Times training alone, and keeps the figures that Parasol logs for each step and commit."""
    torch.set_flush_denormal(True)
    torch.set_num_threads(threads)
    torch.manual_seed(0)
    x, y = read_training_set(folder)
    workers = [Worker([x.shape[1], *work.hidden, int(y.max()) + 1]) for _ in range(work.workers)]
    centre = workers[0].weights.clone()
    for worker in workers:
        worker.pull(centre)
    batches = iter(torch.split(torch.randint(len(y), (work.samples,)), work.batch_size))
    steps, commits = [], []

    started = time.perf_counter()
    for worker in workers * work.rounds:
        for rows in itertools.islice(batches, work.window):
            steps.append(worker.step(x[rows], y[rows]))
        delta = worker.weights.sub_(worker.pulled).div_(work.window)
        commits.append((torch.dist(centre, worker.pulled).item(), delta.norm().item()))
        centre.add_(delta)
        worker.pull(centre)
    return len(steps) * work.batch_size / (time.perf_counter() - started)
