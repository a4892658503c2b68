"""Reduced runs: the little that a paper's figures need, small enough to keep with the paper."""

import json
import lzma
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import ArrayLike

from parasol.errors import InputError
from parasol.outputs import write_whole
from parasol.runfile import Run
from parasol.settings import OPERATIONAL_SETTINGS, stored_settings
from parasol.shared_files import Result

FORMAT = 1
SUFFIX = ".json.xz"
PROVENANCE = ("parasol_version", "git_commit", "hardware")

#: Gives columns, named as for Run.column(). A single number becomes a column of one row.
Reducer = Callable[[Run], Mapping[str, ArrayLike]]
Record = dict[str, Any]


def record_of(run: Run, reduce: Reducer) -> Record:
    # A path belongs to one machine.
    settings = {
        name: value
        for name, value in run.settings.items()
        if name not in OPERATIONAL_SETTINGS and not str(value).startswith("/")
    }
    return {
        "settings": settings,
        "status": run.status,
        "attrs": {name: run.attrs[name] for name in PROVENANCE},
        "columns": {name: np.atleast_1d(values).tolist() for name, values in reduce(run).items()},
    }


class ReducedRun(Run):
    """It has a run's settings, and the columns that a Reducer gave."""

    def __init__(self, record: Record) -> None:
        super().__init__("", planned=stored_settings(record["settings"]))
        self.status = record["status"]
        self.attrs = {name: record["attrs"][name] for name in PROVENANCE}
        for name, values in record["columns"].items():
            group, _, column = name.rpartition("/")
            self._groups.setdefault(group or "evals", {})[column] = np.array(values)

    def _read(self, read: Callable[[h5py.File], Result]) -> Result:
        raise InputError("a figure needs more of a run than its sweep's reduce= gives: add it")


def write_stored(path: Path, command: str, records: list[Record]) -> None:
    content = {"parasol_stored_format": FORMAT, "command": command, "runs": records}
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, lzma.compress(json.dumps(content, separators=(",", ":")).encode()))


def read_stored(path: Path) -> list[Run]:
    try:
        content = json.loads(lzma.decompress(path.read_bytes()))
        if (found := content["parasol_stored_format"]) <= FORMAT:
            return [ReducedRun(record) for record in content["runs"]]
    except (lzma.LZMAError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged: remove it, and redo it at full scale") from error
    raise InputError(
        f"{path} has format {found}, and this Parasol reads up to {FORMAT}: use a newer one"
    )
