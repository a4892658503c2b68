"""The nodes of a captured graph."""

from typing import Any

import torch
from torch import fx

#: Autograd saves a tensor under these.
ALIASES = torch.ops.aten.detach.default, torch.ops.aten.alias.default


def arguments_of(node: fx.Node) -> dict[str, Any]:
    """Of an operator's call, by name and with the defaults."""
    declared = node.target._schema.arguments  # type: ignore[union-attr]
    given = {argument.name: value for argument, value in zip(declared, node.args, strict=False)}
    return {argument.name: argument.default_value for argument in declared} | given | node.kwargs
