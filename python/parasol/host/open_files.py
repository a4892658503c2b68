"""What a user's code has left open. A fork would share each file's position with its parent, and
then read another example than the one that it asked for."""

import contextlib
import fcntl
import os
import stat
from collections.abc import Callable, Iterator

_descriptors: set[int] = set()


def _all_open() -> set[int]:
    listed = os.listdir("/proc/self/fd")
    # The listing itself had one.
    return {int(name) for name in listed if os.path.lexists(f"/proc/self/fd/{name}")}


@contextlib.contextmanager
def noting_open_files() -> Iterator[None]:
    before = _all_open()
    yield
    _descriptors.update(_all_open() - before)


def _read_from(is_kind: Callable[[int], bool]) -> list[int]:
    return [
        descriptor
        for descriptor in _descriptors & _all_open()
        if is_kind(os.fstat(descriptor).st_mode)
        and fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE != os.O_WRONLY
    ]


def has_connections() -> bool:
    """No fork can have one of its own."""
    return bool(_read_from(stat.S_ISSOCK) or _read_from(stat.S_ISFIFO))


def reopen_files() -> None:
    """For a fork, at its start."""
    for descriptor in _read_from(stat.S_ISREG):
        # The others were for finding or making the file.
        flags = fcntl.fcntl(descriptor, fcntl.F_GETFL) & (os.O_ACCMODE | os.O_APPEND)
        try:
            own = os.open(f"/proc/self/fd/{descriptor}", flags)
        except OSError:
            # A read must fail, rather than give another's example.
            own = os.open(os.devnull, os.O_WRONLY)
        os.lseek(own, os.lseek(descriptor, 0, os.SEEK_CUR), os.SEEK_SET)
        os.dup2(own, descriptor, inheritable=os.get_inheritable(descriptor))
        os.close(own)
