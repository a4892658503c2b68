"""Writes files so that nothing is lost: whole or not at all, and never over what is not ours."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from parasol.collection import Runs
from parasol.errors import InputError, RunError
from parasol.runfile import Run
from parasol.settings import FILE_HASHES, LIST_SETTINGS
from parasol.shared_files import is_hdf5, read_bytes, read_hdf5

CHECKPOINT_START = b"PARASOLC"


def _is_of_a_run(path: Path) -> bool:
    """By its contents, whatever it is called."""
    start = read_bytes(path, len(CHECKPOINT_START))
    if start == CHECKPOINT_START or path.name == "sweep.json":
        return True
    if not is_hdf5(path):
        return False
    with contextlib.suppress(OSError):
        return read_hdf5(path, lambda file: "run_id" in file.attrs)
    return False


def _inputs(run: Run) -> Iterator[Path]:
    for settings in (run.stored, run.planned):
        for name in FILE_HASHES:
            value = str(settings.get(name, ""))
            # A built-in's name is no path, and the program stores paths in full.
            parts = value.split(",") if name in LIST_SETTINGS else [value]
            yield from (Path(part) for part in parts if os.path.isabs(part))


def user_of(path: Path, runs: Iterable[Run], *, or_folder: bool = True) -> Run | None:
    """A run that has this existing path as an input, or else the folder that it lies in."""
    places = [path, path.resolve().parent] if or_folder else [path]
    users = {source: run for run in runs for source in _inputs(run)}
    for source, run in users.items():
        if os.path.exists(source) and any(source.samefile(place) for place in places):
            return run
    return None


def check_path(path: Path) -> None:
    """Refuses a path that cannot be written, or that holds a result."""
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: create the folder {path.parent} first")
    if path.is_dir():
        raise InputError(f"{path} is a folder: choose another name")
    if path.is_file() and _is_of_a_run(path):
        raise InputError(f"{path} belongs to a run or a sweep: choose another name")


def check_output(
    path: Path,
    is_ours: Callable[[Path], bool],
    *,
    force: bool,
    runs: Iterable[Run] = (),
) -> None:
    """Refuses a path whose contents would be lost. `is_ours` knows the writer's earlier output."""
    check_path(path)
    if not path.is_file() or path.stat().st_size == 0:
        return
    ours = is_ours(path)
    if run := user_of(path, runs, or_folder=not ours):
        raise InputError(f"{path} is among the inputs of {run.path}: choose another name")
    if not ours and not force:
        raise InputError(
            f"{path} exists, and is no earlier output of this kind: choose another name, or add "
            "--force to replace it"
        )


def check_result_output(
    path: Path, is_ours: Callable[[Path], bool], runs: Runs, *, force: bool
) -> None:
    """As check_output(), for what is made from these runs."""
    if path.suffix in (".h5", ".toml", ".json", ".checkpoint"):
        raise InputError(f"--out {path} is named like a run's files: choose another name")
    check_output(path, is_ours, force=force, runs=[*runs, *runs.trial_runs, *runs.repeats])


def put_in_place(partial: Path, path: Path) -> None:
    """Renames a finished file onto `path`, whose permissions stay."""
    with partial.open("rb") as file:
        os.fsync(file.fileno())
    if path.exists():
        shutil.copymode(path, partial)
    partial.replace(path)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives the file to write. A full disk or an interrupt leaves the old one."""
    try:
        if path.exists() and not path.is_file():
            yield path
            return
        target = path.resolve()
        partial = target.with_name(f".parasol-{os.urandom(4).hex()}")
        try:
            yield partial
            put_in_place(partial, target)
        finally:
            partial.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror}") from error


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write_bytes(content)
