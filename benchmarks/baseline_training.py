"""The local steps of all PyTorch baselines: autograd and fused Adam, without a data loader."""

import math
import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import h5py
import numpy as np
import torch
from torch import Tensor, nn

# Not Parasol's own wrapper, whose package would add pandas to a baseline's memory.
from torch.jit._serialization import load

import networks
from baseline_record import StepRow
from workloads import Work

# Untimed, like Parasol's trial steps. They start threads and compile oneDNN's kernels.
WARM_UP_STEPS = 2


def set_up_maths(threads: int) -> None:
    """Before any other maths, so that threads inherit the flushing and a fork finds none."""
    torch.set_flush_denormal(True)
    torch.set_num_threads(threads)
    # TorchScript's optimised graphs train no faster on a CPU, and the transformer's slower.
    torch._C._set_graph_executor_optimize(False)
    torch.manual_seed(0)


class Adam:
    """The kernel of `torch.optim.Adam(fused=True)`, without the Python around each step."""

    def __init__(self, parameters: Sequence[Tensor]) -> None:
        self.parameters = list(parameters)
        self.means = [torch.zeros_like(p) for p in parameters]
        self.squares = [torch.zeros_like(p) for p in parameters]
        self.count = torch.zeros(())

    def step(self, gradients: Sequence[Tensor]) -> None:
        self.count.add_(1)
        torch._fused_adam_(
            self.parameters,
            [gradient.contiguous() for gradient in gradients],
            self.means,
            self.squares,
            [],
            [self.count] * len(self.parameters),
            lr=1e-3,
            beta1=0.9,
            beta2=0.999,
            weight_decay=0,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )


class Examples:
    def __init__(self, path: Path) -> None:
        with np.load(path) as arrays:
            self.pixels = torch.from_numpy(arrays["x_train"])
            self.labels = torch.from_numpy(arrays["y_train"])
        self.features = math.prod(self.pixels.shape[1:])
        self.classes = int(self.labels.max()) + 1

    def of_clients(self, work: Work) -> list[tuple[Tensor, Tensor]]:
        size = work.window * work.batch_size
        x, y = self.pixels[: work.clients * size] / 255, self.labels[: work.clients * size]
        return list(zip(torch.split(x, size), torch.split(y, size), strict=True))

    def batches(self, size: int, seed: int) -> Iterator[tuple[Tensor, Tensor]]:
        random = torch.Generator().manual_seed(seed)
        count = len(self.labels)
        while True:
            order = torch.randperm(count, generator=random)
            for rows in torch.split(order[: count - count % size], size):
                # With the channels last, convolutions and pooling take their faster kernels.
                x = self.pixels.index_select(0, rows).to(
                    torch.float32, memory_format=torch.channels_last
                )
                yield x.div_(255), self.labels.index_select(0, rows)


def load_model(work: Work, examples: Examples) -> nn.Module:
    if not work.model.startswith("mlp:"):
        scripted: nn.Module = load(work.model)  # type: ignore[no-untyped-call]
        return scripted
    module = networks.mlp([examples.features, *work.hidden, examples.classes])
    if work.start:
        with h5py.File(work.start) as file:
            start = torch.tensor(file["weights/initial"][:])
        nn.utils.vector_to_parameters(start, module.parameters())
    return module


def flat_weights(model: nn.Module) -> Tensor:
    return nn.utils.parameters_to_vector(model.parameters()).detach()


def score(worker: int, logits: Tensor, y: Tensor) -> tuple[Tensor, StepRow]:
    loss = nn.functional.cross_entropy(logits, y)
    correct = np.count_nonzero(logits.detach().numpy().argmax(1) == y.numpy())
    return loss, StepRow(worker, loss.item(), int(correct) / len(y), time.monotonic())


class Replica:
    """A worker's flat weights and its optimizer.

    As in Parasol, their memory is first touched in the worker's first window, in the timed span.
    """

    def __init__(self, worker: int, initial: Tensor, model: nn.Module) -> None:
        self.worker = worker
        self.initial = initial
        self.shapes = [parameter.shape for parameter in model.parameters()]

    @cached_property
    def weights(self) -> Tensor:
        return self.initial.clone()

    @cached_property
    def optimizer(self) -> Adam:
        parts = torch.split(self.weights, [shape.numel() for shape in self.shapes])
        return Adam([part.view(shape) for part, shape in zip(parts, self.shapes, strict=True)])


class Trainer:
    """A process' one module, whose parameters point at the replica whose turn it is."""

    def __init__(self, work: Work, model: nn.Module, examples: Examples, rank: int) -> None:
        self.model = model
        self.parameters = list(model.parameters())
        self.batches = examples.batches(work.batch_size, seed=rank)
        self.train(Replica(0, flat_weights(model), model), WARM_UP_STEPS)

    def train(self, replica: Replica, steps: int) -> list[StepRow]:
        for parameter, view in zip(self.parameters, replica.optimizer.parameters, strict=True):
            parameter.data = view
        rows = []
        for _ in range(steps):
            x, y = next(self.batches)
            loss, row = score(replica.worker, self.model(x), y)
            # Adam reads the gradients where autograd leaves them: a flat one would cost a copy.
            replica.optimizer.step(torch.autograd.grad(loss, self.parameters))
            rows.append(row)
        return rows
