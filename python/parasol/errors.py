import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """The caller's input is at fault. The message is one line that names the cause and the fix."""


class RunError(RuntimeError):
    """A run failed, or was stopped from outside."""


def first_line(error: BaseException) -> str:
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    return lines[0].rstrip(":.") if lines else type(error).__name__


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    names = list(known)
    nearest = difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.5)
    guess = f"did you mean '{nearest[0]}'? " if nearest else ""
    return InputError(f"there is no {kind} '{name}': {guess}Choose from {', '.join(names)}")
