"""Packs the check, with every library but libtorch's, CUDA's and the system's own."""

import re
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

import cloudpickle
import tblib
import torch

from .rig import EXAMPLES

PROGRAMS = ("bin/parasol", "bin/parasol_gpu_kernels")
ENGINE = "lib/libparasol.so"
MODULE = "lib/libparasol_cuda.so"
# These must fit the other machine's loader and driver.
SYSTEM = re.compile(r"(libc|libm|libdl|librt|libpthread|libresolv|libstdc\+\+|libgcc_s)\.so")

LAUNCHER = """#!/bin/sh
# PYTHON names an interpreter that has PyTorch {version}.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
python=${{PYTHON:-python3}}
torch=$("$python" -W ignore -c 'import sys, torch
if torch.__version__.split("+")[0] != "{version}":
    sys.exit(f"this was built for PyTorch {version}, not for {{torch.__version__}}")
print(torch.__path__[0])')
PYTHONPATH=$here${{PYTHONPATH:+:$PYTHONPATH}} exec "$python" -m gpu_check --home "$here" \\
  --libraries "$torch/lib:$here/lib" "$@"
"""


def libraries_of(program: Path) -> dict[str, Path]:
    listing = subprocess.run(["ldd", program], capture_output=True, text=True, check=True).stdout
    found = {name: Path(path) for name, path in re.findall(r"(\S+) => (.+) \(0x", listing)}
    # The wheels of PyTorch and of CUDA lie side by side.
    wheels = found["libtorch_cpu.so"].resolve().parents[2]
    return {
        name: path
        for name, path in found.items()
        if not SYSTEM.match(name) and not path.resolve().is_relative_to(wheels)
    }


def write_bundle(home: Path, out: Path) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for part in ("bin", "lib"):
            (folder / part).mkdir()
        has_module = (home / MODULE).exists()
        extensions = [f"lib/{path.name}" for path in home.glob("lib/_engine.*.so")]
        for name in [*PROGRAMS, ENGINE, *extensions, *([MODULE] if has_module else [])]:
            subprocess.run(
                ["strip", "--strip-unneeded", "-o", folder / name, home / name], check=True
            )
        for name, path in libraries_of(home / PROGRAMS[0]).items():
            if not (folder / "lib" / name).exists():
                shutil.copy(path, folder / "lib" / name)
        ignored = shutil.ignore_patterns("__pycache__")
        # These two are small, and a machine for training may lack them.
        modules = (__file__, cloudpickle.__file__, tblib.__file__)
        for package in (
            *(Path(m).parent for m in modules),
            Path(__file__).parents[3] / "python/parasol",
        ):
            shutil.copytree(package, folder / package.name, ignore=ignored)
        shutil.copytree(EXAMPLES, folder / "gpu_check/examples", ignore=ignored)
        (folder / "gpu-check").write_text(LAUNCHER.format(version=torch.__version__.split("+")[0]))
        (folder / "gpu-check").chmod(0o755)
        with tarfile.open(out, "w:gz", compresslevel=6) as archive:
            archive.add(folder, "gpu-check")
    lack = "" if has_module else " This build has no CUDA module, so only the CPU is checked."
    return (
        f"{out}: {out.stat().st_size / 1e6:.1f} MB. Unpack it, and run gpu-check/gpu-check.{lack}"
    )
