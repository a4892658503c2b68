"""Injects a fault into a running process."""

import contextlib
import os
import resource
import signal
from pathlib import Path

from soak.cases import Fault
from soak.watching import Watched

# Whatever the caller says, a larger file system is not one that was made to be filled.
LARGEST_DISK = 2**30


class Disk:
    """Where the runs are. Unless it is the soak's own, a quota stands in for filling it."""

    def __init__(self, folder: Path, own: bool) -> None:
        facts = os.statvfs(folder)
        self.folder = folder
        self.fillable = own and facts.f_blocks * facts.f_frsize <= LARGEST_DISK

    def fill(self, room: int) -> None:
        with open(self.folder / "ballast", "wb", buffering=0) as ballast:
            with contextlib.suppress(OSError):
                while True:
                    ballast.write(bytes(2**20))
            ballast.truncate(max(0, ballast.tell() - room))

    def clear(self) -> None:
        (self.folder / "ballast").unlink(missing_ok=True)


def inject(fault: Fault, watched: Watched, disk: Disk) -> None:
    if fault.kind in ("kill", "term"):
        watched.process.send_signal(signal.SIGKILL if fault.kind == "kill" else signal.SIGTERM)
    elif fault.kind == "full" and disk.fillable:
        # Filling takes as long as a small run does.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(watched.process.pid, signal.SIGSTOP)
            disk.fill(fault.room)
            os.killpg(watched.process.pid, signal.SIGCONT)
    else:
        # The process's messages go to a file too, and must still fit.
        size = max(fault.room, 4096)
        for pid in watched.members:
            with contextlib.suppress(ProcessLookupError):
                resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, size))


def allowed_exits(fault: Fault) -> set[int]:
    """Beside the run's own. Before its handlers are set, a signal simply ends the program."""
    return {
        "kill": {-signal.SIGKILL},
        "term": {128 + signal.SIGTERM, -signal.SIGTERM},
    }.get(fault.kind, {1})
