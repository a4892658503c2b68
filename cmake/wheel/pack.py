"""Usage: pack.py BUILD FOLDER. Makes the wheel of that build, with all libraries but PyTorch's."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from backend import ROOT, build_wheel

OF_PYTORCH = ("libtorch*", "libc10*", "libcudart*")

built, out = (Path(word).resolve() for word in sys.argv[1:])
os.chdir(ROOT)
with tempfile.TemporaryDirectory() as scratch:
    settings = {"cmake.source-dir": "cmake/wheel", "cmake.define.PARASOL_BUILD": str(built)}
    wheel = Path(scratch, build_wheel(scratch, settings))
    repair = [sys.executable, "-m", "auditwheel", "repair", "--only-plat", "-w", str(out)]
    # patchelf lies beside this Python.
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(
        [*repair, *(f"--exclude={name}" for name in OF_PYTORCH), str(wheel)],
        env=os.environ | {"PATH": path},
        check=True,
    )
