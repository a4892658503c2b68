"""A run or a sweep that goes on while its caller does something else."""

import atexit
import base64
import html
import shutil
import signal
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from parasol.collection import Runs
from parasol.errors import InputError, RunError
from parasol.following import Evaluation, Follower, evaluations, key_of
from parasol.loading import load
from parasol.plotting import plot
from parasol.process import EXIT_DIVERGED, TICK_SECONDS, Process
from parasol.progress import NotebookOutput, ProgressBar, in_notebook, progress_bar
from parasol.runfile import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Result = TypeVar("Result", Run, Runs)
Callback = Callable[[Run, Evaluation], object]

# Drawing the live curve takes at most this share of the time.
MOST_DRAWING_SHARE = 0.1
MOST_LINES_SHOWN = 12
STOP_CODES = {c for s in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) for c in (128 + s, -s)}


class Scratch:
    """A private folder that goes with this object."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="parasol-"))
        self.remove = weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


@dataclass(frozen=True)
class Command:
    words: list[str]
    #: The same work, after a stop.
    words_to_resume: list[str]
    cwd: Path
    out: Path
    #: Where the user's objects lie, if the program needs any.
    tasks: Path | None
    quiet: bool
    scratch: Scratch


class Callbacks:
    """Gives each evaluation to the user's functions, once."""

    def __init__(self, path: Path, functions: Sequence[Callback]) -> None:
        self._follower, self.functions = Follower(path), functions
        self._given: set[tuple[str, str]] = set()

    def deliver(self, process: Process) -> None:
        # Until it has begun, the path may hold an earlier run.
        has_ended = process.ended.is_set()
        if not self.functions or not process.progress or not (has_ended or self._follower.is_due):
            return
        for run in self._follower.changed():
            for evaluation in evaluations(run):
                if (key := (run.attrs["run_id"], key_of(evaluation))) not in self._given:
                    self._given.add(key)
                    for function in self.functions:
                        function(run, dict(evaluation))


def carry_out(command: Command, callbacks: Callbacks) -> None:
    """In the caller's thread, and to the end."""
    bar = progress_bar(quiet=command.quiet)
    with_progress = bar.draws or bool(callbacks.functions)
    try:
        process = Process(command.words, tasks=command.tasks, with_progress=with_progress)
        process.show_or_stop(bar, lambda: callbacks.deliver(process))
        callbacks.deliver(process)
        process.check()
    finally:
        command.scratch.remove()


class Job(Generic[Result]):
    """What `run`, `resume` and `sweep` return with `wait=False`.

    As the last line of a notebook's cell it shows its progress and a live curve, while other cells
    can run. When Python exits, the job is stopped with checkpoints.
    """

    def __init__(
        self, command: Command, callbacks: Callbacks, read: Callable[[Path], Result]
    ) -> None:
        self._command, self._callbacks = command, callbacks
        self._read: Callable[[Path], Result] = read
        self._start(command.words)

    def _start(self, words: list[str]) -> None:
        self._error: BaseException | None = None
        tasks, cwd = self._command.tasks, self._command.cwd
        self._process = Process(words, tasks=tasks, cwd=cwd, with_progress=True, detached=True)
        try:
            self._process.begun.wait()
        except BaseException:
            self._process.stop()
            raise
        if self._process.progress is None:
            self._process.show(ProgressBar())
            self._process.check()
        self._thread = threading.Thread(target=self._attend, args=[self._process], daemon=True)
        atexit.register(self.stop)
        self._thread.start()

    def _attend(self, process: Process) -> None:
        try:
            while not process.ended.wait(TICK_SECONDS):
                self._callbacks.deliver(process)
            self._callbacks.deliver(process)
        except BaseException as error:
            self._error = error
            process.stop()
        atexit.unregister(self.stop)

    @property
    def path(self) -> Path:
        """Of the run file, or of the sweep's folder."""
        return self._command.out

    @property
    def status(self) -> str:
        """`running`, `finished`, `diverged`, `stopped` or `failed`."""
        code = self._process.code
        if code is None:
            return "running"
        if self._error:
            return "failed"
        if code in STOP_CODES:
            return "stopped"
        return {0: "finished", EXIT_DIVERGED: "diverged"}.get(code, "failed")

    @property
    def progress(self) -> float | None:
        """From 0 to 1. None if only a target ends the work."""
        return self._process.progress.share if self._process.progress else 1.0

    def load(self) -> Result:
        """The run, or the sweep's runs, as far as they have come."""
        return self._read(self.path)

    def plot(self, **options: Any) -> "Figure":  # noqa: ANN401
        """As `parasol.plot()`. While a sweep tunes, it draws the trials."""
        runs = load(self.path)
        is_tuning = runs.trial_runs and not any(run.started for run in runs)
        return plot(runs.trials if is_tuning else runs, **options)

    def wait(self, timeout: float | None = None) -> Result:
        """Shows the progress until the end, and then returns or raises as with `wait=True`. The job
        goes on after an interrupt, and after the `TimeoutError` that `timeout` seconds bring."""
        began = time.monotonic()

        def check_time() -> None:
            if (
                timeout is not None
                and time.monotonic() - began > timeout
                and self.status == "running"
            ):
                raise TimeoutError(f"{self.path} is still running after {timeout:g} s")

        self._process.show(progress_bar(quiet=self._command.quiet), check_time)
        return self._result()

    def _result(self) -> Result:
        self._thread.join()
        if self._error:
            raise self._error
        if self.status == "stopped":
            raise RunError(f"{self.path} was stopped: resume() carries on, and load() reads it")
        self._process.check()
        return self.load()

    def watch(self, **options: Any) -> Result:  # noqa: ANN401
        """As `wait()`, and a notebook shows a live curve, with these options of `plot()`."""
        if in_notebook():
            self._keep_showing(NotebookOutput(), options)
        else:
            self._process.show(progress_bar(quiet=self._command.quiet))
        return self._result()

    def stop(self) -> None:
        """Returns once the checkpoints are written, and the callbacks have had all evaluations."""
        self._process.stop()
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def resume(self) -> "Job[Result]":
        """Carries on after `stop()` or a failure, with the same objects and callbacks."""
        if self.status in ("stopped", "failed"):
            self._thread.join()
            self._start(self._command.words_to_resume)
        return self

    def _curve(self, options: dict[str, Any]) -> str:
        try:
            png, size = self.plot(**options)._repr_png_()  # type: ignore[attr-defined]
        except InputError as error:
            return f"<p>No curve: {html.escape(str(error))}</p>"
        source = "data:image/png;base64," + base64.b64encode(png).decode()
        return f'<p><img alt="live curve" width="{size["width"]}" src="{source}"></p>'

    def _show(self, output: NotebookOutput, curve: str) -> None:
        progress, said = self._process.progress, self._process.lines[-MOST_LINES_SHOWN:]
        said += [f"a callback raised {self._error!r}"] * bool(self._error)
        lines = f"<pre>{html.escape(''.join(said))}</pre>" * bool(said)
        bar = progress.as_html() if progress else ""
        output.show(f"<b>{self.status}</b> {bar}{curve}{lines}", repr(self))

    def _keep_showing(self, output: NotebookOutput, options: dict[str, Any]) -> None:
        curve, next_curve = "", 0.0
        while True:
            has_ended, began = self.status != "running", time.monotonic()
            if has_ended or began >= next_curve:
                curve = self._curve(options)
                next_curve = began + max(2, (time.monotonic() - began) / MOST_DRAWING_SHARE)
            self._show(output, curve)
            if has_ended:
                return
            self._process.ended.wait(2 * TICK_SECONDS)

    def _ipython_display_(self) -> None:
        if not in_notebook():
            print(repr(self))
            return
        output = NotebookOutput()
        self._show(output, "" if self.status == "running" else self._curve({}))
        if self.status == "running":
            threading.Thread(target=self._keep_showing, args=[output, {}], daemon=True).start()

    def __fspath__(self) -> str:
        """So that `plot`, `table` and `load` take a job."""
        return str(self.path)

    def __repr__(self) -> str:
        return f"<Job {self.path}: {self.status}>"
