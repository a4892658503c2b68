"""The task that a setting names, as the engine asks for it."""

import functools
import importlib
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from parasol.errors import InputError
from parasol.handover import shared_folder
from parasol.host.batches import Examples
from parasol.host.compiling.step import Compiler
from parasol.host.engine import in_child
from parasol.host.objective import Objective
from parasol.host.open_files import noting_open_files
from parasol.host.pooled_objective import PooledObjective, Steps, suits_processes
from parasol.host.processes import ForkServer
from parasol.host.randomness import PrivateRandom
from parasol.host.scoring import is_pair
from parasol.host.trial import try_task
from parasol.host.user_files import named_in
from parasol.pickling import load_object
from parasol.task import Task

_names_by_hashes: dict[str, str] = {}


def _classes(examples: Examples) -> list[int]:
    """Empty unless each example has one."""
    labels = []
    with PrivateRandom(0):
        for row in range(len(examples)):
            example = examples.dataset[row]
            if isinstance(example, Mapping):
                label = example.get("labels", example.get("label"))
            else:
                label = example[1] if is_pair(example) else None
            if label is None or isinstance(label, str):
                return []
            try:
                value = torch.as_tensor(label)
            except (TypeError, ValueError, RuntimeError):  # Such as an image, or a list of boxes.
                return []
            if value.numel() != 1 or not float(value).is_integer():
                return []
            labels.append(int(value))
    return labels


class HostedTask:
    def __init__(self, name: str, task: Task) -> None:
        self._task = task
        self._found = in_child(lambda: try_task(task))
        self._compiler = Compiler(task, self._found)
        self.name = os.fsencode(name)
        self.hashes = self._found.hashes
        self.warnings = self._found.warnings
        self.workers = len(task.parts)
        self.has_optimizer = task.optimizer is not None
        self.own_lr = self._found.own_lr
        self.has_schedule = task.schedule is not None
        self._labels = functools.cache(
            lambda set_name: in_child(lambda: _classes(Examples.sets_of(task)[set_name]))
        )
        self._server: ForkServer | None = None
        if suits_processes(task, self._found):
            # The fork has no server, so its objectives are plain ones.
            self._server = ForkServer(lambda settings: Steps(self.objective(settings)))

    def objective(self, settings: dict[str, Any]) -> Objective:
        parts = self._task, self._found, settings, self._labels, self._compiler
        if self._server and settings.get("devices", "cpu") == "cpu":
            return PooledObjective(*parts, self._server)
        return Objective(*parts)

    def share_of_lr(self, step: int) -> float:
        assert self._task.schedule is not None
        share = float(self._task.schedule(step))
        if not 0 <= share < math.inf:
            raise InputError(f"the task's schedule({step}) is {share}: return a factor on lr")
        return share


def _in_file(file: Path, name: str) -> Task:
    task = named_in(file, name, "task", lambda value: isinstance(value, Task))
    if not isinstance(task, Task):
        raise InputError(f"{name} in {file} gives a {type(task).__name__}: name a parasol.Task")
    return task


def _load(name: str) -> Task:
    file, colon, inner = name.rpartition(":")
    if colon:
        return _in_file(Path(file), inner)
    if (folder := shared_folder()) and (folder / f"{name}.task").is_file():
        with noting_open_files():
            task: Task = load_object(folder / f"{name}.task")
        return task
    raise InputError(
        f"task {name} is neither FILE.py:NAME nor an object that was given: add --task "
        "FILE.py:NAME, or in Python task=TASK"
    )


@functools.cache
def _hosted(name: str) -> HostedTask:
    task = _load(name)
    # The user's code may have asked for more.
    torch.set_num_threads(1)
    if task.optimizer is not None:
        # torch.optim does this at its first use, which would cost each run of a sweep seconds.
        importlib.import_module("torch._dynamo")
    hosted = HostedTask(name, task)
    if (first := _names_by_hashes.setdefault(str(hosted.hashes), name)) != name:
        hosted.warnings.append(f"the tasks {first} and {name} are the same, and share runs")
    return hosted


def find_task(setting: bytes) -> HostedTask:
    name = os.fsdecode(setting)
    file, colon, inner = name.rpartition(":")
    return _hosted(f"{Path(file).resolve()}:{inner}" if colon else name)
