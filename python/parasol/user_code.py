"""Tells the user's own code from that of installed libraries."""

import dis
import site
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import CodeType

LIBRARY_FOLDERS = (
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    *site.getsitepackages(),
    site.getusersitepackages(),
    f"{Path(__file__).parent}/",
)


def is_library(module_name: str | None) -> bool:
    if module_name == "__main__" or module_name not in sys.modules:
        return False
    # Not by getattr(), which would make a lazy module import something.
    file = getattr(sys.modules[module_name], "__dict__", {}).get("__file__")
    is_source = isinstance(file, str) and file.startswith("/") and file.endswith(".py")
    return not is_source or str(file).startswith(LIBRARY_FOLDERS) or "-packages/" in str(file)


def instructions_of(code: CodeType) -> Iterator[dis.Instruction]:
    """Also those of the functions and comprehensions in it."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from instructions_of(constant)
