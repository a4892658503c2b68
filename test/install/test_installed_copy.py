"""What `cmake --install` gives, and how its launcher finds libtorch and Python."""

import shlex
import zipfile

import pytest

from support.cli import ROOT
from support.installing import (
    BUILD,
    User,
    Verbatim,
    configured,
    execute,
    fake_libtorch,
    write_python,
)


def write_libtorch(folder, version):
    for name, text in fake_libtorch(version).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def complaint(done):
    assert done.stdout == ""
    assert done.stderr.count("\n") == 1, done.stderr
    return done.stderr


def test_a_moved_copy_trains_sweeps_plots_and_reproduces(user):
    user.assert_trains_sweeps_plots_and_reproduces()


def test_it_holds_no_path_of_the_machine_that_built_it(prefix):
    paths = [str(ROOT.resolve()), str(BUILD), configured("PARASOL_LIBTORCH")]
    for file in prefix.rglob("*"):
        if file.is_file() and b"\0" not in (content := file.read_bytes()):
            assert not any(f"{path}/".encode() in content for path in paths), file
    for name in ("bin/parasol", "lib/libparasol.so"):
        listing = execute("readelf -d", prefix / "lib/parasol" / name).stdout
        assert not any(f"{path}/" in listing for path in paths), listing


def test_a_link_to_the_launcher_works(user):
    (user.home / "link").symlink_to(user.program)
    assert user.run("./link rules").stdout == user.parasol("rules").stdout


def test_a_slurm_task_starts_the_launcher(user):
    user.parasol("sweep --problem beale --steps 5 --seed 1,2 --slurm --out queued")
    assert shlex.quote(str(user.program)) in (user.home / "queued/sweep.sbatch").read_text()
    user.run("sh queued/sweep.sbatch")
    assert len(list(user.home.glob("queued/runs/*.h5"))) == 2


def test_its_python_package_starts_the_program_that_it_came_with(user):
    script = "import parasol; print(parasol.run(problem='beale', steps=2, out='a.h5').status)"
    package = user.prefix / "share/parasol/python"
    done = user.run(user.venv / "bin/python", "-c", Verbatim(script), PYTHONPATH=package)
    assert done.stdout == "finished\n"


def test_installing_on_the_machine_that_built_it_needs_no_setup(tmp_path):
    for _ in ("new", "over the first"):
        execute("cmake --install", BUILD, "--prefix", tmp_path / "prefix")
    shown = User(tmp_path / "prefix", tmp_path / "home").parasol("setup --show").stdout
    assert f"libtorch: {configured('PARASOL_LIBTORCH')}\n" in shown


@pytest.mark.parametrize("words", ["--version", "run --problem beale --out a.h5"])
def test_without_libtorch_it_says_how_to_get_it(newcomer, words):
    assert "run 'parasol setup' to download it" in complaint(newcomer.parasol(words, code=1))


def test_another_version_of_libtorch_is_refused_with_both(newcomer):
    wheel = write_libtorch(newcomer.venv / "lib/python3.12/site-packages/torch", "2.3.1")
    for variables in ({}, {"PARASOL_LIBTORCH": wheel}):
        text = complaint(newcomer.parasol("rules", code=1, **variables))
        assert "needs libtorch 2." in text
        assert f"{wheel} has 2.3.1" in text
    assert "add --force" in complaint(newcomer.parasol("setup", code=2))


@pytest.mark.parametrize("variable", ["PARASOL_LIBTORCH", "PARASOL_VENV"])
def test_a_wrong_choice_is_not_passed_over(user, variable):
    assert "/nowhere has no" in complaint(user.parasol("rules", code=1, **{variable: "/nowhere"}))


@pytest.mark.parametrize("variable", ["PARASOL_VENV", "VIRTUAL_ENV", "CONDA_PREFIX"])
def test_another_environment_supplies_libtorch_and_python(user, variable):
    other = user.venv.rename(user.home / "other")
    shown = user.parasol("setup --show", **{variable: other}).stdout
    assert shown.count(str(other)) == 2
    user.parasol("rules", **{variable: other})


def test_a_python_without_the_packages_is_named_with_the_fix(user):
    bare = write_python(user.home / "bare/python", "-S")
    text = complaint(user.parasol("table .", code=1, PARASOL_PYTHON=bare))
    assert "has no module" in text
    assert "run 'parasol setup'" in text


def test_python_does_not_inherit_the_path_to_libtorch(user):
    (user.venv / "bin/python").write_text('#!/bin/sh\necho "${LD_LIBRARY_PATH-unset}"\n')
    user.environment.pop("LD_LIBRARY_PATH", None)
    assert user.parasol("table").stdout == "unset\n"
    assert user.parasol("table", LD_LIBRARY_PATH="/own").stdout == "/own\n"


def write_wheel(folder, name, version, files):
    info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        for path, text in files.items():
            wheel.writestr(f"{name}/{path}", text)
        wheel.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        )
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")


def test_setup_makes_the_environment_and_carries_on_after_a_failure(newcomer, tmp_path):
    """From stand-ins for the wheels, since the real ones are gigabytes."""
    wheels = tmp_path / "wheels"
    wheels.mkdir()
    python = write_python(tmp_path / "bin/python3")
    path = f"{python.parent}:{newcomer.environment['PATH']}"
    offline = {"PIP_NO_INDEX": 1, "PIP_FIND_LINKS": wheels, "PATH": path}
    failure = newcomer.parasol("setup", code=1, **offline).stderr
    version = failure.split("pip could not install torch==")[1].split(":")[0]

    for offered in (version, "99.0.0"):
        write_wheel(wheels, "torch", offered, fake_libtorch(offered))
    plotting = ("numpy", "h5py", "pandas", "matplotlib", "pillow", "scipy", "tabulate")
    others = ("plotly", "tqdm", "cloudpickle", "tblib", "pyarrow", "openpyxl", "scikit_learn")
    for name in (*plotting, *others):
        write_wheel(wheels, name, "99.0", {"__init__.py": ""})
    assert newcomer.parasol("setup", **offline).stdout.count(str(newcomer.venv)) == 2
    script = "import h5py, importlib.util as u; print(u.find_spec('parasol').origin)"
    found = newcomer.run(newcomer.venv / "bin/python", "-c", Verbatim(script)).stdout
    assert found.startswith(str(newcomer.prefix))


@pytest.mark.parametrize("words", ["setup now", "setup --torch-index"])
def test_setup_refuses_bad_input_and_makes_nothing(newcomer, words):
    complaint(newcomer.parasol(words, code=2))
    assert not newcomer.venv.exists()
