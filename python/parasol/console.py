"""What the commands share."""

import argparse
import os
import re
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

    def print_help(self, file: object = None) -> None:
        say(self.format_help(), end="")


def say(text: str, end: str = "\n") -> None:
    """Unlike print(), it fails at once if the output is full or closed. Paths keep their bytes."""
    if sys.stdout is None:
        raise RunError("cannot write the output: it is closed")
    try:
        sys.stdout.buffer.write((text + end).encode(errors="surrogateescape"))
        sys.stdout.flush()
    except OSError as error:
        # Python would try to flush again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            raise
        raise RunError(f"cannot write the output: {error.strerror}") from error


def say_path(path: Path) -> None:
    say(re.sub(r"[\x00-\x1f\x7f]", lambda found: one_line(found[0]), str(path)))


def complain(text: str) -> None:
    # With no stream, print() would write into the output.
    if sys.stderr is not None:
        print(f"parasol: {one_line(text)}", file=sys.stderr)
