"""Recognises a task's optimizer as a built-in one, which steps in one pass and without Python."""

from typing import Any

import torch
from torch import nn

from parasol.host.optimizers import Factory, make_optimizers

#: The built-in's name, and the settings that it has.
KINDS = {
    torch.optim.SGD: ("sgd", ("momentum", "dampening", "nesterov", "weight_decay")),
    torch.optim.Adam: ("adam", ("beta1", "beta2", "eps", "weight_decay")),
    torch.optim.AdamW: ("adamw", ("beta1", "beta2", "eps", "weight_decay")),
}
#: These change how PyTorch computes a step, and not what.
INCIDENTAL = ("params", "param_names", "foreach", "fused", "capturable")

BuiltIn = tuple[str, dict[str, float | bool | str]]


def _values(group: dict[str, Any]) -> dict[str, Any]:
    values = {key: value for key, value in group.items() if key not in (*INCIDENTAL, "betas")}
    return values | dict(zip(("beta1", "beta2"), group.get("betas", ()), strict=False))


def built_in_like(factory: Factory, module: nn.Module, lr: float) -> BuiltIn | None:
    """None unless one has the same formula for every weight."""
    optimizer, *others = make_optimizers(factory, module, lr)
    if others or type(optimizer) not in KINDS or "step" in vars(optimizer) or optimizer.state:
        return None
    if optimizer._optimizer_step_pre_hooks or optimizer._optimizer_step_post_hooks:
        return None
    name, known = KINDS[type(optimizer)]
    groups = {id(p): _values(group) for group in optimizer.param_groups for p in group["params"]}
    trained = [p for p in module.parameters() if p.requires_grad and p.numel()]
    if any(id(p) not in groups for p in trained):
        return None
    values = groups[id(max(trained, key=lambda p: p.ndim))]
    spared = values | {"weight_decay": 0}
    is_uniform = all(groups[id(p)] == values for p in trained)
    if not is_uniform and any(groups[id(p)] != (values if p.ndim > 1 else spared) for p in trained):
        return None
    usual = {"lr": lr, "decoupled_weight_decay": name == "adamw"}
    if any(value != usual.get(key, False) for key, value in values.items() if key not in known):
        return None
    # The built-in one refuses what does nothing.
    if values.get("dampening") and not values["momentum"]:
        return None
    numbers = [values[key] for key in known]
    if not all(isinstance(number, int | float) for number in numbers):
        return None
    settings = {
        key.replace("_", "-"): bool(number) if key == "nesterov" else float(number)
        for key, number in zip(known, numbers, strict=True)
    }
    return name, {**settings, **({} if is_uniform else {"decayed": "matrices"})}
