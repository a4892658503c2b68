import pytest

from support.cli import parasol
from support.nodes import Team


@pytest.fixture
def team(start, tmp_path):
    return Team(start, tmp_path / "run.h5")


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def certs(tmp_path):
    parasol("certs", tmp_path / "certs")
    return tmp_path / "certs"
