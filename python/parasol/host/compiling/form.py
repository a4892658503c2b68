"""A batch as a list of tensors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from torch import Tensor
from torch.utils import _pytree as pytree

from parasol.host.compiling.refusal import cannot_compile

PLAIN = (int, float, bool, str, type(None))


@dataclass(frozen=True)
class Form:
    """A batch without the values of its tensors."""

    kind: type
    structure: pytree.TreeSpec
    #: For a tensor, its shape and type.
    leaves: tuple[Any, ...]

    @property
    def text(self) -> str:
        """The same in every process."""
        return f"{self.kind.__qualname__} {self.structure} {self.leaves}"

    def filled(self, tensors: list[Tensor]) -> Any:  # noqa: ANN401
        rest = iter(tensors)
        leaves = [next(rest) if isinstance(leaf, tuple) else leaf for leaf in self.leaves]
        batch = pytree.tree_unflatten(leaves, self.structure)
        return batch if isinstance(batch, self.kind) else self.kind(batch)


def taken_apart(batch: Any) -> tuple[Form, list[Tensor]]:  # noqa: ANN401
    # A tokenizer's batch is a mapping of its own kind.
    leaves, structure = pytree.tree_flatten(dict(batch) if isinstance(batch, Mapping) else batch)
    for leaf in leaves:
        if not isinstance(leaf, (Tensor, *PLAIN)):
            raise cannot_compile(f"a batch holds a {type(leaf).__name__}, and not only tensors")
    facts = [(leaf.shape, leaf.dtype) if isinstance(leaf, Tensor) else leaf for leaf in leaves]
    tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
    return Form(type(batch), structure, tuple(facts)), tensors
