"""One run, read from its file."""

import os
import tomllib
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from parasol import migration
from parasol.errors import InputError, RunError, unknown
from parasol.settings import Settings, stored_settings
from parasol.shared_files import Result, read_hdf5

FORMAT = 2
TABLES = ("evals", "commits", "steps", "windows", "workers", "trajectory", "trajectory/workers")
LIVE_GROUPS = (*TABLES, "order")
#: The statuses of a sweep's runs that a repeat leaves as they are.
ENDED = ("finished", "diverged", "failed", "pruned")

Array = NDArray[Any]
Columns = dict[str, Array]
PathLike = str | os.PathLike[str]


def _read_group(file: h5py.File, group: str) -> Columns:
    items = file[group].items() if group in file else ()
    return {name: item[:] for name, item in items if isinstance(item, h5py.Dataset)}


def _read_dataset(file: h5py.File, name: str) -> Array | None:
    item = file.get(name)
    return np.asarray(item[:]) if isinstance(item, h5py.Dataset) else None


class Tables(ABC):
    """The usual groups by name, of one run or of several."""

    @abstractmethod
    def table(self, group: str) -> pd.DataFrame: ...

    @property
    def evals(self) -> pd.DataFrame:
        return self.table("evals")

    @property
    def commits(self) -> pd.DataFrame:
        return self.table("commits")

    @property
    def steps(self) -> pd.DataFrame:
        return self.table("steps")


class Run(Tables):
    """A run as it stood when this object was made. `Run(path)` reads the file.

    `status` is that of the file, `pending` for a sweep's run that has none yet, or `pruned` for a
    trial that tuning has stopped.
    """

    def __init__(self, path: PathLike, *, planned: Settings | None = None) -> None:
        self.path = Path(path)
        self.attrs: dict[str, Any] = {}
        #: What its sweep asked for, and what its file says. `settings` has both.
        self.planned: Settings = planned or {}
        self.stored: Settings = {}
        self.settings = self.planned
        #: All that decides the result: settings, and hashes of files and code.
        self.deciding = self.planned
        #: The size of the weights.
        self.model_bytes = 0
        self.status = "pending"
        self.reason = ""
        self._groups: dict[str, Columns] = {}
        if planned is not None and not self.path.is_file():
            return
        self._read(self._load)

    def __repr__(self) -> str:
        return f"<Run {self.path}: {self.status}>"

    def _load(self, file: h5py.File) -> None:
        attrs = dict(file.attrs)
        if attrs["format_version"] > FORMAT:
            raise InputError(
                f"{self.path} has format {attrs['format_version']}, and this Parasol reads up "
                f"to {FORMAT}: use a newer one"
            )
        self.status, self.reason = attrs["status"], attrs["reason"]
        # A live file is replaced every few seconds, and its tables must agree with each other.
        groups = ("evals",) if self.status in ("finished", "diverged") else LIVE_GROUPS
        self._groups = {group: _read_group(file, group) for group in groups}
        if "weights/initial" in file:
            self.model_bytes = int(file["weights/initial"].nbytes)
        self.stored = stored_settings(tomllib.loads(attrs["config"]))
        if attrs["format_version"] == FORMAT:
            self.deciding = stored_settings(tomllib.loads(attrs["deciding"]))
        else:
            self.stored = migration.settings_of_format_1(self.stored)
            self.deciding = migration.deciding_of_format_1(self.stored, attrs)
            attrs |= migration.metrics_of_format_1(self.stored, self._groups["evals"])
        if self.planned:
            # A sweep can rename its runs, without doing them again.
            self.stored.pop("name", None)
        self.settings = self.stored | self.planned
        self.attrs = attrs

    def _read(self, read: Callable[[h5py.File], Result]) -> Result:
        def if_unchanged(file: h5py.File) -> Result:
            if self.attrs and any(
                file.attrs[name] != self.attrs[name] for name in ("run_id", "samples")
            ):
                raise InputError(f"{self.path} has changed since it was loaded: load it again")
            return read(file)

        if not self.path.is_file():
            raise InputError(f"there is no run file or folder {self.path}: check the path")
        try:
            return read_hdf5(self.path, if_unchanged)
        except (InputError, RunError):
            raise
        except (OSError, KeyError, ValueError, OverflowError, RuntimeError) as error:
            raise InputError(
                f"{self.path} is not a whole Parasol run file: check the path"
            ) from error

    @property
    def started(self) -> bool:
        return bool(self.attrs)

    @property
    def analytic(self) -> bool:
        return "problem" in self.settings

    @property
    def seed(self) -> int:
        return int(str(self.settings["seed"]))

    @property
    def log_every(self) -> int:
        return int(str(self.settings["log-every"]))

    @property
    def warnings(self) -> list[str]:
        return str(self.attrs.get("warnings", "")).splitlines()

    def columns(self, group: str) -> Columns:
        """Empty if the run has no such group."""
        if group not in self._groups and self.started:
            self._groups[group] = self._read(lambda file: _read_group(file, group))
        return self._groups.get(group, {})

    def has_column(self, name: str) -> bool:
        """Named as for column()."""
        group, _, column = name.rpartition("/")
        if (group := group or "evals") in self._groups or not self.started:
            return column in self.columns(group)
        return self._read(lambda file: f"{group}/{column}" in file)

    def column(self, name: str) -> Array:
        """Such as "commits/staleness". Without a group, a column of evals/."""
        group, _, column = name.rpartition("/")
        group = group or "evals"
        if group not in self._groups and self.started:
            values = self._read(lambda file: _read_dataset(file, f"{group}/{column}"))
            if values is not None:
                return values
        if column not in self.columns(group):
            names = [
                name if table == "evals" else f"{table}/{name}"
                for table in TABLES[:4]
                for name in self.columns(table)
            ]
            raise unknown(f"column in {self.path.name} called", name, names)
        return self.columns(group)[column]

    def table(self, group: str) -> pd.DataFrame:
        """A group as a data frame. The centre of a 2-D problem becomes the columns x and y."""
        columns = dict(self.columns(group))
        if "center" in columns:
            columns["x"], columns["y"] = columns.pop("center").T
        return pd.DataFrame(columns)
