"""Between the caller's process and the one that hosts its objects. They share a private folder."""

import dataclasses
import os
import pickle
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from parasol.errors import InputError
from parasol.locations import program
from parasol.parts import as_part, is_part
from parasol.task import Task, wrong_type

VARIABLE = "PARASOL_TASK_FOLDER"
#: The settings that may be an object in Python, beside the task.
PART_TABLES = ("rule", "compression", "aggregator", "attack")
#: The file that holds the first exception of the user's code.
EXCEPTION = "exception"
#: The sweep file that a dictionary becomes.
PLAN = "plan.toml"
#: If it is there, the host lists the files that Python opens in it.
OPENED = "opened"
_host: dict[str, str] = {}


def become_host() -> None:
    _host["folder"] = os.environ.pop(VARIABLE, "")


def note_opened_files() -> None:
    """In the host, if its folder has a file for them: their paths, each with a zero byte."""
    folder = shared_folder()
    if folder is None or not (folder / OPENED).exists():
        return
    log, seen = os.open(folder / OPENED, os.O_WRONLY | os.O_APPEND), set()

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        is_path = event == "open" and isinstance(arguments[0], str | bytes | os.PathLike)
        if is_path and (path := os.fsencode(os.path.abspath(arguments[0]))) not in seen:
            seen.add(path)
            os.write(log, path + b"\0")

    sys.addaudithook(note)


def shared_folder() -> Path | None:
    """In the host. None if the command line has started it."""
    return Path(_host["folder"]) if _host.get("folder") else None


def check_not_in_host() -> None:
    if _host:
        raise InputError(
            "the file starts a run as it is imported: put that under if __name__ == '__main__'"
        )


def _name_in(folder: Path, task: object, schedule: object, name: str = "") -> str:
    from parasol.pickling import save_object

    if isinstance(task, str) and schedule is None:
        return task
    if not isinstance(task, Task):
        raise wrong_type("task", task, "a parasol.Task" + ("" if schedule else ", or FILE.py:NAME"))
    changes = {"schedule": schedule or task.schedule, "name": name or task.name}
    task = dataclasses.replace(task, **changes)  # type: ignore[arg-type]
    name, number = task.label, 1
    while (folder / f"{name}.task").exists():
        number += 1
        name = f"{task.label}-{number}"
    save_object(task, folder / f"{name}.task", "task")
    return name


def hand_over(settings: Mapping[str, object], folder: Path, *, axes: bool) -> dict[str, object]:
    """Writes the tasks into the folder. Returns the settings, with their names in their place."""
    named = dict(settings)
    task = named["task"]
    schedule = named.pop("schedule") if callable(named.get("schedule")) else None
    if axes and isinstance(task, Mapping):
        named["task"] = [_name_in(folder, one, schedule, str(name)) for name, one in task.items()]
    elif axes and isinstance(task, list | tuple):
        named["task"] = [_name_in(folder, one, schedule) for one in task]
    else:
        named["task"] = _name_in(folder, task, schedule)
    return named


def hand_over_parts(value: Any, folder: Path, name: str = "") -> Any:  # noqa: ANN401
    """Writes each rule or other part in these settings into the folder. Returns them with its
    file's name in its place, since only the host knows which names are taken."""
    if isinstance(value, Mapping):
        return {key: hand_over_parts(inner, folder) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [hand_over_parts(item, folder) for item in value]
    if not is_part(value):
        return value
    from parasol.pickling import save_object

    file = f"{len(list(folder.glob('*.part'))):06}.part"
    save_object((as_part(value), name), folder / file, "rule")
    return f"<{file}>"


def with_names(words: list[str], names: Mapping[str, str]) -> list[str]:
    """In the host: the words with those parts' names, which also go into a plan."""

    def named(text: str) -> str:
        return re.sub(r"<(\d+\.part)>", lambda found: names.get(found[1], found[0]), text)

    if (folder := shared_folder()) and (plan := folder / PLAN).is_file():
        plan.write_text(named(plan.read_text("utf-8")), "utf-8")
    return list(map(named, words))


def host_command(folder: Path) -> tuple[list[str], dict[str, str]]:
    """With its environment, in which it finds the same modules as the caller."""
    paths = os.pathsep.join(str(Path(path).absolute()) for path in sys.path)
    own = {"PYTHONPATH": paths, "PARASOL_BINARY": program(), VARIABLE: str(folder)}
    # The order of a set must not change a result.
    own["PYTHONHASHSEED"] = "0"
    return [sys.executable, "-P", "-m", "parasol", "host"], os.environ | own


def users_exception(folder: Path) -> BaseException | None:
    """With its own traceback. None if there was none, or its class is unknown here."""
    try:
        error: BaseException = pickle.loads((folder / EXCEPTION).read_bytes())
    except (OSError, ImportError, AttributeError, TypeError):
        return None
    return error
