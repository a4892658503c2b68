"""A task's torch.optim optimizers on one replica. The engine keeps their state, for each worker.

That state is a flat dictionary of tensors. One of them is JSON, which says where the others belong
and holds all plain numbers. So a checkpoint holds no pickle.
"""

import json
from collections.abc import Callable, Container
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from parasol.errors import InputError
from parasol.host.replica import Replica

STRUCTURE = "structure"
Factory = Callable[[nn.Module, float], Any]


def make_optimizers(factory: Factory, module: nn.Module, lr: float) -> list[Optimizer]:
    made = factory(module, lr)
    optimizers = list(made) if isinstance(made, list | tuple) else [made]
    own = {id(parameter) for parameter in module.parameters()}
    for optimizer in optimizers:
        if not isinstance(optimizer, Optimizer):
            kind = type(optimizer).__name__
            raise InputError(
                f"the task's optimizer() gives a {kind}: return torch.optim optimizers"
            )
        if any("initial_lr" in group for group in optimizer.param_groups):
            raise InputError(
                "the task's optimizer has a scheduler, which nothing steps: give a schedule instead"
            )
        if any(id(parameter) not in own for parameter in _parameters(optimizer)):
            raise InputError("the task's optimizer steps on other weights: use its argument model")
    return optimizers


def from_bytes(text: bytes) -> Tensor:
    """In a row, so that the engine never takes it for a moment of the flat weights."""
    return torch.frombuffer(bytearray(text), dtype=torch.uint8).clone().view(1, -1)


def _parameters(optimizer: Optimizer) -> list[Tensor]:
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]


def _numbers(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if isinstance(value, int | float | Tensor)}


def _encode(value: Any, name: str, tensors: dict[str, Tensor]) -> Any:  # noqa: ANN401
    if isinstance(value, Tensor):
        # A count of steps stays on the host, also when the engine moves the others to a GPU.
        if value.ndim == 0 and value.is_cpu:
            return ["scalar", value.item(), str(value.dtype).removeprefix("torch.")]
        tensors[name] = value
        return ["tensor", name]
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, dict) and all(isinstance(key, int | str) for key in value):
        return [
            "dict",
            [[key, _encode(part, f"{name}.{key}", tensors)] for key, part in value.items()],
        ]
    if type(value) in (list, tuple):
        parts = [_encode(part, f"{name}.{i}", tensors) for i, part in enumerate(value)]
        return [type(value).__name__, parts]
    raise InputError(
        f"the optimizer's state holds a {type(value).__name__}, which no checkpoint can: keep "
        "tensors, numbers, lists and dictionaries there"
    )


def _decode(code: Any, tensors: dict[str, Tensor]) -> Any:  # noqa: ANN401
    if not isinstance(code, list):
        return code
    kind, content = code[:2]
    if kind == "tensor":
        return tensors[content]
    if kind == "scalar":
        return torch.tensor(content, dtype=getattr(torch, code[2]))
    if kind == "dict":
        return {key: _decode(part, tensors) for key, part in content}
    parts = [_decode(part, tensors) for part in content]
    return parts if kind == "list" else tuple(parts)


class Optimizers:
    def __init__(self, factory: Factory, replica: Replica, lr: float) -> None:
        self._factory = factory
        self._replica = replica
        self._lr = lr
        self._optimizers: list[Optimizer] = []

    def step(
        self,
        weights: Tensor,
        gradient: Tensor,
        unused: Container[int],
        lr: float,
        moments: dict[str, Tensor],
    ) -> dict[str, Tensor | None]:
        """Returns the moments that are new or replaced, and None for those that are gone.

        `unused` has the offsets of the parameters without a gradient.
        """
        replica = self._replica
        replica.bind(weights)
        if not moments or not self._optimizers:
            self._optimizers = make_optimizers(self._factory, replica.module, self._lr)
        if moments:
            self._restore(moments)
        # An optimizer may change its gradient, and the engine's is shared.
        views = replica.views(gradient.clone())
        for parameter, offset, view in zip(replica.parameters, replica.offsets, views, strict=True):
            parameter.grad = None if offset in unused else view
        for optimizer in self._optimizers:
            self._step_scaled(optimizer, lr / self._lr if self._lr else 1)
        for parameter in replica.parameters:
            parameter.grad = None
        replica.write_back(weights)
        now = self._save()
        changed = {name: tensor for name, tensor in now.items() if tensor is not moments.get(name)}
        return dict.fromkeys(moments.keys() - now.keys()) | changed

    @staticmethod
    def _step_scaled(optimizer: Optimizer, factor: float) -> None:
        groups = [group for group in optimizer.param_groups if group.get("lr") is not None]
        rates = [group["lr"] for group in groups]
        for group in groups:
            group["lr"] = group["lr"] * factor
        optimizer.step()
        for group, rate in zip(groups, rates, strict=True):
            # Some adapt their own rate.
            group["lr"] = group["lr"] / factor if factor and group["lr"] != rate * factor else rate

    def _save(self) -> dict[str, Tensor]:
        states = [
            (
                [optimizer.state.pop(parameter, None) for parameter in _parameters(optimizer)],
                [_numbers(group) for group in optimizer.param_groups],
                _numbers(vars(optimizer)),
            )
            for optimizer in self._optimizers
        ]
        tensors: dict[str, Tensor] = {}
        text = json.dumps(_encode(states, "state", tensors))
        return tensors | {STRUCTURE: from_bytes(text.encode())}

    def _restore(self, moments: dict[str, Tensor]) -> None:
        structure = json.loads(moments[STRUCTURE].numpy().tobytes())
        # After a checkpoint, only those in float32 are back on the GPU.
        device = self._replica.device
        here = {name: tensor.to(device) for name, tensor in moments.items() if name != STRUCTURE}
        states = _decode(structure, here)
        for optimizer, (own, groups, attributes) in zip(self._optimizers, states, strict=True):
            optimizer.state.clear()
            for parameter, state in zip(_parameters(optimizer), own, strict=True):
                if state is not None:
                    optimizer.state[parameter] = state
            for group, numbers in zip(optimizer.param_groups, groups, strict=True):
                group.update(numbers)
            vars(optimizer).update(attributes)
