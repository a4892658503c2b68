"""Compares a module with its TorchScript, by training both for two steps."""

import copy
import inspect
import io
import itertools
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import CodeType
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from parasol import torchscript
from parasol.errors import InputError, first_line
from parasol.model_inspection import HOOK_ADVICE

Example = tuple[Tensor, ...]


def _tensors(value: object) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, Mapping | tuple | list):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _tensors(part)


def _shapes_for(layer: nn.Module | None) -> list[tuple[int, ...]]:
    """Those that one example may have, if this layer takes it."""
    if isinstance(layer, nn.Conv1d | nn.Conv2d | nn.Conv3d | nn.ConvTranspose2d):
        sides = (8, 16) if isinstance(layer, nn.Conv3d) else (28, 32, 64)
        return [(layer.in_channels, *[side] * len(layer.kernel_size)) for side in sides]
    if isinstance(layer, nn.BatchNorm2d):
        return [(layer.num_features, side, side) for side in (28, 32, 64)]
    if isinstance(layer, nn.LayerNorm):
        return [layer.normalized_shape, (8, *layer.normalized_shape)]
    sizes = (
        getattr(layer, n, None) for n in ("in_features", "input_size", "num_features", "embed_dim")
    )
    return [shape for size in sizes if isinstance(size, int) for shape in ((size,), (8, size))]


def guess_example(module: nn.Module) -> Example | None:
    """A batch that the module accepts, going by its first layer."""
    layer = next((m for m in module.modules() if list(m.parameters(recurse=False))), None)
    guesses = [torch.rand(3, *shape) for shape in _shapes_for(layer)]
    if isinstance(layer, nn.Embedding):
        guesses = [torch.randint(layer.num_embeddings, (3, 8))]
    for guess in guesses:
        try:
            twin = copy.deepcopy(module)
            twin.eval()
            twin(guess.clone())
        except Exception:
            continue
        return (guess,)
    return None


def check_weights(module: nn.Module, loaded: nn.Module) -> None:
    ours, theirs = (list(each.parameters()) for each in (module, loaded))
    if len(ours) != len(theirs) or not all(
        mine.requires_grad == other.requires_grad and mine.equal(other)
        for mine, other in zip(ours, theirs, strict=True)
    ):
        raise InputError(
            "TorchScript does not keep the module's parameters, and their ties: remove "
            "parametrisations and hooks"
        )


class _Watch(TorchFunctionMode):
    """Notices which functions work on tensors, and whether one adds a gradient hook."""

    def __init__(self) -> None:
        super().__init__()
        self.functions: set[CodeType] = set()
        self.saw_hook = False

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[object] = (),
        kwargs: Mapping[str, object] | None = None,
    ) -> Any:  # noqa: ANN401
        self.saw_hook = self.saw_hook or func is Tensor.register_hook
        frame = inspect.currentframe()
        while frame is not None:
            self.functions.add(frame.f_code)
            frame = frame.f_back
        return func(*args, **(kwargs or {}))


@dataclass(frozen=True)
class _Step:
    outputs: list[Tensor]
    #: By parameter; None for one that has none. Empty if they could not be taken.
    gradients: list[Tensor | None]
    buffers: dict[str, Tensor]


def _gradients(outputs: Sequence[Tensor], weights: Sequence[Tensor]) -> list[Tensor | None]:
    """Of a random sum of the outputs, since a plain one is constant after a softmax or a norm."""
    random = torch.Generator().manual_seed(0)
    slopes = [torch.randn(output.shape, generator=random) for output in outputs]
    terms = [(o * s).sum() for o, s in zip(outputs, slopes, strict=True) if o.requires_grad]
    if not terms or not weights:
        return [None] * len(weights)
    for weight in weights:
        weight.grad = None
    try:
        torch.autograd.backward(terms)
    except RuntimeError:
        return []
    return [None if w.grad is None else w.grad.to_dense() for w in weights]


def _cause(error: Exception) -> str:
    """The interpreter's message is a traceback that ends in the cause."""
    causes = re.findall(r"^[\w.]*Error: (.+)", str(error), re.MULTILINE)
    if "TorchScript" not in first_line(error) or not causes:
        return first_line(error)
    return str(causes[-1]).partition(": save it with")[0]


def _other_batch(rows: int, cause: str) -> InputError:
    return InputError(
        f"as TorchScript, the model fails on a batch of {rows} ({cause}), and a run's batches vary "
        "in size: give an example of several rows, take one path for all sizes, and write size(0) "
        "for len()"
    )


def _steps(twin: nn.Module, call: Callable[..., object], example: Example) -> Iterator[_Step]:
    torch.manual_seed(0)
    weights = [weight for weight in twin.parameters() if weight.requires_grad]
    for weight in weights:
        # A layer that starts at 0 would hide the gradients of those before it.
        if not weight.any():
            weight.detach().normal_(std=0.1)
    # Twice the batch shows a trace that has fixed its size.
    for batch in (example, tuple(torch.cat([tensor, tensor]) for tensor in example)):
        try:
            with torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
                outputs = list(_tensors(call(*(tensor.clone() for tensor in batch))))
        except Exception as error:
            if batch is not example and isinstance(twin, torch.jit.ScriptModule):
                raise _other_batch(len(batch[0]), _cause(error)) from error
            raise InputError(
                f"the model fails on the example ({_cause(error)}): give a batch of inputs"
            ) from error
        yield _Step(
            [output.detach().clone() for output in outputs],
            _gradients(outputs, weights) if twin.training else [],
            {name: buffer.detach().clone() for name, buffer in twin.named_buffers()},
        )


def _close(a: Tensor, b: Tensor, atol: float = 1e-5) -> bool:
    return a.shape == b.shape and torch.allclose(
        a.to_dense().double(), b.to_dense().double(), rtol=1e-4, atol=atol, equal_nan=True
    )


def _same_outputs(a: _Step, b: _Step) -> bool:
    return len(a.outputs) == len(b.outputs) and all(map(_close, a.outputs, b.outputs))


def _largest(tensor: Tensor | None) -> float:
    if tensor is None or tensor.numel() == 0:
        return 0
    return float(tensor.nan_to_num(0, 0, 0).abs().max())


def _check_gradients(names: Sequence[str], expected: _Step, found: _Step) -> None:
    if len(expected.gradients) != len(found.gradients):
        raise InputError(
            "gradients can be taken of only one of the module and its TorchScript: remove "
            "@torch.no_grad() and what changes tensors in place"
        )
    # Some are only rounding, such as that of a bias before a batch norm.
    noise = 1e-7 * max(map(_largest, expected.gradients), default=0)
    for name, a, b in zip(names, expected.gradients, found.gradients, strict=False):
        if a is None and b is None:
            continue
        if a is None or b is None or not _close(a, b, noise + 1e-4 * _largest(a)):
            raise InputError(
                f"as TorchScript, the model gives {name} another gradient, since it drops "
                "@torch.no_grad(), hooks and custom backward passes: stop a gradient with "
                "detach() or requires_grad_(False)"
            )


def _check_buffers(expected: _Step, found: _Step) -> None:
    # A trace lies one level down.
    below = {name.partition(".")[2]: buffer for name, buffer in found.buffers.items()}
    theirs = found.buffers if found.buffers.keys() & expected.buffers.keys() else below
    for name, buffer in expected.buffers.items():
        if name in theirs and not _close(buffer, theirs[name]):
            raise InputError(
                f"as TorchScript, the model leaves other values in its buffer {name}: change it "
                "in place, as with copy_()"
            )


def check_batch_sizes(
    module: nn.Module, content: bytes, example: Example, sizes: Collection[int]
) -> None:
    """A trace that checks sizes must follow the module on each batch that the module takes."""
    names = [name for name, weight in module.named_parameters() if weight.requires_grad]
    for training, size in itertools.product((True, False), sorted(sizes)):
        twin, loaded = copy.deepcopy(module), torchscript.load(io.BytesIO(content))
        if not training:
            twin.eval()
            loaded.eval()
        batch = tuple(tensor[torch.arange(size) % len(tensor)] for tensor in example)
        try:
            with _Watch():
                expected = next(_steps(twin, twin, batch))
        except InputError:
            continue
        try:
            found = next(_steps(loaded, loaded.forward, batch))
        except InputError as error:
            cause = error.__cause__ if isinstance(error.__cause__, Exception) else error
            raise _other_batch(size, _cause(cause)) from error
        if not _same_outputs(expected, found):
            raise _other_batch(size, "it gives other outputs than the module")
        _check_gradients(names, expected, found)
        _check_buffers(expected, found)


def check_steps(module: nn.Module, content: bytes, example: Example) -> set[CodeType]:
    """`module` is in train mode, and `content` is its file. Returns the functions that ran."""
    watch = _Watch()
    names = [name for name, weight in module.named_parameters() if weight.requires_grad]
    for mode in ("train", "eval"):
        twin, loaded = copy.deepcopy(module), torchscript.load(io.BytesIO(content))
        if mode == "eval":
            twin.eval()
            loaded.eval()
        with watch:
            ours = list(_steps(twin, twin, example))
        if watch.saw_hook:
            raise InputError(f"TorchScript would drop a gradient hook in forward(): {HOOK_ADVICE}")
        # The program calls forward() itself, which leaves out the whole module's hooks.
        for expected, found in zip(ours, _steps(loaded, loaded.forward, example), strict=True):
            if not _same_outputs(expected, found):
                raise InputError(
                    f"as TorchScript, the model gives other outputs in {mode} mode: remove what "
                    "only Python runs, such as hooks and random numbers from NumPy"
                )
            _check_gradients(names, expected, found)
            _check_buffers(expected, found)
    return watch.functions
