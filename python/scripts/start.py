"""Starts a command of the package, or says what this Python lacks for it. Any Python 3 reads it."""

import os
import sys


def give_up(problem: str) -> None:
    sys.exit(
        f"parasol: {sys.executable} {problem}: run {os.environ['PARASOL_SETUP']}, or set "
        "PARASOL_PYTHON to a Python with the packages that 'parasol doctor' lists"
    )


if sys.version_info < (3, 11):  # noqa: UP036
    give_up("is older than Python 3.11")
try:
    from parasol.cli import main

    sys.exit(main(sys.argv[1:]))
except ModuleNotFoundError as error:
    give_up(f"has no module {error.name}")
