"""A task's step as a graph of PyTorch's operators, for batches of one shape."""

import contextlib
import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.overrides import TorchFunctionMode

from parasol.host import scoring
from parasol.host.compiling.draws import Draw, take_out_draws
from parasol.host.compiling.factors import give_factors
from parasol.host.compiling.form import Form, taken_apart
from parasol.host.compiling.kernels import use_own_kernels
from parasol.host.compiling.refusal import cannot_compile, explained
from parasol.host.engine import engine
from parasol.host.randomness import PrivateRandom
from parasol.host.replica import flat_buffers, flat_weights
from parasol.host.trial import Findings
from parasol.layout import Layout, named_views
from parasol.pickling import copy_of
from parasol.task import Task


def fixed_tensors(module: nn.Module, layout: Layout) -> dict[str, Tensor]:
    """The frozen parameters and constant buffers. They are inputs, as they may follow the seed."""
    named = [*module.named_parameters(), *module.named_buffers()]
    moving = layout.weights.keys() | layout.buffers.keys()
    return {name: tensor.detach().contiguous() for name, tensor in named if name not in moving}


class _Step(nn.Module):
    """Its inputs and outputs are those that CompiledStep, in C++, knows."""

    def __init__(
        self, task: Task, found: Findings, module: nn.Module, form: Form, rows: int, *, bf16: bool
    ) -> None:
        super().__init__()
        self.model = module
        self.task, self.layout, self.form, self.bf16 = task, found.layout, form, bf16
        self.fixed = list(fixed_tensors(module, found.layout))
        self.usual_labels = rows * found.labels_per_row
        self.filters = {
            f"{n}.weight" for n, part in module.named_modules() if isinstance(part, nn.Conv2d)
        }
        #: Filters that lie so make all images do so, for which the kernels are faster.
        self.channels_last = False
        self.weights: list[Tensor] = []
        #: Places among the weights that get no gradient.
        self.unused: list[int] = []

    def of_flat(self, weights: Tensor, *rest: Tensor) -> list[Tensor]:
        given = {
            n: p.detach().requires_grad_()
            for n, p in named_views(weights, self.layout.weights).items()
        }
        self.weights = list(given.values())
        if self.channels_last:
            given = {
                n: w.clone(memory_format=torch.channels_last) if n in self.filters else w
                for n, w in given.items()
            }
        if self.layout.buffers:
            for name, part in named_views(rest[0], self.layout.buffers).items():
                own = self.model.get_buffer(name)
                given[name] = (part if own.is_floating_point() else part.round()).to(
                    own.dtype, copy=True
                )
            rest = rest[1:]
        given |= zip(self.fixed, rest, strict=False)
        # A model may change its input in place.
        batch = self.form.filled([tensor.clone() for tensor in rest[len(self.fixed) :]])
        named = {f"model.{name}": tensor for name, tensor in given.items()}
        outputs: list[Tensor] = torch.func.functional_call(self, named, (batch,))
        return outputs

    def forward(self, batch: Any) -> list[Tensor]:  # noqa: ANN401
        with (
            _WithoutNewData(),
            torch.autocast("cpu", torch.bfloat16, self.bf16, cache_enabled=False),
        ):
            scored = scoring.score_unread(self.task, self.model, batch)
        # Here, where activation checkpointing still finds the same weights.
        with torch.autograd.set_multithreading_enabled(False):
            scored.loss.backward()  # type: ignore[no-untyped-call]
        self.unused = [place for place, own in enumerate(self.weights) if own.grad is None]
        gradients = [own.grad for own in self.weights if own.grad is not None]
        if any(gradient.is_sparse for gradient in gradients):
            raise cannot_compile("it has sparse gradients")
        figures = (
            scored.loss.detach(),
            math.nan if scored.correct is None else scored.correct,
            self.usual_labels if scored.counted is None else scored.counted,
        )
        joined = [[torch.as_tensor(figure, dtype=torch.double) for figure in figures]]
        if self.layout.buffers:
            joined.append([self.model.get_buffer(n).detach().double() for n in self.layout.buffers])
        return [*gradients, *(torch.cat([t.reshape(-1) for t in tensors]) for tensors in joined)]


@dataclass(frozen=True)
class Captured:
    graph: fx.GraphModule
    inputs: list[Tensor]
    unused: list[int]
    #: The last inputs.
    draws: list[Draw]


class _WithoutNewData(TorchFunctionMode):
    """A graph would not show such an assignment."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # noqa: ANN401
        if func == vars(torch._C.TensorBase)["data"].__set__:
            raise cannot_compile("it assigns to a tensor's .data, where copy_() would do")
        return func(*args, **kwargs or {})


def _traced(step: _Step, inputs: list[Tensor]) -> Captured:
    """The tensors have no values meanwhile, so the graph cannot hold only for this batch."""
    from torch.fx.experimental.proxy_tensor import make_fx

    trace = make_fx(
        lambda *given: step.of_flat(*given), tracing_mode="fake", _allow_non_fake_inputs=True
    )
    with PrivateRandom(0) as scope, torch.enable_grad():
        graph = trace(*inputs)
    if scope.drew_in_python:
        raise cannot_compile("it draws from random or numpy.random, and not from torch")
    draws = take_out_draws(graph)
    if draws and scope.drew_in_torch:
        raise cannot_compile("it draws numbers again, as activation checkpointing does")
    for node in graph.graph.nodes:
        # The compiler lays some results out otherwise, so that no view would fit them.
        if node.target in (torch.ops.aten.view.default, torch.ops.aten._unsafe_view.default):
            node.target = torch.ops.aten.reshape.default
    use_own_kernels(graph, with_products=engine().own_products_are_faster())
    give_factors(graph, len(step.weights) - len(step.unused))
    return Captured(graph, inputs + [draw.blank() for draw in draws], step.unused, draws)


def capture(
    task: Task, found: Findings, module: nn.Module, batch: object, rows: int, *, bf16: bool
) -> Captured:
    if found.state_outside_buffers:
        raise cannot_compile(found.state_outside_buffers)
    # The compiler fails on the fused kernel, and takes too long for the unrolled steps.
    if any(isinstance(part, nn.RNNBase) for part in module.modules()):
        raise cannot_compile("it has a recurrent layer")
    module = copy_of(module).train()
    for name, parameter in module.named_parameters():
        if parameter._backward_hooks or parameter._post_accumulate_grad_hooks:
            raise cannot_compile(f"its parameter {name} has a hook")
    form, tensors = taken_apart(batch)
    buffers = flat_buffers(module, found.layout)
    inputs = [
        flat_weights(module, found.layout),
        *([] if buffers is None else [buffers]),
        *fixed_tensors(module, found.layout).values(),
        *(tensor.clone(memory_format=torch.contiguous_format) for tensor in tensors),
    ]
    step = _Step(task, found, module, form, rows, bf16=bf16)
    with explained():
        captured = _traced(step, inputs)
    if not step.filters:
        return captured
    step.channels_last = True
    # A view() may not fit that layout, and a dropout mask would lie otherwise.
    with contextlib.suppress(RuntimeError, ValueError):
        if (faster := _traced(step, inputs)).draws == captured.draws:
            return faster
    return captured
