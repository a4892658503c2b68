"""Does a pack's runs again, on its own inputs."""

import itertools
import os
import shutil
import sys
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py

from parasol import handover
from parasol.errors import InputError
from parasol.launch import flags_of
from parasol.packs.index import DATASETS, OBJECTS, WORK, Index, file_in
from parasol.process import Process
from parasol.progress import Silence
from parasol.runfile import Run
from parasol.settings import (
    FILE_SETTINGS,
    LIST_SETTINGS,
    OPERATIONAL_SETTINGS,
    Settings,
    short_name,
    to_toml,
)
from parasol.user_code import LIBRARY_FOLDERS

SYSTEM_FOLDERS = ("/proc", "/sys", "/dev", "/etc", "/usr", "/lib")


class Reruns:
    """`data` stands for the data that were left out of the pack."""

    def __init__(self, folder: Path, index: Index, scratch: Path, data: Path | None) -> None:
        self._folder, self._scratch, self._numbers = folder, scratch, itertools.count()
        #: The files that the code has read outside the pack.
        self.outside: set[Path] = set()
        self._places = {old: str(folder / place) for old, place in index.places.items()}
        for old in index.left_out:
            if data is None and not Path(old).exists():
                raise InputError(
                    f"the pack was made without its data, {Path(old).name}: add --data"
                )
            several = len(index.left_out) > 1
            self._places[old] = str(data / Path(old).name if data and several else data or old)
        # What the code writes there stays out of the pack.
        self._cwd = scratch / WORK
        self._cwd.mkdir()
        if (folder / WORK).is_dir():
            for entry in (folder / WORK).iterdir():
                (self._cwd / entry.name).symlink_to(entry)
        self._variables = {"PYTHONDONTWRITEBYTECODE": "1"}
        if (folder / DATASETS).is_dir():
            self._variables["PARASOL_DATA"] = str(folder / DATASETS)

    def _files(self, run: Run) -> Settings:
        """Its settings that name a file, with the pack's copies."""

        def moved(text: str) -> str:
            path = file_in(text)
            return self._places.get(path, path) + text.removeprefix(path)

        values = {name: str(run.settings[name]) for name in FILE_SETTINGS if name in run.settings}
        return {
            name: ",".join(map(moved, value.split(",") if name in LIST_SETTINGS else [value]))
            for name, value in values.items()
        }

    def _is_outside(self, path: Path) -> bool:
        """Not for libraries, the system's files and hidden folders, where caches lie. Nor for the
        source of pickled code, which a warning would quote."""
        known = (
            *SYSTEM_FOLDERS,
            *LIBRARY_FOLDERS,
            sys.prefix,
            str(self._folder),
            str(self._scratch),
        )
        return (
            not (path.suffix == ".py" and (self._folder / OBJECTS).is_dir())
            and not any(part.startswith(".") or part.endswith("-info") for part in path.parts)
            and not any(path.is_relative_to(folder) for folder in (*known, *self._places.values()))
            and path.is_file()
        )

    def _carry_out(self, run: Run | None, *words: str) -> Run:
        folder = self._scratch / str(next(self._numbers))
        folder.mkdir()
        (folder / handover.OPENED).touch()
        settings = run.settings if run else {}
        names = [f"{kind}.{settings.get(kind)}.part" for kind in handover.PART_TABLES]
        for name in [*names, f"{settings.get('task')}.task"]:
            if "/" not in name and (file := self._folder / OBJECTS / name).is_file():
                (folder / name).symlink_to(file)
        is_hosted = "task" in settings or any(name.endswith("-file") for name in settings)
        on_gpus = ["--devices=auto"] * bool(run and "cards" in run.attrs)
        process = Process(
            [*words, *on_gpus, "--quiet", f"--out={folder}/again.h5"],
            tasks=folder if is_hosted else None,
            cwd=self._cwd,
            more_variables=self._variables,
        )
        process.show_or_stop(Silence())
        process.check()
        opened = (folder / handover.OPENED).read_bytes().split(b"\0")[:-1]
        self.outside |= set(filter(self._is_outside, (Path(os.fsdecode(p)) for p in opened)))
        return Run(folder / "again.h5")

    def machine(self) -> Mapping[str, Any]:
        """The attributes that a run gets here."""
        return self._carry_out(None, "run", "--problem=quadratic", "--steps=1").attrs

    def rerun(self, run: Run, changes: Settings | None = None) -> Run:
        settings = {n: v for n, v in run.stored.items() if n not in OPERATIONAL_SETTINGS}
        settings |= self._files(run) | (changes or {})
        if settings.get("server-device") != "cpu":
            settings.pop("server-device", None)
        if run.settings["clock"] == "real":
            settings["threads"] = run.stored["threads"]
        return self._carry_out(run, "run", *flags_of(settings))

    def replay(self, run: Run) -> Run:
        files = self._files(run)

        def with_files(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
            return {
                key: with_files(value, f"{prefix}{key}.")
                if isinstance(value, dict)
                else files.get(short_name(prefix + key), value)
                for key, value in table.items()
            }

        copy = shutil.copyfile(run.path, self._scratch / f"{next(self._numbers)}.h5")
        with h5py.File(copy, "r+") as file:
            file.attrs["config"] = to_toml(with_files(tomllib.loads(run.attrs["config"])))
        return self._carry_out(run, "replay", str(copy))


def is_from(run: Run, machine: Mapping[str, Any]) -> bool:
    """Whether its processor and build are those of these attributes, and so give the same bits."""
    facts = ("hardware", "build_hash", "libtorch_version")
    return all(run.attrs.get(fact) == machine[fact] for fact in facts)


def other_inputs(run: Run, again: Run, *, same_python: bool) -> list[str]:
    """Which of the user's files and code differ. A task's first weights may round otherwise on
    another processor."""
    if run.attrs["format_version"] != again.attrs["format_version"]:
        return []
    names = ["init", "cluster"]
    if "task" not in run.settings or (same_python and is_from(run, again.attrs)):
        names += ["data", "model"]
    names += [k for k in handover.PART_TABLES if f"{k}-file" in run.settings and same_python]
    return [n for n in names if run.attrs.get(f"{n}_hash") != again.attrs.get(f"{n}_hash")]
