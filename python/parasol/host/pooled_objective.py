"""Gives each compute thread a process for its eager steps, so that none waits for Python's lock.

A step is the same code on a copy of the same numbers, so where it runs changes no bit.
"""

import threading
from collections.abc import Callable, Container
from functools import partial
from typing import Any

import torch
from torch import Tensor

from parasol.host.compiling.step import Compiler
from parasol.host.objective import BatchChoice, Objective
from parasol.host.open_files import has_connections
from parasol.host.optimizers import STRUCTURE, from_bytes
from parasol.host.processes import ForkServer, Process, UnavailableError
from parasol.host.trial import Findings
from parasol.task import Task

#: A run that ends sooner would not repay the start of a process.
STEPS_BEFORE_PROCESS = 8


def suits_processes(task: Task, found: Findings) -> bool:
    """Each would have its own copy of a counter, and so train another model."""
    has_state = found.state_outside_buffers or found.optimizer_has_state_outside or found.warnings
    return found.is_small and not (task.compile or has_state or has_connections())


class Steps:
    """The side of the process."""

    def __init__(self, objective: Objective) -> None:
        self._objective = objective

    def gradient(self, tensors: list[Tensor], choice: BatchChoice) -> tuple[list[float], float]:
        weights, *buffers, out = tensors
        both, labels = self._objective.differentiate(
            weights, next(iter(buffers), None), choice, out
        )
        return both.tolist(), labels

    def step(
        self,
        tensors: list[Tensor],
        names: list[str],
        structure: bytes,
        *arguments: Any,  # noqa: ANN401
    ) -> tuple[dict[str, Tensor | None], bytes]:
        gradient, weights, *others = tensors
        moments = dict(zip(names, others, strict=True))
        if structure:
            moments[STRUCTURE] = from_bytes(structure)
        unused, lr, steps = arguments
        changes = self._objective.step(weights, gradient, unused, lr, steps, moments)
        text = changes.pop(STRUCTURE)
        assert text is not None
        # A pickle of a view would hold all that it is a view of.
        own = {name: None if new is None else new.clone() for name, new in changes.items()}
        return own, text.numpy().tobytes()


class _OfThread(threading.local):
    steps = 0
    process: Process | None = None
    has_tried = False


class PooledObjective(Objective):
    def __init__(
        self,
        task: Task,
        found: Findings,
        settings: dict[str, Any],
        all_labels: Callable[[str], list[int]],
        compiler: Compiler,
        server: ForkServer,
    ) -> None:
        super().__init__(task, found, settings, all_labels, compiler)
        self._start_process = partial(server.start, settings)
        self._own = _OfThread()
        self._stepping: set[int] = set()

    def _call(self, method: str, *arguments: object, **tensors: Any) -> Any:  # noqa: ANN401
        own = self._own
        try:
            if not own.has_tried and own.steps > STEPS_BEFORE_PROCESS and len(self._stepping) > 1:
                own.has_tried = True
                own.process = self._start_process()
            if own.process is None:
                raise UnavailableError
            return own.process.call(method, *arguments, **tensors)
        except UnavailableError:
            own.process = None
            raise

    def _core_seconds(self) -> float:
        return super()._core_seconds() + (self._own.process.seconds if self._own.process else 0)

    def differentiate(
        self, weights: Tensor, buffers: Tensor | None, choice: BatchChoice, out: Tensor
    ) -> tuple[Tensor, float]:
        self._own.steps += 1
        self._stepping.add(threading.get_ident())
        try:
            both, labels = self._call(
                "gradient",
                choice,
                tensors=[weights, out] if buffers is None else [weights, buffers, out],
                read=slice(-1),
                written=slice(1, None),
            )
        except UnavailableError:
            return super().differentiate(weights, buffers, choice, out)
        return torch.tensor(both, dtype=torch.double), labels

    def step(
        self,
        weights: Tensor,
        gradient: Tensor,
        unused: Container[int],
        lr: float,
        steps: int,
        moments: dict[str, Tensor],
    ) -> dict[str, Tensor | None]:
        others = {name: tensor for name, tensor in moments.items() if name != STRUCTURE}
        # A copy would lose another layout, and a product's rounding depends on it.
        if self._own.process and all(tensor.is_contiguous() for tensor in others.values()):
            structure = moments[STRUCTURE].numpy().tobytes() if moments else b""
            try:
                changes, text = self._call(
                    "step",
                    *(list(others), structure, unused, lr, steps),
                    tensors=[gradient, weights, *others.values()],
                    read=slice(None),
                    written=slice(1, None),
                )
                return {**changes, STRUCTURE: from_bytes(text)}
            except UnavailableError:
                pass
        return super().step(weights, gradient, unused, lr, steps, moments)
