"""A hash of Python objects that changes with what they do, and not with the process or the cell.

The user's functions and classes count by their bytecode and all that it refers to. Those of an
installed library count by name, and the library's version is noted. Other objects count by what
pickle would keep of them. A pickle's own bytes would not do: they hold addresses and file names.
"""

import copyreg
import dis
import functools
import hashlib
import os
import sys
import types
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch import nn

from parasol.layout import bytes_of
from parasol.user_code import instructions_of, is_library

PLAIN = {int, float, complex, bool, str, type(None), type(...), range, slice, torch.dtype}
# Of a class: where it stands, and what Python keeps for itself.
INCIDENTAL = {
    *("__module__", "__doc__", "__dict__", "__weakref__", "__firstlineno__", "__slotnames__"),
    *("__annotations__", "__orig_bases__", "__parameters__", "__static_attributes__", "_abc_impl"),
    *("__dataclass_fields__", "__dataclass_params__"),
}


def _is_string_hash(key: object) -> bool:
    """Hugging Face keeps a hash() under this one, which differs from kernel to kernel."""
    return isinstance(key, str) and key == "_original_object_hash"


def _contents(cell: types.CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return None


class Fingerprints:
    def __init__(self) -> None:
        #: Of the libraries that were met.
        self.versions: dict[str, str] = {}
        #: The environment's variables that the user's code names.
        self.variables: dict[str, str] = {}
        # With each object, so that no other takes its id.
        self._known: dict[int, tuple[object, bytes]] = {}

    def of(self, *values: object) -> str:
        """Sixteen hexadecimal digits. The objects may have changed since the last call."""
        self._known.clear()
        return self._digest(values).hex()[:16]

    def _digest(self, value: Any) -> bytes:  # noqa: ANN401
        if type(value) in PLAIN:
            return f"{value!r},".encode(errors="backslashreplace")
        if id(value) not in self._known:
            self._known[id(value)] = value, b"cycle"
            digest = hashlib.sha256()
            for piece in self._pieces(value):
                digest.update(piece)
            self._known[id(value)] = value, digest.digest()
        return self._known[id(value)][1]

    def _pieces(self, value: Any) -> Iterable[Any]:  # noqa: ANN401
        if isinstance(value, bytes | bytearray):
            return [value]
        if isinstance(value, torch.Tensor):
            facts = (value.dtype, tuple(value.shape), value.is_leaf and value.requires_grad)
            hooks = list((value._backward_hooks or {}).values())
            return self._digest((facts, hooks)), bytes_of(value)
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            flat = np.ascontiguousarray(value).reshape(-1)
            return self._digest((str(value.dtype), value.shape)), flat.view(np.uint8)
        if isinstance(value, set | frozenset):
            return sorted(map(self._digest, value))
        return map(self._digest, self._parts(value))

    def _parts(self, value: Any) -> Iterable[object]:  # noqa: ANN401
        if type(value) in (list, tuple):
            return type(value).__name__, *value
        if type(value) in (dict, types.MappingProxyType):
            return "dict", *(item for item in value.items() if not _is_string_hash(item[0]))
        if isinstance(value, types.FunctionType):
            return self._function(value)
        if isinstance(value, types.CodeType):
            counts = (value.co_argcount, value.co_kwonlyargcount, value.co_exceptiontable)
            return value.co_code, value.co_consts, value.co_names, counts
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, types.ModuleType):
            return [self._name(value.__name__, "")]
        if isinstance(value, types.MethodType):
            return value.__func__, value.__self__
        if isinstance(value, staticmethod | classmethod):
            return [value.__func__]
        if isinstance(value, property):
            return value.fget, value.fset
        if isinstance(value, functools.cached_property):
            return [value.func]
        if isinstance(value, nn.Module) and not isinstance(value, torch.jit.ScriptModule):
            # A hook's key counts the hooks that the whole process has registered.
            state = {
                name: list(part.values()) if "_hooks" in name and isinstance(part, dict) else part
                for name, part in vars(value).items()
            }
            return type(value), sorted(state.items())
        return self._reduced(value)

    def _name(self, module_name: str | None, name: str) -> str:
        package = str(module_name).partition(".")[0]
        if is_library(module_name) and package not in sys.stdlib_module_names:
            self.versions[package] = str(getattr(sys.modules.get(package), "__version__", ""))
        return f"{module_name}.{name}"

    def _function(self, function: types.FunctionType) -> Iterable[object]:
        closure = [_contents(cell) for cell in function.__closure__ or ()]
        # functools.wraps gives a function another's __module__, but not its globals.
        if is_library(function.__globals__.get("__name__")):
            return self._name(function.__module__, function.__qualname__), closure
        instructions = list(instructions_of(function.__code__))
        used: dict[str, object] = {}
        for instruction in instructions:
            name = instruction.argval
            if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME") and name in function.__globals__:
                used[name] = function.__globals__[name]
            elif instruction.opname == "IMPORT_NAME" and name in sys.modules:
                used[name] = sys.modules[name]
        for text in (i.argval for i in instructions if isinstance(i.argval, str)):
            if text.isidentifier() and text in os.environ:
                self.variables[text] = os.environ[text]
        names = sorted({i.argval for i in instructions if i.opcode in dis.hasname})
        # Of the user's own modules, whatever the function may take from them.
        modules = [v for v in (*used.values(), *closure) if isinstance(v, types.ModuleType)]
        taken = []
        for module in modules:
            if not is_library(module.__name__):
                found = [vars(module)[name] for name in names if name in vars(module)]
                taken += found
                modules += [
                    v for v in found if isinstance(v, types.ModuleType) and v not in modules
                ]
        defaults = (function.__defaults__, function.__kwdefaults__)
        return function.__code__, defaults, vars(function), closure, used, taken

    def _class(self, kind: type) -> Iterable[object]:
        if is_library(kind.__module__):
            return self._name(kind.__module__, kind.__qualname__), kind.__bases__
        own = {name: part for name, part in vars(kind).items() if name not in INCIDENTAL}
        return kind.__name__, kind.__bases__, sorted(own.items())

    def _reduced(self, value: Any) -> Iterable[object]:  # noqa: ANN401
        try:
            reducer = copyreg.dispatch_table.get(type(value))
            reduced = reducer(value) if reducer else value.__reduce_ex__(4)
        except Exception:  # An open file, a lock and the like.
            return type(value), getattr(value, "__dict__", None)
        if isinstance(reduced, str):
            module_name = getattr(value, "__module__", None)
            return self._name(module_name, reduced), getattr(value, "__wrapped__", None)
        return type(value), *(
            list(part) if isinstance(part, Iterator) else part for part in reduced
        )
