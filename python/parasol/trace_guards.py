"""Watches what Python reads from tensors during a trace, which keeps only the path that it took.

A size that was read becomes a check inside the trace, so that the file is right or else fails. A
value that was read is refused, since the next batch has others.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from warnings import WarningMessage

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from parasol import torchscript
from parasol.errors import InputError

TORCH = Path(torch.__file__).parent
#: These only pass a call on to the mode.
RELAYS = (Path(__file__), TORCH / "overrides.py", TORCH / "_tensor.py")
SIZES = ("aten::size", "aten::numel")
FILLED = ("aten::ones_like", "aten::zeros_like", "aten::new_ones", "aten::new_zeros")
#: Their results' shapes follow from values, and PyTorch has no tag that says so.
UNTAGGED = (
    "aten::nonzero_numpy",
    "aten::_pack_padded_sequence",
    "aten::_pad_packed_sequence",
    "aten::where",
    "aten::repeat_interleave.self_Tensor",
    "aten::tensor_split.tensor_indices_or_sections",
    "prim::CallFunction",
    "prim::CallMethod",
    "prim::PythonOp",
)
#: An evaluation's batches have at most so many examples.
LARGEST_BATCH = 256

#: Parts of TorchScript's graph, whose Python types declare few of their methods.
Node = Any
Value = Any


def _require(found: Tensor, expected: float, batch: Tensor, spared: int, message: str) -> Tensor:
    if float(found) != expected and batch.size(0) != spared:
        raise ValueError(message)
    # The tracer records no call without a result.
    return found


def _operator(node: Node) -> str:
    """With its overload, as in aten::index.Tensor."""
    return str(node.schema().partition("(")[0] or node.kind())


def _has_tag(node: Node, tag: torch.Tag) -> bool:
    space, _, name = _operator(node).partition("::")
    name, _, overload = name.partition(".")
    operator = getattr(getattr(torch.ops.aten, name, None), overload or "default", None)
    return space == "aten" and tag in getattr(operator, "tags", ())


def _is_shaped_by_values(node: Node) -> bool:
    if node.kind() == "aten::index":
        types = [index.type() for index in node.inputsAt(1).node().inputs()]
        return any(t.kind() == "TensorType" and t.scalarType() in ("Bool", "Byte") for t in types)
    if node.kind() == "aten::one_hot":
        return bool(node.inputsAt(1).toIValue() == -1)
    return _operator(node) in UNTAGGED or _has_tag(node, torch.Tag.dynamic_output_shape)


def _holds_tensors(value: Value) -> bool:
    return "Tensor" in value.type().annotation_str


def _origins(start: Value) -> list[Node] | None:
    """The nodes that compute a value from shapes. None if data, weights or chance have a part."""
    nodes, seen, waiting = [], set(), [(start, False)]
    while waiting:
        value, only_shape = waiting.pop()
        if (value.unique(), only_shape) in seen:
            continue
        seen.add((value.unique(), only_shape))
        node = value.node()
        if node.kind() in ("prim::Param", "prim::TracedAttr", "prim::GetAttr"):
            if only_shape:
                continue
            return None
        if _is_shaped_by_values(node):
            only_shape = False
        if not only_shape:
            if _has_tag(node, torch.Tag.nondeterministic_seeded) or node.kind() == "prim::PythonOp":
                return None
            nodes.append(node)
        only_shape = only_shape or node.kind() in (*SIZES, *FILLED)
        # A number among the arguments, such as a slice's end, may decide a shape.
        waiting += [(each, only_shape and _holds_tensors(each)) for each in node.inputs()]
    return nodes


def _tensors(value: object) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, tuple | list):
        for part in value:
            yield from _tensors(part)


def _caller() -> tuple[Path, int]:
    frame = inspect.currentframe()
    while frame is not None and Path(frame.f_code.co_filename) in RELAYS:
        frame = frame.f_back
    assert frame is not None
    return Path(frame.f_code.co_filename), frame.f_lineno


def _is_from_tracer(warning: WarningMessage) -> bool:
    # PyTorch's own layers raise some, where they check their arguments.
    file = Path(warning.filename)
    return warning.category.__name__ == "TracerWarning" and (
        file in RELAYS or not file.is_relative_to(TORCH)
    )


class Guards(TorchFunctionMode):
    """`raised` is the list in which warnings are being recorded, and `batch` an input."""

    def __init__(self, raised: list[WarningMessage], batch: Tensor) -> None:
        super().__init__()
        self.raised, self.batch, self.rows = raised, batch, len(batch)
        self.require = torchscript.script(_require)
        self.faults: list[str] = []
        #: Those at which a check may turn out otherwise.
        self.batch_sizes: set[int] = set()

    def check(self) -> None:
        # Not raised on the spot, where the model could catch it.
        for fault in self.faults:
            raise InputError(fault)
        for warning in filter(_is_from_tracer, self.raised):
            if not Path(warning.filename).is_relative_to(TORCH):
                raise InputError(
                    f"{warning.filename} line {warning.lineno} may depend on the data, and a "
                    "trace would fix its result"
                )

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, object] | None = None,
    ) -> Any:  # noqa: ANN401
        count = len(self.raised)
        result = func(*args, **(kwargs or {}))
        name = getattr(func, "__name__", "")
        warned = any(map(_is_from_tracer, self.raised[count:]))
        # The tracer is silent about range(tensor).
        if (warned or name == "__index__") and torch._C._get_tracing_state():
            file, line = _caller()
            if not file.is_relative_to(TORCH):
                for tensor in self._read_by(name, [*args, *(kwargs or {}).values()]):
                    self._guard(tensor, file, line)
            del self.raised[count:]
        return result

    @staticmethod
    def _read_by(name: str, arguments: Sequence[Any]) -> Iterator[Tensor]:
        if name in ("__len__", "__iter__"):
            return _tensors(arguments[0].size(0))
        if name == "__bool__":
            return _tensors(arguments[0].bool())
        return _tensors(arguments[1:] if name == "new_tensor" else arguments)

    def _guard(self, tensor: Tensor, file: Path, line: int) -> None:
        nodes = _origins(torch._C._get_value_trace(tensor))  # type: ignore[attr-defined]
        if nodes is None or int(tensor.numel()) != 1:
            self.faults.append(
                f"{file} line {line} depends on the data, the weights or chance, and a trace "
                "would fix its result"
            )
            return
        # The folder is left out, so that the file does not hold it.
        message = f"{file.name} line {line} was traced for other sizes"
        advice = "save it with an example of these sizes, or train it with parasol.Task"
        counts_rows = any(map(self._may_count_rows, nodes))
        # Code often skips a broadcast for one row. That batch is compared with the module's.
        spared = 1 if counts_rows else -1
        self.require(tensor, float(tensor), self.batch, spared, f"{message}: {advice}")
        self.batch_sizes |= {1, 2, 3}
        if counts_rows:
            constants = (n.output().toIValue() for n in nodes if n.kind() == "prim::Constant")
            numbers = (c.item() if torch.is_tensor(c) and c.dim() == 0 else c for c in constants)
            for limit in (number for number in numbers if type(number) is int):
                self.batch_sizes |= {n for n in (limit, limit + 1) if 0 < n <= LARGEST_BATCH}

    def _may_count_rows(self, node: Node) -> bool:
        if node.kind() != "aten::size" or node.inputsAt(1).toIValue() != 0:
            return False
        return bool((node.inputsAt(0).type().sizes() or [None])[0] == self.rows)
