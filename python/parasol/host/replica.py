"""One thread's copy of the module. It holds no weights: each call brings its own, flat."""

import itertools
import math

import torch
from torch import Tensor, nn

from parasol.errors import InputError
from parasol.layout import Layout
from parasol.pickling import copy_of


def flat_weights(module: nn.Module, layout: Layout) -> Tensor:
    return torch.cat([module.get_parameter(name).detach().reshape(-1) for name in layout.weights])


def flat_buffers(module: nn.Module, layout: Layout) -> Tensor | None:
    parts = [module.get_buffer(name).detach().reshape(-1).double() for name in layout.buffers]
    return torch.cat(parts) if parts else None


class Replica:
    def __init__(self, template: nn.Module, layout: Layout) -> None:
        self.module = copy_of(template)
        self.parameters = [self.module.get_parameter(name) for name in layout.weights]
        self.sizes = [math.prod(shape) for shape in layout.weights.values()]
        self.offsets = [0, *itertools.accumulate(self.sizes)][:-1]
        self.device = self.parameters[0].device
        self._layout = layout
        self._firsts = torch.tensor(self.offsets, device=self.device)
        self._zeros = torch.zeros(len(self.offsets), device=self.device)
        self._initial_buffers = flat_buffers(self.module, layout)
        self._bound = 0
        # Each buffer with its place, since forward() may put another tensor there.
        self._moving: list[tuple[nn.Module, str, Tensor]] = []
        self._constant: dict[str, tuple[nn.Module, str, Tensor, int]] = {}
        stored = self.module.state_dict().keys()
        for name, buffer in self.module.named_buffers():
            path, _, key = name.rpartition(".")
            owner = self.module.get_submodule(path)
            if name in layout.buffers:
                self._moving.append((owner, key, buffer))
            elif name in stored:
                self._constant[name] = owner, key, buffer, buffer._version

    def views(self, flat: Tensor) -> list[Tensor]:
        parts = zip(flat.split(self.sizes), self._layout.weights.values(), strict=True)  # type: ignore[no-untyped-call]
        return [part.view(shape) for part, shape in parts]

    def buffer_parts(self, flat: Tensor) -> tuple[Tensor, ...]:
        return torch.split(flat, [buffer.numel() for _, _, buffer in self._moving])

    def bind(self, weights: Tensor) -> None:
        """The parameters become views of them."""
        # The views keep the last ones alive, so no others can have their address.
        if weights.data_ptr() != self._bound:
            for parameter, view in zip(self.parameters, self.views(weights), strict=True):
                parameter.data = view
            self._bound = weights.data_ptr()

    def write_back(self, weights: Tensor) -> None:
        """After an optimizer's step, which may have given a parameter new memory."""
        for parameter, offset in zip(self.parameters, self.offsets, strict=True):
            if parameter.data_ptr() != self._bound + offset * weights.element_size():
                view = weights.narrow(0, offset, parameter.numel()).view(parameter.shape)
                parameter.data = view.copy_(parameter.detach())

    def prepare(self, weights: Tensor, buffers: Tensor | None, *, training: bool) -> nn.Module:
        self.bind(weights)
        # Each time, since the user's code may switch it.
        self.module.train(training)
        flat = self._initial_buffers if buffers is None else buffers
        if flat is not None:
            parts = self.buffer_parts(flat)
            for (owner, key, buffer), part in zip(self._moving, parts, strict=True):
                values = part if buffer.is_floating_point() else part.round()
                owner._buffers[key] = buffer.detach_().copy_(values.view(buffer.shape))
        return self.module

    def buffers(self) -> Tensor | None:
        """As the module has left them."""
        for name, (owner, key, buffer, version) in self._constant.items():
            if owner._buffers[key] is not buffer or buffer._version != version:
                raise InputError(
                    f"the model changes its buffer {name} only at times: do so in every step"
                )
        parts = [
            getattr(owner, key).detach().reshape(-1).double() for owner, key, _ in self._moving
        ]
        return torch.cat(parts) if parts else None

    def take_gradient(self, out: Tensor) -> None:
        """A parameter without one gets -0, which the engine tells from a gradient that is zero."""
        found = [parameter.grad for parameter in self.parameters]
        parts = [
            self._zeros[0].expand(size) if gradient is None else gradient.to_dense().reshape(-1)
            for gradient, size in zip(found, self.sizes, strict=True)
        ]
        torch.cat(parts, out=out)
        # The engine reads each tensor's first element, and -0 + 0 is 0.
        out.index_add_(0, self._firsts, self._zeros)
        for parameter, offset, size in zip(self.parameters, self.offsets, self.sizes, strict=True):
            if parameter.grad is None:
                out.narrow(0, offset, size).fill_(-0.0)
            parameter.grad = None
