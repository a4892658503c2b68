"""Other people's projects: find_package, FetchContent and pip."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from parasol import load
from support.cli import PARASOL, parasol
from support.installing import BUILD, Verbatim, configured, execute

PROJECT = Path(__file__).with_name("project")


def assert_half_a_step(folder):
    moves = {
        run.settings["rule"]: run.column("weights/final") - run.column("weights/initial")
        for run in load(folder)
    }
    assert moves["downpour"].all()
    assert 2 * moves["halved"] == pytest.approx(moves["downpour"])


def test_an_experiment_binary_with_its_own_rule_builds_against_an_installed_copy(user):
    shutil.copytree(PROJECT, user.home / "study")
    user.run("cmake -S study -B build -G Ninja", CMAKE_PREFIX_PATH=user.prefix)
    user.run("cmake --build build")
    user.run("build/study --out results")
    assert_half_a_step(user.home / "results")
    assert "halved" in user.parasol("table results").stdout
    user.parasol("check-rule halved --plugin build/halved.so")


def test_a_new_rule_passes_its_own_tests_against_an_installed_copy(user):
    user.parasol("new-rule mine")
    user.run("cmake -S mine -B build -G Ninja")
    user.run("cmake --build build")
    assert "0 tests failed out of 2" in user.run("ctest --test-dir build").stdout

    # Version 0.1.0 wrote the place that the Python package had then.
    lists = user.home / "mine/CMakeLists.txt"
    assert "_DIR}/python" in lists.read_text()
    lists.write_text(lists.read_text().replace("_DIR}/python", "_DIR}/experiments/python"))
    user.run("cmake --build build")
    assert "0 tests failed out of 1" in user.run("ctest --test-dir build -R trace").stdout


def test_find_package_says_how_to_get_libtorch(newcomer):
    shutil.copytree(PROJECT, newcomer.home / "study")
    done = newcomer.run("cmake -S study -B build", code=1, CMAKE_PREFIX_PATH=newcomer.prefix)
    assert "run 'parasol setup'" in " ".join(done.stderr.split())


@pytest.mark.parametrize("name", ["parasol", "Parasol"])
def test_a_build_folder_is_a_package_under_either_spelling(tmp_path, name):
    lists = (PROJECT / "CMakeLists.txt").read_text()
    shutil.copytree(PROJECT, tmp_path, dirs_exist_ok=True)
    (tmp_path / "CMakeLists.txt").write_text(lists.replace("package(parasol", f"package({name}"))
    execute("cmake -B build -G Ninja", Verbatim(f"-DCMAKE_PREFIX_PATH={BUILD}"), cwd=tmp_path)


@pytest.fixture(scope="module")
def fetched(tmp_path_factory, git_url):
    folder = tmp_path_factory.mktemp("fetched")
    libtorch = Verbatim(f"-DPARASOL_LIBTORCH={configured('PARASOL_LIBTORCH')}")
    execute("cmake -G Ninja -S", PROJECT, "-B", folder, f"-DPARASOL_URL={git_url}", libtorch)
    return folder


def test_a_fetched_copy_builds_a_plugin_and_adds_no_tests_or_examples(fetched):
    execute("cmake --build", fetched, "--target halved")
    assert "half its pace" in parasol("rules halved --plugin", fetched / "halved.so").stdout
    targets = execute("ninja -t targets all", cwd=fetched).stdout
    assert "parasol_tests" not in targets
    assert "rules_under_stragglers" not in targets


@pytest.mark.skipif(
    not os.environ.get("PARASOL_TEST_FETCH"),
    reason="compiles all of Parasol again: set PARASOL_TEST_FETCH=1",
)
def test_an_experiment_binary_builds_against_a_fetched_copy(fetched):
    execute("cmake --build", fetched, "--target study --parallel 2")
    execute(fetched / "study", "--out", fetched / "results")
    assert_half_a_step(fetched / "results")


def test_pip_installs_the_package_from_a_git_url(user, git_url):
    site = user.home / "site"
    address = f"git+{git_url}#subdirectory=python"
    execute(Path(sys.executable), "-m pip install --quiet --no-deps --target", site, address)
    assert [path.name for path in site.iterdir() if path.suffix != ".dist-info"] == ["parasol"]

    def python(*words, **options):
        return user.run(user.venv / "bin/python", *words, PYTHONPATH=site, **options)

    script = "import parasol; parasol.run(problem='beale', out='a.h5'); print(parasol.__file__)"
    assert "cannot find" in python("-c", Verbatim(script), code=1, PARASOL_BINARY="none").stderr
    path = f"{user.program.parent}:{os.environ['PATH']}"
    assert python("-c", Verbatim(script), PATH=path).stdout.startswith(str(site))
    assert "1.5" in python("-m parasol reproduce hermans2017 --list --figure 1.5", PATH=path).stdout

    # The program of a checkout leads to the papers too.
    environment = os.environ | {"PYTHONPATH": str(site), "PARASOL_BINARY": PARASOL}
    words = "-m parasol reproduce hermans2017 --list --figure 1.5"
    execute(Path(sys.executable), words, env=environment, cwd=user.home)
