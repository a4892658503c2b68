"""TorchScript's entry points, wherever PyTorch keeps them.

It is the only format that C++ can train. PyTorch has deprecated it, and in 2.16 these functions
are no longer in `torch.jit`, but only in the modules that define them.
"""

import warnings
from collections.abc import Callable
from typing import Any

from torch.jit import _recursive, _script, _serialization, _trace


def _without_deprecation(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: object, **options: object) -> Any:  # noqa: ANN401
        with warnings.catch_warnings():
            for category in (DeprecationWarning, FutureWarning):
                warnings.filterwarnings("ignore", r".*torch\.jit\.", category)
            return function(*arguments, **options)

    return call


def _forget_failures() -> None:
    """PyTorch keeps a class that failed to compile, and next time says only "Can't redefine"."""
    store = _recursive.concrete_type_store
    for types in store.type_store.values():
        types[:] = [each for each in types if each in store.methods_compiled]


def script(code: object) -> Any:  # noqa: ANN401
    # The caller may have tried PyTorch's function before, and may do so again.
    _forget_failures()
    try:
        return _without_deprecation(_script.script)(code)
    finally:
        _forget_failures()


trace = _without_deprecation(_trace.trace)
save = _without_deprecation(_serialization.save)
load = _without_deprecation(_serialization.load)
