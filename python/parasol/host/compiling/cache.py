"""Compiles a graph with AOTInductor into a shared library, once on each kind of machine."""

import contextlib
import fcntl
import logging
import os
import platform
import shutil
import sys
import tempfile
import warnings
from pathlib import Path

import torch

from parasol.errors import InputError, first_line
from parasol.host.compiling.capture import Captured
from parasol.host.compiling.refusal import cannot_compile
from parasol.host.fingerprint import Fingerprints
from parasol.locations import cache_folder

LIBRARY = "step.so"
OPTIONS = {
    # A sum's bits would depend on the threads.
    "cpp.threads": 1,
    # Trying the compiler on each kind of vector takes longer than compiling.
    "cpp.vec_isa_ok": True,
    "aot_inductor.precompile_headers": False,
    "aot_inductor.compile_wrapper_opt_level": "O1",
}


def _processor() -> list[str]:
    """The library uses all that this processor has, and machines may share a cache."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    features = [line for line in lines if line.startswith(("flags", "Features"))]
    return [platform.machine(), *features[:1], torch.backends.cpu.get_cpu_capability()]


def _key(captured: Captured) -> str:
    graph = captured.graph
    constants = [getattr(graph, str(node.target)) for node in graph.graph.find_nodes(op="get_attr")]
    inputs = [(tuple(tensor.shape), tensor.stride(), tensor.dtype) for tensor in captured.inputs]
    return Fingerprints().of(
        graph.code, constants, inputs, OPTIONS, str(torch.__version__), _processor()
    )


def _compile(captured: Captured, library: Path) -> None:
    if not shutil.which(compiler := os.environ.get("CXX", "g++")):
        raise InputError(f"compile=True needs {compiler}: install it, or name another in CXX")
    from torch._inductor import aot_compile

    logging.disable(logging.WARNING)
    try:
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):
            options = OPTIONS | {"aot_inductor.output_path": str(library)}
            aot_compile(captured.graph, tuple(captured.inputs), options=options)
    except Exception as error:
        errors = [line.strip() for line in str(error).splitlines() if " error: " in line]
        raise cannot_compile(
            f"the compiler fails ({errors[0] if errors else first_line(error)})"
        ) from None


def library_of(captured: Captured, *, quiet: bool) -> Path:
    """Call it in_child(): it changes the process."""
    root = cache_folder() / "compiled"
    folder = root / _key(captured)
    if (folder / LIBRARY).is_file():
        return folder / LIBRARY
    try:
        root.mkdir(parents=True, exist_ok=True)
        lock = folder.with_suffix(".lock").open("w")
    except OSError as error:
        raise InputError(
            f"cannot write to {root}: set XDG_CACHE_HOME to a folder of yours"
        ) from error
    if not quiet:
        print("Compiling the task's step. Later runs will find it in the cache.", file=sys.stderr)
    with lock, tempfile.TemporaryDirectory(prefix="parasol-") as scratch:
        # Without locks, two processes only do the same work.
        with contextlib.suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / LIBRARY).is_file():
            os.environ["TORCHINDUCTOR_CACHE_DIR"] = scratch
            _compile(captured, Path(scratch) / "out" / LIBRARY)
            _store(Path(scratch) / "out", folder)
    return folder / LIBRARY


def _store(made: Path, folder: Path) -> None:
    """The library last and at once, since it marks the folder as whole."""
    folder.mkdir(exist_ok=True)
    # That lists the operators which the library calls through PyTorch's dispatcher.
    files = [(file, "step.json") for file in made.glob("*.wrapper.json")]
    for file, name in [*files, (made / LIBRARY, LIBRARY)]:
        partial = folder / f"{name}.{platform.node()}.{os.getpid()}"
        shutil.copy(file, partial)
        partial.replace(folder / name)
