"""TorchScript's entry points, wherever PyTorch keeps them.

It is the only format that C++ can train. PyTorch has deprecated it, and in 2.16 these functions
are no longer in `torch.jit`, but only in the modules that define them.
"""

import warnings
from collections.abc import Callable
from typing import Any

from torch.jit import _script, _serialization, _trace


def _without_deprecation(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: object, **options: object) -> Any:  # noqa: ANN401
        with warnings.catch_warnings():
            for category in (DeprecationWarning, FutureWarning):
                warnings.filterwarnings("ignore", r".*torch\.jit\.", category)
            return function(*arguments, **options)

    return call


script = _without_deprecation(_script.script)
trace = _without_deprecation(_trace.trace)
save = _without_deprecation(_serialization.save)
load = _without_deprecation(_serialization.load)
