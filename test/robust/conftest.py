import pytest

from support.cli import PARASOL


@pytest.fixture(autouse=True)
def _program(monkeypatch):
    monkeypatch.setenv("PARASOL_BINARY", PARASOL)
