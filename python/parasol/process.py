"""One start of the program, with its output, its progress and its errors."""

import contextlib
import queue
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from parasol import handover
from parasol.errors import InputError, RunError
from parasol.locations import environment, program
from parasol.progress import Progress, ProgressBar
from parasol.runfile import PathLike

EXIT_BAD_INPUT = 2
EXIT_DIVERGED = 3
TICK_SECONDS = 0.25
PROGRESS_LINE = re.compile(r"progress\t(nan|\d(?:\.\d+)?(?:e-\d+)?)\t(.*\d:\d\d.*)\n")


class Process:
    """With the folder `tasks`, a Python like this one hosts the engine. A `detached` process is
    spared the interrupts that a terminal or a notebook sends."""

    def __init__(
        self,
        words: Sequence[PathLike],
        *,
        tasks: Path | None = None,
        cwd: Path | None = None,
        more_variables: Mapping[str, str] | None = None,
        summary: bool = True,
        with_progress: bool = False,
        detached: bool = False,
    ) -> None:
        handover.check_not_in_host()
        command, variables = handover.host_command(tasks) if tasks else ([program()], environment())
        if words[0] in ("run", "resume", "sweep"):
            # For the setting log, whose client is where the user has installed it.
            variables.setdefault("PARASOL_PYTHON", sys.executable)
        variables |= more_variables or {}
        if tasks:
            (tasks / handover.EXCEPTION).unlink(missing_ok=True)
        self._command, self._tasks = words[0], tasks
        self.lines: list[str] = []
        self.progress: Progress | None = None
        #: Set at the first progress, or at the end.
        self.begun = threading.Event()
        self.ended = threading.Event()
        self._unshown: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._popen = subprocess.Popen(
            [*command, *words],
            cwd=cwd,
            env=variables | ({"PARASOL_PROGRESS": "1"} if with_progress else {}),
            stdout=subprocess.PIPE if summary else subprocess.DEVNULL,
            stderr=subprocess.STDOUT if summary else subprocess.PIPE,
            text=True,
            errors="replace",
            start_new_session=detached,
        )
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        output = self._popen.stdout or self._popen.stderr
        assert output is not None
        try:
            with output:
                for line in output:
                    if found := PROGRESS_LINE.fullmatch(line):
                        self.progress = Progress(
                            None if found[1] == "nan" else float(found[1]), found[2]
                        )
                        self.begun.set()
                    else:
                        self.lines.append(line)
                        self._unshown.put(line)
        finally:
            self._popen.wait()
            self.ended.set()
            self.begun.set()
            self._unshown.put(None)

    def show(self, bar: ProgressBar, tick: Callable[[], None] = lambda: None) -> None:
        """Passes the output on until the end, since a notebook would not show it."""
        with contextlib.closing(bar):
            while not (self.ended.is_set() and self._unshown.empty()):
                with contextlib.suppress(queue.Empty):
                    line = self._unshown.get(timeout=TICK_SECONDS)
                    bar.update(self.progress)
                    bar.write(line or "")
                bar.update(self.progress)
                tick()

    def stop(self) -> None:
        """In good order, with checkpoints."""
        self._popen.send_signal(signal.SIGINT)
        try:
            self.ended.wait()
        finally:
            # After a second interrupt. A kill damages nothing.
            self._popen.kill()
            self._popen.wait()

    def show_or_stop(self, bar: ProgressBar, tick: Callable[[], None] = lambda: None) -> None:
        """An interrupt, or any other exception, stops the process before it is raised."""
        try:
            self.show(bar, tick)
        except BaseException:
            self.stop()
            self.show(ProgressBar())
            raise

    @property
    def code(self) -> int | None:
        return self._popen.returncode if self.ended.is_set() else None

    def _said(self, opening: str) -> list[str]:
        return [
            line.removeprefix(opening).strip() for line in self.lines if line.startswith(opening)
        ]

    def check(self) -> int:
        """Of an ended process: returns 0, or 3 for divergence, or raises what went wrong."""
        code, complaints = self._popen.returncode, self._said("parasol: ")
        if code in (0, EXIT_DIVERGED):
            return code
        error = handover.users_exception(self._tasks) if self._tasks else None
        if (failed := self._said("FAILED  ")) and self._command == "check-rule":
            raise RunError("\n".join(f"the rule fails the check {c}" for c in failed)) from error
        if error:
            raise error
        cause = (
            complaints[-1] if complaints and code <= EXIT_BAD_INPUT else f"stopped with code {code}"
        )
        raise InputError(cause) if code == EXIT_BAD_INPUT else RunError(cause)


def call(*words: PathLike, summary: bool = True, tasks: Path | None = None) -> int:
    """Runs a command to its end. Returns as Process.check()."""
    process = Process(words, summary=summary, tasks=tasks)
    process.show_or_stop(ProgressBar())
    return process.check()


def output_of(*words: PathLike) -> str:
    """What a command prints, for those that write no file."""
    done = subprocess.run(
        [program(), *words], env=environment(), capture_output=True, text=True, errors="replace"
    )
    if done.returncode == 0:
        return done.stdout
    # A process that is killed says nothing.
    cause = done.stderr.strip().removeprefix("parasol: ") or f"stopped with code {done.returncode}"
    raise InputError(cause) if done.returncode == EXIT_BAD_INPUT else RunError(cause)
