"""Why a task cannot be compiled."""

import contextlib
import traceback
from collections.abc import Iterator

from parasol.errors import InputError, first_line
from parasol.user_code import is_library


def cannot_compile(why: str) -> InputError:
    return InputError(f"the task cannot be compiled, since {why}: give compile=False")


@contextlib.contextmanager
def explained() -> Iterator[None]:
    """Names the last line of the user's own code, or else of a library's other than PyTorch."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        frames = [
            (frame.f_globals.get("__name__", ""), f"{frame.f_code.co_filename}:{line}")
            for frame, line in traceback.walk_tb(error.__traceback__)
        ]
        frames = [
            f for f in frames if f[0].partition(".")[0] not in ("torch", "parasol", "contextlib")
        ]
        places = [place for module, place in frames if not is_library(module)] or [
            place for _, place in frames
        ]
        reads = "DataDependent" in type(error).__name__ or "Dynamic" in type(error).__name__
        why = "what it does depends on a tensor's values" if reads else f"of {first_line(error)}"
        raise cannot_compile(f"{why}, at {places[-1]}" if places else why) from None
