"""A plain PyTorch loop on one of own_tasks: eager|compiled|floor NAME BATCH STEPS.

It begins at a line on the standard input, and prints its samples per second.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.data import TensorDataset

import own_tasks
from baseline_training import WARM_UP_STEPS, Adam, set_up_maths

PRODUCTS = ("mm", "addmm", "bmm", "convolution", "_scaled_dot_product")


class Products(TorchDispatchMode):
    """Keeps the matrix products, convolutions and attention of a step, with their arguments."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.calls: list[Callable[[], object]] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # noqa: ANN401
        call = partial(func, *args, **kwargs or {})
        if func.__name__.startswith(PRODUCTS):
            self.calls.append(call)
        return call()


def stepper(
    kind: str, model: nn.Module, data: TensorDataset, batch: int
) -> Callable[[Tensor], None]:
    """The floor does only a step's products and Adam."""
    x, y = data.tensors
    parameters = list(model.parameters())
    optimizer = Adam([parameter.detach() for parameter in parameters])

    def eager_loss(inputs: Tensor, labels: Tensor) -> Tensor:
        return nn.functional.cross_entropy(model(inputs).flatten(0, -2), labels.flatten())

    loss = torch.compile(eager_loss, dynamic=False) if kind == "compiled" else eager_loss

    def step(rows: Tensor) -> None:
        value = loss(x.index_select(0, rows), y.index_select(0, rows))
        optimizer.step(torch.autograd.grad(value, parameters))

    if kind != "floor":
        return step
    with Products() as products:
        found = torch.autograd.grad(loss(x[:batch], y[:batch]), parameters)
    gradients = [gradient.contiguous() for gradient in found]

    @torch.no_grad()
    def products_only(_rows: Tensor) -> None:
        for call in products.calls:
            call()
        optimizer.step(gradients)

    return products_only


def rate(kind: str, name: str, batch: int, steps: int) -> float:
    set_up_maths(threads=1)
    task = getattr(own_tasks, name)()
    step = stepper(kind, task.model(), task.train, batch)

    def seconds(count: int) -> float:
        began = time.perf_counter()
        for rows in torch.randint(len(task.train), (count, batch)):
            step(rows)
        return time.perf_counter() - began

    seconds(WARM_UP_STEPS)
    print("ready", flush=True)
    input()
    return steps * batch / seconds(steps)


if __name__ == "__main__":
    print(rate(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])))
