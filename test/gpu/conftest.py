import json

import pytest

from support.cli import LIBRARIES


class Machine:
    """Mock GPUs, whose race checker aborts a run at a race or an early reuse of memory."""

    def __init__(self, monkeypatch, report):
        self.setenv = monkeypatch.setenv
        self.report = report
        folder = LIBRARIES / "mock"
        self.setenv("LD_LIBRARY_PATH", str(folder), prepend=":")
        self.setenv("PARASOL_CUDA_MODULE", str(folder / "libparasol_mock_gpus.so"))
        self.setenv("MOCK_REPORT", str(report))
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        self.install({}, {}, {})

    def install(self, *gpus):
        """Sizes are in megabytes."""
        usual = {"total": 8000, "others": 0, "active": 0, "capability": 90}
        rows = (":".join(map(str, {**usual, **gpu}.values())) for gpu in gpus)
        self.setenv("MOCK_GPUS", " ".join(rows))

    def streams(self):
        """Of the last run: slot, stream (0 is the actors'), work, and the host's waits."""
        return json.loads(self.report.read_text())

    def slots(self):
        return {stream["slot"] for stream in self.streams()}


@pytest.fixture
def machine(monkeypatch, tmp_path_factory):
    return Machine(monkeypatch, tmp_path_factory.mktemp("machine") / "report.json")
