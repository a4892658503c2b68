"""A task's module as the engine holds it: flat weights and buffers, and their way back."""

import hashlib
import json
import math
import random
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from parasol.errors import InputError
from parasol.pickling import copy_of
from parasol.runfile import Run
from parasol.task import Task

Shapes = dict[str, list[int]]


def seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)
    torch.default_generator.manual_seed(seed)


def build_module(task: Task, seed: int) -> nn.Module:
    """The start of that seed. It seeds the global generators, as a script would."""
    seed_globals(seed)
    module = copy_of(task.model) if isinstance(task.model, nn.Module) else task.model()
    if not isinstance(module, nn.Module):
        raise InputError(f"the task's model() gives a {type(module).__name__}: return an nn.Module")
    return module.cpu().train()


def bytes_of(tensor: torch.Tensor) -> Any:  # noqa: ANN401
    plain = tensor.detach().cpu().to_dense().resolve_conj().contiguous()
    return plain.reshape(-1).view(torch.uint8).numpy() if plain.numel() else b""


def named_views(flat: torch.Tensor, shapes: Shapes) -> dict[str, torch.Tensor]:
    parts = torch.split(flat, [math.prod(shape) for shape in shapes.values()])
    return {name: part.view(shapes[name]) for name, part in zip(shapes, parts, strict=True)}


@dataclass(frozen=True)
class Layout:
    """What lies in the flat weights and in the flat buffers, in order."""

    weights: Shapes
    buffers: Shapes

    def hash_of_rest(self, module: nn.Module) -> str:
        """Of the frozen parameters and constant buffers, which no run file holds."""
        stored = module.state_dict().keys()
        digest = hashlib.sha256()
        for name, tensor in (*module.named_parameters(), *module.named_buffers()):
            if name in stored and name not in self.weights and name not in self.buffers:
                digest.update(bytes_of(tensor))
        return digest.hexdigest()[:16]

    def describe(self, module: nn.Module) -> str:
        return json.dumps(asdict(self) | {"rest": self.hash_of_rest(module)})


def _member(run: Run, member: int | None) -> tuple[Any, Any]:
    """Its flat weights and buffers."""
    stored = run.columns("weights")
    if "final" not in stored or run.status == "diverged":
        raise InputError(f"{run.path} is {run.status}, and has no final weights: give another run")
    members = stored.get("members", stored["final"]).reshape(-1, stored["final"].size)
    if (member is None and len(members) > 1) or not 0 <= (member or 0) < len(members):
        raise InputError(f"{run.path} has {len(members)} members: choose one, from member=0")
    buffers = stored.get("buffers", np.empty(0))
    if "member_buffers" in stored:
        buffers = stored["member_buffers"].reshape(len(members), -1)[member or 0]
    return members[member or 0], buffers


def load_into(module: nn.Module, run: Run, member: int | None) -> None:
    """Changes nothing unless all fits."""
    described = json.loads(run.attrs["layout"])
    layout = Layout(described["weights"], described["buffers"])
    own = dict((*module.named_parameters(), *module.named_buffers()))
    for name, shape in (layout.weights | layout.buffers).items():
        if name not in own or list(own[name].shape) != shape:
            raise InputError(
                f"the module has no {name} of {tuple(shape)}: give one like {run.path}'s"
            )
    if layout.hash_of_rest(module) != described["rest"]:
        raise InputError(
            f"the module's untrained weights or buffers are not those of {run.path}, which holds "
            "only the trained ones: use parasol.load_model(run, task=task)"
        )
    for shapes, flat in zip((layout.weights, layout.buffers), _member(run, member), strict=True):
        for name, part in named_views(torch.tensor(flat), shapes).items():
            values = part if own[name].is_floating_point() else part.round()
            with torch.no_grad():
                own[name].copy_(values)


def trained_module(task: Task, run: Run, member: int | None) -> nn.Module:
    """It leaves the global generators, and a module that the task holds, as they were."""
    states = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(devices=[]):
            module = build_module(task, run.seed)
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
    module = copy_of(module)
    for parameter in module.parameters():
        parameter.data = parameter.data.clone()
    load_into(module, run, member)
    return module.eval()
