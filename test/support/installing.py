"""An installed copy, used from a home of its own and, where the system allows, with no checkout."""

import functools
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from support.cli import PARASOL, ROOT

BUILD = Path(PARASOL).resolve().parents[1]


def configured(name):
    return re.search(rf"^{name}:\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.M)[1]


def execute(*words, code=0, **options):
    """A str is split at spaces; a Path is one word."""
    parts = [part for w in words for part in (w.split() if isinstance(w, str) else [str(w)])]
    options = {"capture_output": True, "text": True, "timeout": 3600, **options}
    done = subprocess.run(parts, **options)
    assert code is None or done.returncode == code, done.stdout + done.stderr
    return done


@functools.cache
def without_checkout():
    """Words to put before a command, which then sees the checkout and the build as empty."""
    hidden = [folder.resolve() for folder in (BUILD, ROOT)]
    needed = [Path(p) for p in (sys.prefix, tempfile.gettempdir(), configured("PARASOL_LIBTORCH"))]
    if not shutil.which("unshare") or any(n.is_relative_to(h) for n in needed for h in hidden):
        return []
    mounts = "".join(f"mount -t tmpfs none {shlex.quote(str(folder))} && " for folder in hidden)
    words = ["unshare -rm sh -c", Verbatim(mounts + 'exec "$@"'), "sh"]
    return words if execute(*words, "true", code=None).returncode == 0 else []


class Verbatim:
    """One word, whatever it holds."""

    def __init__(self, text):
        self.text = text

    def __str__(self):
        return self.text


def link_environment(venv):
    """What `parasol setup` would make there, out of what the tests run with."""
    packages = venv / "lib/python3.11/site-packages"
    packages.mkdir(parents=True)
    (packages / "torch").symlink_to(configured("PARASOL_LIBTORCH"))
    write_python(venv / "bin/python")


def write_python(path, flags=""):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} {flags} "$@"\n')
    path.chmod(0o755)
    return path


def fake_libtorch(version):
    """Enough files, by name, for the launcher to take a folder for a libtorch."""
    parts = zip(("MAJOR", "MINOR", "PATCH"), version.split("."), strict=True)
    header = "".join(f"#define TORCH_VERSION_{name} {number}\n" for name, number in parts)
    return {"lib/libtorch_cpu.so": "", "include/torch/headeronly/version.h": header}


class User:
    """Someone with a new home, and the copy under `prefix`."""

    def __init__(self, prefix, home):
        self.prefix, self.home = prefix, home
        self.program = prefix / "bin/parasol"
        self.venv = home / ".cache/parasol/venv"
        home.mkdir()
        own = ("PARASOL_", "XDG_", "PYTHON", "VIRTUAL_ENV", "CONDA_PREFIX")
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith(own)}
        self.environment["HOME"] = str(home)

    def run(self, *words, code=0, **variables):
        environment = self.environment | {name: str(value) for name, value in variables.items()}
        return execute(*without_checkout(), *words, code=code, cwd=self.home, env=environment)

    def parasol(self, *words, **options):
        return self.run(self.program, *words, **options)

    def assert_trains_sweeps_plots_and_reproduces(self):
        self.parasol("run --data fashion-mnist --model mlp:8 --max-commits 20 --out run.h5")
        self.parasol("sweep --problem beale --steps 20 --rule agn,adag --seed 1,2 --out pair")
        self.parasol("plot pair run.h5 --kind staleness --out pair.png")
        assert (self.home / "pair.png").read_bytes().startswith(b"\x89PNG")
        self.parasol("reproduce hermans2017 --figure 1.5 --out thesis")
        assert (self.home / "thesis/figures/1.5.png").is_file()
