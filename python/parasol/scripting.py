"""Turns a PyTorch module into TorchScript that is known to train as the module does."""

import copy
import io
import warnings
from typing import Any

import torch
from torch import nn

from parasol import torchscript
from parasol.errors import InputError, first_line
from parasol.model_comparison import (
    Example,
    check_batch_sizes,
    check_steps,
    check_weights,
    guess_example,
)
from parasol.model_inspection import (
    check_gradient_hooks,
    check_untried_decorators,
    check_without_example,
)
from parasol.trace_guards import Guards

#: The program knows a module that was traced in both modes by this attribute.
TRACED = "traced_in_eval_mode"


def _ready_to_train(module: nn.Module) -> nn.Module:
    """A copy after train(), which a module may override. A part in eval mode inside a whole in
    train mode stays so, as in the program."""
    twin = copy.deepcopy(module).cpu()
    frozen = [part for part in twin.modules() if twin.training and not part.training]
    twin.train()
    for part in frozen:
        part.training = False
    return twin


def _traced_in_both_modes(module: nn.Module, example: Example) -> tuple[Any, set[int]]:
    """Tracing fixes the mode, so there is a trace for each. They share their tensors."""
    twin = copy.deepcopy(module)
    buffers = [(buffer, buffer.clone()) for buffer in twin.buffers()]
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always")
        guards = Guards(raised, example[0])
        with guards:
            training = torchscript.trace(twin, example, check_trace=False, strict=False)
            twin.eval()
            evaluating = torchscript.trace(twin, example, check_trace=False, strict=False)
    guards.check()
    for buffer, before in buffers:
        buffer.detach().copy_(before)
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
    return scripted, guards.batch_sizes


def _scripted(module: nn.Module, example: Example | None) -> tuple[Any, set[int]]:
    """With it come the batch sizes at which a trace may take another path than the module."""
    try:
        scripted = torchscript.script(module)
    except Exception as error:
        cause = f"{type(module).__name__} cannot be scripted ({first_line(error)})"
        if example is None or callable(getattr(type(module), "loss", None)):
            advice = "give example=BATCH to trace it" if example is None else "correct that"
            raise InputError(f"{cause}: {advice}") from error
        try:
            return _traced_in_both_modes(module, example)
        except Exception as second:
            advice = "correct one"
            if "can be output from traced functions" in str(second):
                advice = "return only tensors, and if the loss is None, add the targets to example"
            raise InputError(f"{cause}, nor traced ({first_line(second)}): {advice}") from second
    if callable(getattr(type(module), "loss", None)) and not hasattr(scripted, "loss"):
        raise InputError("the method loss would be left out: mark it @torch.jit.export")
    return scripted, set()


def _checked(module: nn.Module, example: Example | None) -> tuple[bytes, bool]:
    # A copy has lost its tensors' hooks.
    check_gradient_hooks(module)
    with torch.random.fork_rng(devices=[]), torch.inference_mode(False), torch.enable_grad():
        module = _ready_to_train(module)
        example = example or guess_example(module)
        file = io.BytesIO()
        try:
            scripted, batch_sizes = _scripted(module, example)
            torchscript.save(scripted, file)
        except RuntimeError as error:
            advice = "correct that"
            if "Python function call" in str(error):
                advice = "write it with tensor operations, since no autograd.Function or other "
                advice += "Python code can be kept"
            raise InputError(
                f"the model cannot be saved ({first_line(error)}): {advice}"
            ) from error
        content = file.getvalue()
        loaded = torchscript.load(io.BytesIO(content))
        check_weights(module, loaded)
        if example is None:
            check_without_example(module)
        tried = set() if example is None else check_steps(module, content, example)
        if example is not None:
            check_batch_sizes(module, content, example, batch_sizes)
        # A trace holds only what was tried.
        if not hasattr(loaded, TRACED):
            check_untried_decorators(module, tried)
    return content, example is not None


def to_torchscript(module: nn.Module, example: Example | None) -> tuple[bytes, bool]:
    """The file's bytes, and whether outputs and gradients were compared as well as weights."""
    try:
        return _checked(module, example)
    except InputError as error:
        advice = "or train the module as it is with parasol.Task"
        raise InputError(f"{error}; {advice}") from error.__cause__
