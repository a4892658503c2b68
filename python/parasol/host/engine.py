"""The extension module, which lies beside the program's libraries."""

import functools
import importlib.machinery
import importlib.util
import os
import pickle
import sys
from collections.abc import Callable
from types import ModuleType
from typing import TypeVar

from parasol.errors import InputError, RunError
from parasol.host.failures import report
from parasol.locations import libraries

Result = TypeVar("Result")


@functools.cache
def engine() -> ModuleType:
    """PyTorch must be imported first: it brings the libraries that this needs."""
    path = libraries() / f"_engine{importlib.machinery.EXTENSION_SUFFIXES[0]}"
    spec = importlib.util.spec_from_file_location("_engine", path)
    if spec is None or spec.loader is None or not path.is_file():
        raise RunError(
            f"what is written in Python needs {path}, which is missing: install parasol-lab into "
            f"{sys.executable}, or use the Python that the program was built for"
        )
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def in_child(work: Callable[[], Result]) -> Result:
    """Does it in a fork. A backward pass starts CUDA, after which no run of a sweep could be
    forked, and the user's code may leave files open that those would share."""
    reader, writer = os.pipe()
    child = engine().fork()
    if child == 0:
        try:
            try:
                answer: tuple[bool, object] = True, work()
            except BaseException as error:
                answer = False, report(error, error.__traceback__)
            with os.fdopen(writer, "wb") as pipe:
                pickle.dump(answer, pipe)
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader, "rb") as pipe:
        # Not to the pipe's end, which a process that the user's code has started may hold.
        succeeded, result = pickle.load(pipe) if pipe.peek(1) else (False, None)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if not succeeded:
        raise InputError(result or f"the task's trial ended its process, with code {code}")
    return result  # type: ignore[return-value]
