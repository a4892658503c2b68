"""Reads files that another process, or another machine, may hold open or replace meanwhile."""

import errno
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import h5py

from parasol.errors import RunError

MOST_REOPENINGS = 10

Result = TypeVar("Result")


def _until_fresh(path: Path, attempt: Callable[[], Result]) -> Result:
    """On NFS, reading an open file gives ESTALE once another machine has replaced it."""
    for _ in range(1 + MOST_REOPENINGS):
        try:
            return attempt()
        except OSError as error:
            if error.errno != errno.ESTALE:
                raise
            stale = error
    raise RunError(
        f"cannot read {path}: {stale.strerror}; check the network file system"
    ) from stale


def read_bytes(path: Path, most: int = -1) -> bytes:
    def attempt() -> bytes:
        with path.open("rb") as file:
            return file.read(most)

    return _until_fresh(path, attempt)


def is_hdf5(path: Path) -> bool:
    """For files without a user block, as run files are."""
    signature = b"\x89HDF\r\n\x1a\n"
    return path.is_file() and read_bytes(path, len(signature)) == signature


def read_hdf5(path: Path, read: Callable[[h5py.File], Result]) -> Result:
    """`read` may be called again, and each call sees one version of the file."""

    def attempt() -> Result:
        # Given a path, HDF5 would share the file with whoever has it open in this process, and
        # refuse unless both lock it, which many cluster file systems cannot.
        with path.open("rb") as stream, h5py.File(stream, "r") as file:
            return read(file)

    return _until_fresh(path, attempt)
