"""What FILE.py:NAME names."""

import functools
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

import torch

from parasol.errors import InputError, unknown
from parasol.host.open_files import noting_open_files
from parasol.layout import seed_globals


@functools.cache
def _module_in(file: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"parasol_file_{len(sys.modules)}", file)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # As for a script, which finds its neighbours and reads its own arguments.
    sys.path.insert(0, str(file.parent))
    sys.argv = [str(file)]
    # So that a split or random data are the same each time.
    seed_globals(0)
    spec.loader.exec_module(module)
    # The user's file may have asked for more.
    torch.set_num_threads(1)
    return module


@noting_open_files()
def named_in(file: Path, name: str, kind: str, is_wanted: Callable[[object], bool]) -> object:
    """A function there is called for it."""
    if file.suffix != ".py" or not file.is_file():
        raise InputError(f"there is no Python file {file}: give --{kind} FILE.py:NAME")
    names = vars(_module_in(file))
    if name not in names:
        known = [key for key, value in names.items() if is_wanted(value)]
        raise unknown(f"{kind} in {file.name} called", name, known)
    seed_globals(0)
    return names[name]() if callable(names[name]) else names[name]
