"""parasol doctor, in good health and in bad."""

import os
import re

import pytest

from support.cli import parasol, refusal
from support.installing import BUILD, write_python


def findings(report, grade):
    """Each text of that grade with its fix. Whatever is not ok must have one."""
    lines = report.splitlines()
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if line.startswith(("  missing", "  PROBLEM")):
            assert re.match(r" +fix: \S", following), line
    return re.findall(rf"^  {grade} +(.*(?:\n +fix: .*)?)", report, re.M)


def only_problem(done):
    (problem,) = findings(done.stdout, "PROBLEM")
    return problem


def test_a_healthy_copy_has_every_section_and_no_problem(user):
    for report in (user.parasol("doctor").stdout, parasol("doctor").stdout):
        assert {"Libraries", "Cores", "GPUs", "Data", "Python"} <= set(report.splitlines())
        assert report.endswith("Problems: none.\n")
        good = "\n".join(findings(report, "ok"))
        assert all(name in good for name in ("libtorch", "HDF5", "fashion-mnist in", "h5py"))


def test_a_dataset_that_is_absent_is_no_problem_but_a_damaged_one_is(user):
    assert "parasol data fetch cifar10" in "".join(
        findings(user.parasol("doctor").stdout, "missing")
    )
    (user.home / "data/mnist").mkdir(parents=True)
    (user.home / "data/mnist/train-images-idx3-ubyte").write_text("half a download")
    problem = only_problem(user.parasol("doctor", code=1, PARASOL_DATA=user.home / "data"))
    assert "mnist cannot be read" in problem
    assert "parasol data fetch mnist" in problem


def test_it_speaks_without_libtorch(newcomer):
    assert "fix: run 'parasol setup'" in only_problem(newcomer.parasol("doctor", code=1))


def test_it_names_a_python_that_is_not_there(user):
    problem = only_problem(user.parasol("doctor", code=1, PARASOL_PYTHON="/nowhere/python"))
    assert "/nowhere/python cannot be started" in problem


def test_it_names_each_package_that_python_lacks(user):
    bare = write_python(user.home / "bare/python", "-S")
    report = user.parasol("doctor", code=1, PARASOL_PYTHON=bare).stdout
    assert "-m pip install 'h5py>=" in "".join(findings(report, "PROBLEM"))
    assert "torch is not installed" in "".join(findings(report, "missing"))


def test_it_names_a_package_that_cannot_be_imported(user):
    (user.home / "h5py.py").write_text("raise ImportError('built for\\nanother NumPy')")
    problem = only_problem(user.parasol("doctor", code=1, PYTHONPATH=user.home))
    assert "h5py cannot be imported (built for another NumPy)" in problem


def test_it_names_a_cache_that_cannot_be_written(user):
    (user.home / "file").touch()
    done = user.parasol("doctor", code=1, XDG_CACHE_HOME=user.home / "file", PARASOL_VENV=user.venv)
    assert "cannot be written" in only_problem(done)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_it_says_why_cores_are_left_unused():
    core = min(os.sched_getaffinity(0))
    report = parasol("doctor", preexec_fn=lambda: os.sched_setaffinity(0, {core})).stdout
    assert re.search(r"1 of \d+ cores are usable\n.*(taskset|quota)", report)


@pytest.mark.parametrize("words", ["doctor now", "doctor --workers 2", "setup", "completion fish"])
def test_bad_input_is_refused(tmp_path, words):
    refusal(tmp_path, words)


@pytest.mark.skipif(not (BUILD / "lib/libparasol_cuda.so").exists(), reason="built without CUDA")
def test_an_installed_copy_loads_its_module_for_gpus(user):
    assert "the module for GPUs loads" in findings(user.parasol("doctor").stdout, "ok")
