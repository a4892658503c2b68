"""Has a graph give a matrix's gradient as the two factors of its product, where they are small.

The engine multiplies them piece by piece for the optimizer, so the gradient is never written out.
"""

from typing import cast

import torch
from torch import fx

from parasol.host.compiling.nodes import ALIASES

aten = torch.ops.aten
#: Of the product's size. A factor may be an input, which the graph must then copy.
MOST_SHARE = 0.25


def _factors(gradient: fx.Node) -> list[fx.Node] | None:
    node, transposed = gradient, False
    while len(node.users) == 1 and node.target in (aten.t.default, *ALIASES):
        transposed ^= node.target == aten.t.default
        node = node.all_input_nodes[0]
    if transposed or len(node.users) != 1 or node.target != torch.ops.parasol.product.default:
        return None
    left, right, bias = node.args
    assert isinstance(left, fx.Node)
    assert isinstance(right, fx.Node)
    share = (left.meta["val"].numel() + right.meta["val"].numel()) / node.meta["val"].numel()
    return [left, right] if share < MOST_SHARE and bias is None else None


def give_factors(module: fx.GraphModule, gradients: int) -> None:
    """That many of its outputs, the first, are gradients."""
    output = module.graph.output_node()
    given = cast("list[fx.Node]", output.args[0])
    factored = [part for node in given[:gradients] for part in _factors(node) or [node]]
    output.update_arg(0, [*factored, *given[gradients:]])
    # Its own would expect as many outputs as were traced.
    module.graph.set_codegen(fx.graph.CodeGen())  # type: ignore[no-untyped-call]
    module.recompile()
