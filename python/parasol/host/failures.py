"""What becomes of an exception in the user's code."""

import contextlib
import os
import traceback
from pathlib import Path
from types import TracebackType

import cloudpickle
from tblib import pickling_support

from parasol.errors import InputError, first_line
from parasol.handover import EXCEPTION, shared_folder

PACKAGE = str(Path(__file__).parents[1])
_reported: set[str] = set()


def pickled(error: BaseException) -> bytes:
    """With its traceback."""
    pickling_support.install(error)
    return bytes(cloudpickle.dumps(error))


def _send(error: BaseException, folder: Path) -> None:
    own = folder / f"{EXCEPTION}.{os.getpid()}"
    own.write_bytes(pickled(error))
    # The first run of a sweep to fail wins.
    with contextlib.suppress(FileExistsError):
        os.link(own, folder / EXCEPTION)
    own.unlink()


def report(error: BaseException, trace: TracebackType | None) -> str:
    """Passes it to the caller's process, or prints its traceback. Returns a line for the log."""
    if isinstance(error, InputError):
        return str(error)
    while trace and trace.tb_next and trace.tb_frame.f_code.co_filename.startswith(PACKAGE):
        trace = trace.tb_next
    error = error.with_traceback(trace)
    line = f"the Python code raised {type(error).__name__}: {first_line(error)}"
    if frames := traceback.extract_tb(trace):
        line += f" (in {frames[0].name}, {frames[0].filename}:{frames[0].lineno})"
    # Every worker may meet the same one.
    if line not in _reported:
        _reported.add(line)
        try:
            if folder := shared_folder():
                _send(error, folder)
                return line
        except Exception:  # It holds something that cannot be pickled.
            pass
        traceback.print_exception(error)
    return line.encode(errors="replace").decode()
