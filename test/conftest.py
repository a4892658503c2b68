import fcntl
import itertools
import os
import shutil
import signal
import subprocess

import pytest

from support.cli import ROOT, Images, Run, command, parasol
from support.manual import shell

# A plug-in whose names the test chooses, with a file that only its destructor flushes.
NAMED = """
#include <cstdlib>
#include <fstream>
#include "experiments/plugins/plugin.hpp"
const parasol::RegisterModel model({.name = std::getenv("MODEL"), .make = {}});
const parasol::RegisterProblem problem({.name = std::getenv("PROBLEM"), .start = {}, .value = {}});
std::ofstream own_log(std::getenv("OWN_LOG") ? std::getenv("OWN_LOG") : "/dev/null");
const bool is_logged = (own_log << "loaded").good();
"""
# Only libtorch's header is shared, so a public header that lacks an include still fails.
MORE_PLUGINS = """
parasol_add_plugin(released plugin_1.cpp)
parasol_add_plugin(named named.cpp)
target_precompile_headers(plugin PRIVATE <ATen/core/Tensor.h>)
target_precompile_headers(released REUSE_FROM plugin)
target_precompile_headers(named REUSE_FROM plugin)
set_target_properties(plugin released named PROPERTIES DEFINE_SYMBOL "")
"""


def pytest_configure():
    """A script's background job ignores Ctrl-C, and so would the processes of its tests."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def train(tmp_path):
    """Runs `parasol run` into a new file, and returns that file."""
    numbers = itertools.count()

    def train(*words, code=0):
        path = tmp_path / f"run{next(numbers)}.h5"
        done = parasol("run", *words, "--quiet --out", path, code=code)
        run = Run(path)
        run.stdout, run.stderr = done.stdout, done.stderr
        return run

    return train


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """Returns the folder of that name, which `fill` fills once for all of pytest's processes."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own

    def made_once(name, fill):
        folder, done = shared / name, shared / f"{name}.done"
        with (shared / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not done.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                fill(folder)
                done.touch()
        return folder

    return made_once


@pytest.fixture(scope="session")
def plugins(made_once):
    """The folder with the tests' own plug-ins, which are built as one project."""

    def build(folder):
        parasol("new-rule samples --out", folder)
        shutil.copy(ROOT / "test/rules/samples.cpp", folder)
        shutil.copy(ROOT / "test/compatibility/plugin_1.cpp", folder)
        (folder / "named.cpp").write_text(NAMED)
        with (folder / "CMakeLists.txt").open("a") as lists:
            lists.write(MORE_PLUGINS)
        shell("cmake -B build -G Ninja && cmake --build build", folder)

    return made_once("plugins", build) / "build"


@pytest.fixture
def images(tmp_path):
    return lambda count, **options: Images(tmp_path / f"images{count}", count, **options)


@pytest.fixture
def start():
    """Starts the program in the background. Whatever still runs after the test is killed."""
    processes = []

    def start(*words, prefix=(), **options):
        options = {"stdout": subprocess.DEVNULL, **options}
        processes.append(subprocess.Popen([*prefix, *command(*words)], **options))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()
