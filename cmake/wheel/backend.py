"""scikit-build-core's backend, which builds for the PyTorch that the user already has.

An isolated build would download another, and only then find that a compiler or a library is
missing. So this looks for those first, and for PyTorch in the environment that is installed into.
"""

import importlib.metadata
import importlib.util
import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from scikit_build_core import build
from scikit_build_core.build import build_sdist, get_requires_for_build_sdist

__all__ = ["build_sdist", "get_requires_for_build_sdist"]

ROOT = Path(__file__).parents[2]
#: A header of each library, with Debian's package.
HEADERS = {
    "Python.h": "python3-dev",
    "caf/all.hpp": "libcaf-dev",
    "hdf5.h": "libhdf5-dev",
    "boost/program_options.hpp": "libboost-program-options-dev",
    "toml++/toml.h": "libtomlplusplus-dev",
    "fmt/format.h": "libfmt-dev",
    "nlohmann/json.hpp": "nlohmann-json3-dev",
    "zlib.h": "zlib1g-dev",
    "xxhash.h": "libxxhash-dev",
    "openssl/ssl.h": "libssl-dev",
    "zip.h": "libzip-dev",
}


def missing_packages() -> list[str]:
    compiler = shutil.which(os.environ.get("CXX", "c++"))
    prefixes = filter(None, os.environ.get("CMAKE_PREFIX_PATH", "").split(os.pathsep))
    folders = [sysconfig.get_path("include"), "/usr/include/hdf5/serial"]
    folders += [f"{prefix}/include" for prefix in prefixes]

    def has(header: str) -> bool:
        if compiler is None:
            return any(Path(folder, header).exists() for folder in [*folders, "/usr/include"])
        words = [compiler, "-E", "-xc++", *(f"-I{folder}" for folder in folders), "-"]
        text = f"#if !__has_include(<{header}>)\n#error\n#endif\n"
        return subprocess.run(words, input=text.encode(), capture_output=True).returncode == 0

    tools = {"g++": compiler, "pkg-config": shutil.which("pkg-config")}
    missing = [package for package, found in tools.items() if not found]
    return missing + [package for header, package in HEADERS.items() if not has(header)]


def torch_folder() -> Path | None:
    own = Path(sysconfig.get_path("platlib"), "torch")
    if own.is_dir():
        return own
    spec = importlib.util.find_spec("torch")
    return Path(spec.origin).parent if spec and spec.origin else None


def pinned_torch() -> str:
    """The engine works with no other version than it was built for."""
    if folder := torch_folder():
        found = next(
            iter(importlib.metadata.distributions(name="torch", path=[str(folder.parent)]))
        )
        return f"torch=={found.version.partition('+')[0]}"
    lines = (ROOT / "scripts/requirements.txt").read_text().splitlines()
    return next(line for line in lines if line.startswith("torch=="))


def dynamic_metadata(settings: Mapping[str, Any], project: Mapping[str, Any]) -> dict[str, Any]:
    reader = tomllib.loads((ROOT / "python/pyproject.toml").read_text())["project"]
    return {"dependencies": [pinned_torch(), *reader["dependencies"]]}


def get_requires_for_build_wheel(config_settings: dict[str, Any] | None = None) -> list[str]:
    if missing := missing_packages():
        sys.exit(
            "Building Parasol needs these, or your system's equivalents:\n"
            f"  apt-get install {' '.join(missing)}\n"
            "Its wheel needs none of them."
        )
    torch = [] if torch_folder() else [pinned_torch()]
    return [*build.get_requires_for_build_wheel(config_settings), *torch]


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    own = {
        "cmake.define.PARASOL_LIBTORCH": str(torch_folder()),
        "cmake.define.PARASOL_PYTHON": sys.executable,
    }
    # Compiling takes up to 1.5 GB for each process.
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    jobs = min(len(os.sched_getaffinity(0)), max(1, memory // 1_500_000_000))
    os.environ.setdefault("CMAKE_BUILD_PARALLEL_LEVEL", str(jobs))
    return build.build_wheel(wheel_directory, own | (config_settings or {}), metadata_directory)
