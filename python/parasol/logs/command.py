"""parasol log, which the setting log also starts beside a run or a sweep."""

import argparse
import contextlib
import fcntl
import importlib
import json
import os
import select
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from parasol.console import Parser, say_path
from parasol.errors import InputError, RunError, first_line
from parasol.following import Follower
from parasol.loading import load
from parasol.logs.records import Writer, records_of
from parasol.runfile import Run

TOOLS = ("tensorboard", "wandb")


def _module_of(tool: str) -> Any:  # noqa: ANN401
    try:
        module = importlib.import_module(f"parasol.logs.{tool}_writer")
    except ModuleNotFoundError as error:
        raise InputError(f"log {tool} needs its package: pip install {tool}") from error
    module.check()
    return module


@dataclass
class OpenLog:
    #: It holds the state, and its lock keeps other processes of a shared sweep from this run.
    file: TextIO
    state: dict[str, Any]
    writer: Writer

    def save(self) -> None:
        self.file.seek(0)
        self.file.truncate()
        json.dump(self.state, self.file)
        self.file.flush()

    def close(self, status: str) -> None:
        self.writer.close(status)
        self.save()
        self.file.close()


class Logs:
    """Of one run file or sweep."""

    def __init__(self, path: Path, tool: str) -> None:
        self._module, self._follower = _module_of(tool), Follower(path)
        self._root = path if path.is_dir() else path.parent
        self.folder = self._root / tool
        self._open: dict[Path, OpenLog] = {}

    def _take(self, run: Run) -> OpenLog | None:
        """None if it needs no more, or another process has it."""
        name = run.path.relative_to(self._root).with_suffix("")
        path = self.folder / ".parasol" / f"{name}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as stack:
            file = stack.enter_context(path.open("a+"))
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self._follower.forget(run)
                return None
            except OSError:
                pass  # A file system without locks.
            file.seek(0)
            state = json.loads(file.read() or "{}")
            if state.get("run_id") != run.attrs["run_id"]:
                state = {"run_id": run.attrs["run_id"]}
            if state.get("reached") == _reached(run):
                return None
            log = OpenLog(file, state, self._module.RunWriter(run, self.folder, name, state))
            stack.pop_all()
        return log

    def update(self, *, at_once: bool) -> None:
        for run in self._follower.changed() if at_once or self._follower.is_due else ():
            try:
                records = records_of(run)
            except InputError:
                # A resume has replaced it just now.
                self._follower.forget(run)
                continue
            if (log := self._open.get(run.path) or self._take(run)) is None:
                continue
            log.writer.write(records)
            log.state["reached"] = _reached(run)
            log.save()
            self._open[run.path] = log
            if run.status != "running":
                self._open.pop(run.path).close(run.status)

    def finish(self) -> None:
        self.update(at_once=True)
        while self._open:
            self._open.popitem()[1].close("running")


def _reached(run: Run) -> list[object]:
    return [run.status, int(run.attrs["samples"]), len(run.column("time"))]


def _follow(path: Path, tool: str) -> None:
    """The other side is LogProcess, in C++."""
    _module_of(tool)
    os.write(0, b"\n")
    if not os.read(0, 1):
        return
    logs = Logs(path, tool)
    while not select.select([0], [], [], 0.5)[0]:
        logs.update(at_once=False)
    logs.finish()


def log_command(words: Sequence[str]) -> None:
    parser = Parser("log", "Writes what the setting log would have, for runs that are there.")
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUNS", help="run files or sweeps")
    parser.add_argument("--to", required=True, choices=TOOLS)
    parser.add_argument("--follow", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args(words)
    try:
        if arguments.follow:
            _follow(arguments.runs[0], arguments.to)
            return
        for path in arguments.runs:
            is_one = not path.is_dir() or (path / "sweep.json").exists()
            runs = load(path)
            for own in [path] if is_one else [run.path for run in runs if run.started]:
                logs = Logs(own, arguments.to)
                logs.finish()
            say_path(logs.folder)
    except (InputError, BrokenPipeError):
        raise
    except Exception as error:  # The clients raise types of their own.
        raise RunError(
            f"the log for {arguments.to} is incomplete ({first_line(error)}): 'parasol log' writes "
            "the rest"
        ) from error
