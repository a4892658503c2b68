"""Finds the program and the papers: from a checkout, an installed copy, or pip's copy."""

import os
import shutil
from pathlib import Path

from parasol.errors import RunError

# A checkout, or an installed copy's share/parasol. Neither, if pip has installed the package.
TREE = Path(__file__).resolve().parents[2]


def _wheels_program() -> Path | None:
    program = Path(__file__).resolve().parents[1] / "parasol_lab/bin/parasol"
    return program if program.is_file() else None


def environment() -> dict[str, str]:
    """For the program. The wheel's must use this Python and its PyTorch."""
    if _wheels_program() is None:
        return dict(os.environ)
    import parasol_lab

    return parasol_lab.environment() | os.environ


def program() -> str:
    """$PARASOL_BINARY, the one that this package came with, or the one on the PATH."""
    is_installed = TREE.parts[-2:] == ("share", "parasol")
    own = TREE.parents[1] / "bin/parasol" if is_installed else TREE / "build/bin/parasol"
    own = _wheels_program() or own
    found = shutil.which(os.environ.get("PARASOL_BINARY") or (own if own.is_file() else "parasol"))
    if found is None:
        raise RunError(
            "cannot find the program parasol: install parasol-lab or run scripts/build, and put it "
            "on the PATH or set PARASOL_BINARY"
        )
    return str(found)


def libraries() -> Path:
    """The program's own. An installed copy has them below lib/parasol."""
    prefix = Path(program()).resolve().parents[1]
    installed = prefix / "lib/parasol/lib"
    return installed if installed.is_dir() else prefix / "lib"


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "parasol"


def papers_folder() -> Path:
    """That of this package's tree, or else of the program's."""
    if (TREE / "python/parasol").is_dir() and (TREE / "papers").is_dir():
        return TREE / "papers"
    prefix = Path(program()).resolve().parent.parent
    installed = prefix / "share/parasol/papers"
    return installed if installed.is_dir() else prefix.parent / "papers"
