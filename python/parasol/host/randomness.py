"""Gives each step generators of its own, in place of the global ones that all threads share.

The engine does that for PyTorch's operators. Here the functions of `random` and `numpy.random`, and
those that save and restore PyTorch's state, are replaced by ones that look for such a scope first.
"""

import pkgutil
import random
import threading
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch

from parasol.host.engine import engine


class _Current(threading.local):
    scope: "PrivateRandom | None" = None


_current = _Current()


class PrivateRandom:
    """Within `with`, this thread's random numbers follow from the seed alone."""

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def __enter__(self) -> Self:
        self.operators = engine().PrivateRandom(self._seed)
        self._outer, _current.scope = _current.scope, self
        return self

    def __exit__(self, *exception: object) -> None:
        _current.scope = self._outer
        self.drew_in_torch = self.operators.used()
        self.drew_in_python = bool({"python", "numpy"} & vars(self).keys())
        self.drew = self.drew_in_torch or self.drew_in_python
        self.operators.close()

    @cached_property
    def python(self) -> random.Random:
        return random.Random(self._seed)

    @cached_property
    def numpy(self) -> np.random.RandomState:
        # The third word keeps its numbers from being those of `python`.
        return np.random.RandomState([self._seed % 2**32, self._seed >> 32, 1])


Choice = Callable[[PrivateRandom], Callable[..., Any]]


class _Replacement:
    def __init__(self, module: Any, name: str, choose: Choice) -> None:  # noqa: ANN401
        self.__name__ = name
        self._path = f"{module.__name__}:{name}"
        self._original = getattr(module, name)
        self._choose = choose

    def __call__(self, *arguments: object, **options: object) -> Any:  # noqa: ANN401
        scope = _current.scope
        return (self._choose(scope) if scope else self._original)(*arguments, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, (self._path,)


def _replace(module: Any, name: str, choose: Choice) -> None:  # noqa: ANN401
    setattr(module, name, _Replacement(module, name, choose))


def _method(owner: Callable[[PrivateRandom], object], name: str) -> Choice:
    return lambda scope: getattr(owner(scope), name)


def install() -> None:
    """Before the user's code is loaded, which may import these functions by name."""
    for name in set(random.__all__) & set(dir(random.Random)):
        _replace(random, name, _method(lambda scope: scope.python, name))
    for name in set(np.random.__all__) & set(dir(np.random.RandomState)):
        _replace(np.random, name, _method(lambda scope: scope.numpy, name))
    # Activation checkpointing goes back to a state, to draw the same dropout again.
    methods = {
        "get_rng_state": "get_state",
        "set_rng_state": "set_state",
        "manual_seed": "manual_seed",
    }
    for module in (torch, torch.random):
        for name, method in methods.items():
            _replace(module, name, _method(lambda scope: scope.operators.generator(), method))
    # A GPU's operators take their seeds from that state too, and its own generator is shared.
    _replace(torch.cuda, "set_rng_state", lambda _scope: lambda *_arguments, **_options: None)
