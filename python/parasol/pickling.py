"""Sends a task or a rule to the process that trains, and copies a module for each thread there."""

import contextlib
import io
import marshal
import mmap
import pickle
import pkgutil
import random
import sys
import threading
import warnings
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path
from types import CodeType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle
import numpy as np
import torch
from torch import nn
from torch.nn.utils import parametrize

from parasol.errors import InputError, first_line
from parasol.user_code import instructions_of, is_library

UNPICKLABLE = (pickle.PickleError, TypeError, AttributeError)
_GLOBAL_GENERATORS = {
    id(getattr(random.random, "__self__", None)): "random",
    id(np.random.mtrand._rand): "numpy.random",
}
# cloudpickle has one list, for all threads, of the modules that it sends whole.
_SAVING = threading.Lock()
_packed_code: ContextVar[list[CodeType]] = ContextVar("packed_code")


def _hooks_of(parameter: nn.Parameter) -> list[list[Any]]:
    kinds = (parameter._backward_hooks, parameter._post_accumulate_grad_hooks)
    return [list((hooks or {}).values()) for hooks in kinds]


def _parameter(
    kind: type[nn.Parameter],
    data: torch.Tensor,
    trained: bool,
    own: dict[str, Any],
    hooks: list[list[Any]],
) -> nn.Parameter:
    parameter = torch.Tensor._make_subclass(kind, data, trained)
    vars(parameter).update(own)
    for hook in hooks[0]:
        parameter.register_hook(hook)  # type: ignore[no-untyped-call]
    for hook in hooks[1]:
        parameter.register_post_accumulate_grad_hook(hook)  # type: ignore[no-untyped-call]
    return parameter


def _parts_of(parameter: nn.Parameter) -> tuple[Any, ...]:
    return (
        type(parameter),
        # Unlike detach(), it has its own count of changes, which autograd checks.
        parameter.data,
        parameter.requires_grad,
        vars(parameter),
        _hooks_of(parameter),
    )


def _sent_whole() -> set[str]:
    names: set[str] = cloudpickle.list_registry_pickle_by_value()
    return names


def _own_imports(code: CodeType) -> list[ModuleType]:
    """The user's modules that it imports as it runs, with their packages."""
    imported = [i.argval.split(".") for i in instructions_of(code) if i.opname == "IMPORT_NAME"]
    names = {".".join(parts[: end + 1]) for parts in imported for end in range(len(parts))}
    return [sys.modules[name] for name in sorted(names & _sent_whole())]


def _code(marshalled: bytes, _imported: list[ModuleType]) -> CodeType:
    code: CodeType = marshal.loads(marshalled)
    return code


def _module(name: str) -> ModuleType:
    """A later import finds it."""
    return sys.modules.setdefault(name, ModuleType(name))


def _blank(kind: type) -> object:
    return object.__new__(kind)


def _without_rest(view: torch.Tensor) -> torch.Tensor:
    if view.layout != torch.strided or view.requires_grad:
        return view
    span, has_gaps = 1, False
    for step, count in sorted(zip(view.stride(), view.shape, strict=True)):
        has_gaps = has_gaps or (count > 1 and step > span)
        span += (count - 1) * step
    if has_gaps or view.numel() == 0:
        return view.clone()
    if span * view.element_size() == view.untyped_storage().nbytes():
        return view
    # Windows that overlap would take many times the room as a copy.
    return view.as_strided([span], [1]).clone().as_strided(view.shape, view.stride())


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Also takes what plain pickling refuses, drops or would copy in vain."""

    def reducer_override(self, value: Any) -> Any:  # noqa: ANN401
        if isinstance(value, CodeType):
            _packed_code.get([]).append(value)
            # With its file's name, which a traceback needs to show the user's lines.
            return _code, (marshal.dumps(value), _own_imports(value))
        if isinstance(value, ModuleType) and value.__name__ in _sent_whole():
            kept = ("__file__", "__path__", "__package__", "__all__")
            state = {k: v for k, v in vars(value).items() if k in kept or not k.startswith("__")}
            return _module, (value.__name__,), state
        if isinstance(value, nn.Module) and parametrize.is_parametrized(value):
            return _blank, (type(value),), vars(value)
        if isinstance(value, nn.Parameter) and any(_hooks_of(value)):
            return _parameter, _parts_of(value)
        if type(value) is torch.Tensor and _packed_code.get(None) is not None:
            return _without_rest(value).__reduce_ex__(pickle.HIGHEST_PROTOCOL)  # type: ignore[no-untyped-call]
        if isinstance(value, np.memmap) and isinstance(value.base, mmap.mmap) and value.mode == "r":
            order = "C" if value.flags.c_contiguous else "F"
            return np.memmap, (value.filename, value.dtype, "r", value.offset, value.shape, order)
        if type(value).__name__ in ("method", "builtin_function_or_method") and (
            module := _GLOBAL_GENERATORS.get(id(value.__self__))
        ):
            # As after `from random import uniform`, which would take the generator's state along.
            return pkgutil.resolve_name, (f"{module}:{value.__name__}",)
        return super().reducer_override(value)


def _save(value: object, file: Path | io.BytesIO) -> None:
    module = SimpleNamespace(__name__=__name__, Pickler=_Pickler)
    torch.save(value, file, pickle_module=module, pickle_protocol=pickle.HIGHEST_PROTOCOL)


@contextlib.contextmanager
def packing() -> Iterator[list[CodeType]]:
    """Gives all code that is saved meanwhile. A slice is then saved without the rest of its
    tensor."""
    token = _packed_code.set(found := list[CodeType]())
    try:
        yield found
    finally:
        _packed_code.reset(token)


def save_object(value: object, path: Path, kind: str) -> None:
    """With the user's own modules as they are now, since a notebook may have changed them."""
    with _SAVING:
        _save_with_modules(value, path, kind)


def _save_with_modules(value: object, path: Path, kind: str) -> None:
    taken = cloudpickle.list_registry_pickle_by_value() | {"__main__"}
    own = [
        module
        for name, module in list(sys.modules.items())
        if name not in taken and not is_library(name) and module.__name__ == name
    ]
    try:
        for module in own:
            cloudpickle.register_pickle_by_value(module)
        return _save(value, path)
    except UNPICKLABLE as error:
        cause = first_line(error)
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)
    try:
        _save(value, path)
    except UNPICKLABLE as error:
        raise InputError(
            f"the {kind}'s {_unpicklable_part(value)} cannot be sent to the process that trains it "
            f"({first_line(error)}): open that at its first use, or give {kind}='FILE.py:NAME'"
        ) from error
    warnings.warn(
        f"the {kind}'s own modules cannot be sent as they are ({cause}), so they are imported "
        "again from their files: what was changed in them since their import has no effect",
        stacklevel=3,
    )


def _unpicklable_part(value: object) -> str:
    for name, part in getattr(value, "__dict__", {}).items():
        try:
            _save(part, io.BytesIO())
        except UNPICKLABLE:
            return str(name)
    return "code"


def load_object(path: Path) -> Any:  # noqa: ANN401
    """Only for a file that save_object() has just written. A GPU's tensors come to the host."""
    return torch.load(path, map_location="cpu", weights_only=False, mmap=True)


def copy_of(module: nn.Module) -> nn.Module:
    """Its parameters share the original's memory. Unlike deepcopy(), it also copies closures, so a
    hook that refers to the module refers to the copy."""
    copies: dict[int, object] = {}
    # While they live, no other object takes their ids.
    originals = []

    class Copier(_Pickler):
        def persistent_id(self, value: object) -> int | None:
            if id(value) in copies:
                return id(value)
            if isinstance(value, nn.Parameter):
                copies[id(value)] = _parameter(*_parts_of(value))
            elif isinstance(value, torch.Tensor):
                copies[id(value)] = value.detach().clone()
            elif isinstance(value, type | np.ndarray):
                copies[id(value)] = value
            else:
                return None
            originals.append(value)
            return id(value)

    class Reader(pickle.Unpickler):
        def persistent_load(self, key: int) -> object:
            return copies[key]

    file = io.BytesIO()
    try:
        Copier(file).dump(module)
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"each thread needs a copy of the model, which cannot be made ({first_line(error)}): "
            "keep that outside the module"
        ) from error
    copy: nn.Module = Reader(io.BytesIO(file.getvalue())).load()
    return copy
