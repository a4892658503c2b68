"""Tries a new pack while its author can still mend it."""

import shutil
import tempfile
from pathlib import Path

from parasol.errors import InputError, first_line
from parasol.loading import load
from parasol.packs.index import SWEEP, Index
from parasol.packs.reruns import Reruns, other_inputs
from parasol.settings import FILE_SETTINGS


def try_pack(path: Path, *, with_data: bool) -> None:
    """One commit for each set of files and code. Raises InputError if a reviewer would fail."""
    with tempfile.TemporaryDirectory(prefix="parasol-") as scratch:
        folder = Path(scratch, "pack")
        shutil.unpack_archive(path, folder, "zip")
        reruns = Reruns(folder, Index.read(folder, path), Path(scratch), None)
        runs = [run for run in load(folder / SWEEP) if run.started and run.status == "finished"]
        kinds = {tuple(run.settings.get(name) for name in FILE_SETTINGS): run for run in runs}
        for run in kinds.values():
            try:
                again = reruns.rerun(run, {"max-commits": 1})
            except Exception as error:  # Also those of the user's code.
                raise InputError(
                    f"{run.path.name} would not run from the pack ({first_line(error)}): pack from "
                    "the folder where the sweep was started, and add what its code reads with "
                    "--include; or give --no-check"
                ) from error
            if other := other_inputs(run, again, same_python=True):
                raise InputError(
                    f"the {' and '.join(other)} of {run.path.name} has changed since the sweep: "
                    "put it back, or repeat the sweep"
                )
        if with_data and reruns.outside:
            raise InputError(
                f"the code reads {min(reruns.outside)} by a path that a reviewer will not have: "
                "give it a relative one and --include it, or leave it out with --no-data"
            )
