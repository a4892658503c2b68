"""Makes a graph's random numbers its inputs. The compiler would draw them in an order of its own,
and from the generator that all threads share. This way they are those of the eager step."""

from typing import NamedTuple

import torch
from torch import Tensor, fx

from parasol.host.compiling.nodes import arguments_of
from parasol.host.compiling.refusal import cannot_compile

aten = torch.ops.aten
#: The distribution, and the arguments that are its parameters.
DISTRIBUTIONS: dict[object, tuple[str, str | float, str | float]] = {
    aten.bernoulli_.float: ("bernoulli", "p", 0),
    aten.uniform_.default: ("uniform", "from", "to"),
    aten.rand.default: ("uniform", 0, 1),
    aten.rand_like.default: ("uniform", 0, 1),
    aten.normal_.default: ("normal", "mean", "std"),
    aten.randn.default: ("normal", 0, 1),
    aten.randn_like.default: ("normal", 0, 1),
    aten.randint.default: ("integers", 0, "high"),
    aten.randint.low: ("integers", "low", "high"),
    aten.randperm.default: ("permutation", 0, 0),
}


class Draw(NamedTuple):
    """As in the engine."""

    distribution: str
    first: float
    second: float
    sizes: list[int]
    strides: list[int]
    dtype: torch.dtype

    def blank(self) -> Tensor:
        return torch.empty_strided(self.sizes, self.strides, dtype=self.dtype).zero_()


def take_out_draws(module: fx.GraphModule) -> list[Draw]:
    graph, draws = module.graph, []
    last_input = graph.find_nodes(op="placeholder")[-1]
    for node in list(graph.nodes):
        if torch.Tag.nondeterministic_seeded not in getattr(node.target, "tags", ()):
            continue
        arguments = arguments_of(node)
        # Attention, without dropout.
        if arguments.get("dropout_p") == 0:
            continue
        if node.target not in DISTRIBUTIONS or arguments.get("generator") is not None:
            raise cannot_compile(f"it draws random numbers with {node.target}")
        distribution, *parameters = DISTRIBUTIONS[node.target]
        first, second = (float(arguments[p] if isinstance(p, str) else p) for p in parameters)
        like = node.meta["val"]
        strides = torch.empty_like(like).stride()
        draws.append(Draw(distribution, first, second, [*like.shape], [*strides], like.dtype))
        with graph.inserting_after(last_input):
            last_input = graph.placeholder(f"draw_{len(draws)}")
        last_input.meta["val"] = like
        in_place = node.target._schema.is_mutable
        node.target = aten.copy_.default if in_place else aten.clone.default
        node.args, node.kwargs = (node.args[0], last_input) if in_place else (last_input,), {}
    module.recompile()
    return draws
