"""What the commands share."""

import argparse
import os
import sys
from pathlib import Path
from typing import NoReturn

from parasol.errors import InputError, RunError
from parasol.markup import one_line


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str) -> None:
        super().__init__(f"parasol {command}", description=description, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}: see '{self.prog} --help'")


def complain(text: str) -> None:
    print(f"parasol: {one_line(text)}", file=sys.stderr)


def write_whole(path: Path, content: bytes) -> None:
    """A full disk or an interrupt leaves the old file."""
    if path.exists() and not path.is_file():
        path.write_bytes(content)
        return
    path = path.resolve()
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror}") from error
    finally:
        partial.unlink(missing_ok=True)
