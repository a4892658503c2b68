import itertools

import h5py
import numpy as np
import pytest

from support.cli import PARASOL, parasol


@pytest.fixture(autouse=True)
def _program(monkeypatch):
    monkeypatch.setenv("PARASOL_BINARY", PARASOL)


@pytest.fixture
def write_run(tmp_path):
    """Writes a small run file with numbers of our choosing, with an evaluation every second."""
    numbers = itertools.count()

    def write_run(accuracies, status="finished", steps=None, attrs=None, config="", **settings):
        number = next(numbers)
        path = tmp_path / f"run{number}.h5"
        settings = {"rule": "agn", "seed": 0, "clock": "sim", "log-every": 1} | settings
        with h5py.File(path, "w") as file:
            file.attrs.update(format_version=1, status=status, reason="", samples=1)
            file.attrs.update({"run_id": str(number)} | (attrs or {}))
            file.attrs["config"] = "".join(f"{k} = {v!r}\n" for k, v in settings.items()) + config
            file["evals/test_accuracy"] = accuracies
            file["evals/time"] = np.arange(len(accuracies), dtype=float)
            file["commits/staleness"] = [1, 2]
            if steps:
                file["steps/time"], file["steps/accuracy"] = np.transpose(steps)
        return path

    return write_run


@pytest.fixture(scope="session")
def grid(tmp_path_factory):
    """Two rules, three worker counts, three rates and two seeds. The highest rate diverges."""
    folder = tmp_path_factory.mktemp("grid")
    parasol(
        "sweep --problem quadratic --optimizer sgd --noise 0.1 --max-time 1 --eval-every 2",
        "--rule agn,sync --workers 1,2,4 --lr 0.02,0.05,1e200 --seed 1,2 --quiet --out",
        folder,
    )
    return folder
