"""Turns a PyTorch module into TorchScript, and checks the result against it."""

import copy
import io
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import nn

from parasol import torchscript
from parasol.errors import InputError

Example = tuple[torch.Tensor, ...]

#: The program knows a module that was traced in both modes by this attribute.
TRACED = "traced_in_eval_mode"


def _cause(error: Exception) -> str:
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    return lines[0].rstrip(":.") if lines else type(error).__name__


def _in_mode(module: nn.Module, training: bool) -> nn.Module:
    """A copy. A part in eval mode inside a whole in train mode stays so, as in the program."""
    twin = copy.deepcopy(module)
    return twin if training and module.training else twin.train(training)


def _tensors(value: object) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, Mapping | tuple | list):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _tensors(part)


def _outputs(module: nn.Module, example: Example, training: bool) -> list[torch.Tensor]:
    twin = _in_mode(module, training)
    torch.manual_seed(0)
    with torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
        outputs = twin(*(tensor.clone() for tensor in example))
    return [tensor.detach() for tensor in _tensors(outputs)]


def guess_example(module: nn.Module) -> Example | None:
    """A batch that the module accepts, going by its first layer."""
    layer = next((m for m in module.modules() if list(m.parameters(recurse=False))), None)
    guesses = []
    if isinstance(layer, nn.Embedding):
        guesses = [torch.randint(layer.num_embeddings, (3, 8))]
    elif isinstance(layer, nn.Linear):
        guesses = [torch.rand(3, layer.in_features)]
    elif isinstance(layer, nn.Conv2d):
        guesses = [torch.rand(3, layer.in_channels, side, side) for side in (28, 32, 64)]
    for guess in guesses:
        try:
            _outputs(module, (guess,), training=False)
        except Exception:
            continue
        return (guess,)
    return None


def _traced_in_both_modes(module: nn.Module, example: Example) -> Any:  # noqa: ANN401
    """Tracing fixes the mode, so there is a trace for each. They share their tensors."""
    twin = _in_mode(module, training=True)
    buffers = [buffer.clone() for buffer in twin.buffers()]
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always")
        training = torchscript.trace(twin, example, check_trace=False, strict=False)
        evaluating = torchscript.trace(twin.eval(), example, check_trace=False, strict=False)
    for warning in raised:
        # PyTorch's own layers raise some, where they check their arguments.
        own = Path(warning.filename).is_relative_to(Path(torch.__file__).parent)
        if warning.category.__name__ == "TracerWarning" and not own:
            raise InputError(f"{warning.filename} line {warning.lineno} depends on the data")
    for buffer, before in zip(twin.buffers(), buffers, strict=True):
        buffer.copy_(before)
    # A class of its own, since TorchScript would give all instances of one the same forward().
    both = type("BothModes", (nn.Module,), {})()
    both.add_module(TRACED, evaluating)
    both.add_module("traced_in_train_mode", training)
    scripted = torchscript.script(both.train())
    names = ", ".join(argument.name for argument in evaluating.forward.schema.arguments[1:])
    scripted.define(
        f"def forward(self, {names}):\n"
        f"    if self.training:\n"
        f"        return self.traced_in_train_mode.forward({names})\n"
        f"    return self.{TRACED}.forward({names})\n"
    )
    return scripted


def _scripted(module: nn.Module, example: Example | None) -> Any:  # noqa: ANN401
    try:
        scripted = torchscript.script(module)
    except Exception as error:
        cause = f"{type(module).__name__} cannot be scripted ({_cause(error)})"
        if example is None or callable(getattr(type(module), "loss", None)):
            advice = "give example=BATCH to trace it" if example is None else "correct that"
            raise InputError(f"{cause}: {advice}") from error
        try:
            return _traced_in_both_modes(module, example)
        except Exception as second:
            raise InputError(f"{cause}, nor traced ({_cause(second)}): correct one") from second
    if callable(getattr(type(module), "loss", None)) and not hasattr(scripted, "loss"):
        raise InputError("the method loss would be left out: mark it @torch.jit.export")
    return scripted


def _check_weights(module: nn.Module, loaded: nn.Module) -> None:
    ours, theirs = (list(each.parameters()) for each in (module, loaded))
    if len(ours) != len(theirs) or not all(
        mine.requires_grad == other.requires_grad and mine.cpu().equal(other)
        for mine, other in zip(ours, theirs, strict=True)
    ):
        raise InputError(
            "TorchScript does not keep the module's parameters, and their ties: remove "
            "parametrisations and hooks"
        )


def _check_outputs(module: nn.Module, loaded: nn.Module, example: Example) -> None:
    # Twice the batch shows a trace that has fixed its size.
    for batch in (example, tuple(torch.cat([tensor, tensor]) for tensor in example)):
        for training in (True, False):
            try:
                expected = _outputs(module, batch, training)
                found = _outputs(loaded, batch, training)
            except Exception as error:
                raise InputError(
                    f"the model fails on the example ({_cause(error)}): give a batch of inputs"
                ) from error
            if len(expected) != len(found) or not all(
                a.shape == b.shape and torch.allclose(a, b, rtol=1e-4, atol=1e-5, equal_nan=True)
                for a, b in zip(expected, found, strict=True)
            ):
                mode = "train" if training else "eval"
                raise InputError(
                    f"as TorchScript, the model gives other outputs in {mode} mode: remove what "
                    "only Python runs, such as hooks and random numbers from NumPy"
                )


def to_torchscript(module: nn.Module, example: Example | None) -> tuple[bytes, bool]:
    """The file's bytes, and whether outputs were compared as well as weights."""
    with torch.random.fork_rng(devices=[]):
        module = copy.deepcopy(module).cpu()
        example = example or guess_example(module)
        file = io.BytesIO()
        try:
            torchscript.save(_scripted(module, example), file)
        except RuntimeError as error:
            raise InputError(
                f"the model cannot be saved ({_cause(error)}): correct that"
            ) from error
        loaded = torchscript.load(io.BytesIO(file.getvalue()))
        _check_weights(module, loaded)
        if example is not None:
            _check_outputs(module, loaded, example)
    return file.getvalue(), example is not None
