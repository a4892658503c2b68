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

    def write_run(
        accuracies, status="finished", steps=None, attrs=None, config="", evals=None, **settings
    ):
        """Hashes are no part of the config, and paths none of what decides."""
        number = next(numbers)
        path = tmp_path / f"run{number}.h5"
        settings = {"rule": "agn", "seed": 0, "clock": "sim", "log-every": 1} | settings
        lines = [f"{name} = {value!r}\n" for name, value in settings.items()]
        count = len(accuracies)
        usual = {"time": np.arange(count, dtype=float), "version": np.arange(count)}
        with h5py.File(path, "w") as file:
            file.attrs.update(format_version=2, status=status, reason="", samples=1)
            file.attrs.update(target_metric="test_accuracy", lower_is_better="test_loss\nval_loss")
            file.attrs["higher_is_better"] = "test_accuracy\nval_accuracy"
            file.attrs["config"] = "".join(line for line in lines if "_hash" not in line) + config
            file.attrs["deciding"] = "".join(x for x in lines if "'/" not in x) + config
            file.attrs.update({"run_id": str(number)} | (attrs or {}))
            for name, column in ({"test_accuracy": accuracies} | usual | (evals or {})).items():
                file[f"evals/{name}"] = column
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
