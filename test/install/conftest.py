import shutil
from pathlib import Path

import pytest

from support.cli import ROOT
from support.installing import BUILD, User, execute, link_environment


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """What a package holds, moved after installing to a path with a space."""
    folder = tmp_path_factory.mktemp("installed")
    execute("cmake --install", BUILD, "--component parasol --prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


@pytest.fixture
def newcomer(prefix, tmp_path):
    """Has not run `parasol setup`."""
    return User(prefix, tmp_path / "home")


@pytest.fixture
def user(prefix, tmp_path):
    user = User(prefix, tmp_path / "home")
    link_environment(user.venv)
    return user


@pytest.fixture(scope="session")
def git_url(tmp_path_factory):
    """Of a new repository with the tree as it is now, committed or not."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("cmake", "optimizers", "data", "actors", "experiments", "python"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "CMakeLists.txt", folder)
    author = "-c user.name=test -c user.email=test@example.org -c commit.gpgsign=false"
    for words in ("init -q -b main", "add -A", f"{author} commit -q -m tree"):
        execute("git", words, cwd=folder)
    return folder.as_uri()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Other projects cannot link sanitized libraries, and a package is never made of them."""
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.needs_plain_build)
