import pytest

from support.cli import PARASOL


@pytest.fixture(autouse=True)
def _program_and_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("PARASOL_BINARY", PARASOL)
    monkeypatch.chdir(tmp_path)
