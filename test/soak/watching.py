"""Watches a process and its children, on a clock that a busy machine does not advance."""

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

TICKS = os.sysconf("SC_CLK_TCK")


class Hang(Exception):
    pass


def _fields(path: str) -> list[str]:
    """Those of a stat file from the state on. Nothing, once the process is gone."""
    with contextlib.suppress(OSError), open(path) as file:
        return file.read().rpartition(")")[2].split()
    return []


def _members(session: int) -> Iterator[int]:
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(OSError):
            if os.getsid(pid) == session:
                yield pid


def _wants_to_run(pid: int) -> bool:
    with contextlib.suppress(OSError):
        threads = os.listdir(f"/proc/{pid}/task")
        return any(_fields(f"/proc/{pid}/task/{name}/stat")[:1] == ["R"] for name in threads)
    return False


class Watched:
    """A command in a session of its own. Leaving the `with` block kills whatever is left of it.

    `seconds` is the CPU time of the session, plus the time in which none of its threads
    wanted a CPU. A deadlock and an endless loop both advance it, and starving does not.
    """

    def __init__(self, words: list[str], folder: Path, patience: float) -> None:
        self._output = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(
            words, cwd=folder, stdout=self._output, stderr=self._output, start_new_session=True
        )
        self.seconds = 0.0
        self.members = [self.process.pid]
        self._patience = patience
        self._ticks: dict[int, int] = {}
        self._looked = time.monotonic()

    def __enter__(self) -> "Watched":
        return self

    def __exit__(self, *_: object) -> None:
        if self.members:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self._output.close()

    def _look(self, pause: float) -> None:
        time.sleep(pause)
        self.members = []
        used = 0
        for pid in _members(self.process.pid):
            fields = _fields(f"/proc/{pid}/stat")
            # A dead main thread shows as a zombie while the others still hold their files.
            if fields and (fields[0] != "Z" or fields[17] != "1"):
                self.members.append(pid)
                ticks = int(fields[11]) + int(fields[12])
                used += ticks - self._ticks.get(pid, 0)
                self._ticks[pid] = ticks
        now = time.monotonic()
        # We may have been starved ourselves, so a long gap says nothing.
        idle = 0 if any(map(_wants_to_run, self.members)) else min(now - self._looked, 2 * pause)
        self.seconds += max(used / TICKS, idle)
        self._looked = now
        if self.seconds > self._patience:
            who = "it" if self.process.poll() is None else "a child of it"
            raise Hang(f"{who} is still there after {self._patience:g} s of its own time")

    def wait_for(self, condition: Callable[[], bool], pause: float = 0.005) -> bool:
        """False if all its processes end first."""
        while self.members and not condition():
            self._look(pause)
        return bool(self.members)

    def finish(self) -> int:
        self.wait_for(lambda: False, pause=0.03)
        return self.process.wait()

    def output(self) -> str:
        self._output.seek(0)
        return self._output.read()
