"""The wheel, in a new environment that borrows only PyTorch and the other packages from ours."""

import re
import sys
import sysconfig
import tomllib
import zipfile

import torch

from support.cli import ROOT
from support.installing import BUILD, User, Verbatim, execute

JOB = """
import parasol, torch
x = torch.randn(200, 4)
data = torch.utils.data.TensorDataset(x, (x[:, 0] > 0).long())
task = parasol.Task(lambda: torch.nn.Linear(4, 2), data, test=data)
if __name__ == "__main__":
    runs = parasol.sweep(task=task, rule=["agn", "sync"], lr=0.1, batch_size=5, out="pair")
    assert min(parasol.final(run) for run in runs) > 0.7
    parasol.plot(runs).savefig("pair.png")
    parasol.run(problem="beale", steps=2, out="beale.h5")
"""


def test_the_wheel_holds_all_but_pytorch_and_trains_a_task(tmp_path):
    execute(Verbatim(sys.executable), ROOT / "cmake/wheel/pack.py", BUILD, tmp_path)
    (wheel,) = tmp_path.glob("parasol_lab-*-manylinux*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        metadata = archive.read(next(n for n in names if n.endswith("/METADATA"))).decode()
    assert f"Requires-Dist: torch=={torch.__version__.partition('+')[0]}\n" in metadata
    reader = tomllib.loads((ROOT / "python/pyproject.toml").read_text())["project"]
    assert f"\nVersion: {reader['version']}\n" in metadata
    assert not any(re.search(r"libtorch_|libc10|libcudart", name) for name in names)

    venv = tmp_path / "venv"
    execute(Verbatim(sys.executable), "-m venv --without-pip", venv)
    python, packages = venv / "bin/python", next(venv.glob("lib/python3*/site-packages"))
    execute(Verbatim(sys.executable), "-m pip --python", python, "install --no-deps", wheel)
    (packages / "ours.pth").write_text(sysconfig.get_path("purelib"))
    listing = execute("ldd", packages / "parasol_lab/lib/parasol/lib/libparasol.so").stdout
    assert not re.search(r"(hdf5|caf|libssl|libzip).* => /(usr/)?lib/", listing)

    user = User(venv, tmp_path / "home")
    (user.home / "job.py").write_text(JOB)
    user.run(python, "job.py")
    assert (user.home / "pair.png").read_bytes().startswith(b"\x89PNG")
    user.parasol("new-rule mine --python")
    assert (
        "finished"
        in user.parasol("run --task job.py:task --rule mine/rule.py:Mine --out one.h5").stdout
    )


def test_a_build_from_source_names_what_is_missing_at_once(tmp_path):
    ask = Verbatim("import backend; backend.get_requires_for_build_wheel()")
    variables = {"PATH": str(tmp_path), "PYTHONPATH": str(ROOT / "cmake/wheel")}
    done = execute(Verbatim(sys.executable), "-c", ask, env=variables, code=1)
    assert "apt-get install g++ pkg-config" in done.stderr
