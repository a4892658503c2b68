"""Starts the program. An interrupt stops it in good order, with checkpoints, and is then raised."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from parasol import handover
from parasol.collection import Runs
from parasol.errors import InputError, RunError
from parasol.loading import load
from parasol.locations import environment, program
from parasol.runfile import PathLike, Run
from parasol.settings import LIST_SETTINGS, flatten, plain, to_stored_text, to_text
from parasol.task import wrong_type

EXIT_BAD_INPUT = 2
EXIT_DIVERGED = 3
# In sweep(), a flat list of these is an axis, as under [grid]. That of other lists is one value.
EVENTS = {"cluster.crash", "cluster.join", "cluster.pause"}


def call(*words: PathLike, summary: bool = True, tasks: Path | None = None) -> int:
    """Returns 0, or 3 for divergence. Passes the output on, since a notebook would not show it.

    With the folder `tasks`, a Python like this one hosts the engine.
    """
    handover.check_not_in_host()
    command, variables = handover.host_command(tasks) if tasks else ([program()], environment())
    complaints = []
    process = subprocess.Popen(
        [*command, *words],
        env=variables,
        stdout=subprocess.PIPE if summary else subprocess.DEVNULL,
        stderr=subprocess.STDOUT if summary else subprocess.PIPE,
        text=True,
        errors="replace",
    )
    output = process.stdout or process.stderr
    assert output is not None
    try:
        for line in output:
            if line.startswith("parasol: "):
                complaints.append(line.removeprefix("parasol: ").strip())
            print(line, end="", file=sys.stderr, flush=True)
        code = process.wait()
    except BaseException:
        process.send_signal(signal.SIGINT)
        try:
            print(output.read(), end="", file=sys.stderr)
            process.wait()
        finally:
            # After a second interrupt. A kill damages nothing.
            process.kill()
            process.wait()
        raise
    finally:
        output.close()
    if code in (0, EXIT_DIVERGED):
        return code
    if tasks and (error := handover.users_exception(tasks)):
        raise error
    cause = complaints[-1] if complaints and code <= EXIT_BAD_INPUT else f"stopped with code {code}"
    raise InputError(cause) if code == EXIT_BAD_INPUT else RunError(cause)


def output_of(*words: PathLike) -> str:
    """What a command prints, for those that write no file."""
    done = subprocess.run(
        [program(), *words], env=environment(), capture_output=True, text=True, errors="replace"
    )
    if done.returncode == 0:
        return done.stdout
    cause = done.stderr.strip().removeprefix("parasol: ")
    raise InputError(cause) if done.returncode == EXIT_BAD_INPUT else RunError(cause)


def flags_of(settings: Mapping[str, object], *, axes: bool = False) -> list[str]:
    flags = []
    for name, value in flatten(plain(settings)).items():
        is_axis = axes and isinstance(value, tuple)
        if is_axis and not value:
            raise InputError(f"{name} has no values: list some")
        if is_axis and name in LIST_SETTINGS - EVENTS:
            is_axis = isinstance(value[0], list)
        for item in value if is_axis else [value]:
            if isinstance(item, dict):
                raise InputError(f"a list of tables belongs in the plan: move {name} to its grid")
            flags += [] if item is None else [f"--{name}={to_text(item)}"]
    return flags


def _toml(value: object) -> str:
    """Inline, since TOML libraries move tables to the end, which would reorder the axes."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(k)} = {_toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(
        to_stored_text(value) if isinstance(value, str) else value, ensure_ascii=False
    )


def _carry_out(*words: PathLike, settings: Mapping[str, object], axes: bool = False) -> None:
    if settings.get("task") is None:
        call(*words, *flags_of(settings, axes=axes))
        return
    with tempfile.TemporaryDirectory(prefix="parasol-") as scratch:
        named = handover.hand_over(settings, Path(scratch), axes=axes)
        call(*words, *flags_of(named, axes=axes), tasks=Path(scratch))


def run(config: PathLike | None = None, *, out: PathLike, **settings: object) -> Run:
    """`parasol run`, as in run(rule={"name": "adag", "gamma": 1e-3}, max_time=10, out="a.h5").

    A diverged run is returned like any other. After an interrupt, resume() carries on.
    """
    if config is not None and not isinstance(config, str | os.PathLike):
        raise wrong_type("config", config, "a TOML file's path, and a task as task=")
    _carry_out(
        "run", *([Path(config).absolute()] if config else []), settings={**settings, "out": out}
    )
    return Run(out)


def _path_of(run: Run | PathLike) -> Path:
    return run.path if isinstance(run, Run) else Path(run)


def resume(path: Run | PathLike, **settings: object) -> Run:
    """`parasol resume`. A run of a Task object takes that again, as task=."""
    _carry_out("resume", _path_of(path).absolute(), settings=settings)
    return Run(_path_of(path))


def replay(path: Run | PathLike, *, out: PathLike, **settings: object) -> Run:
    """`parasol replay`. A run of a Task object takes that again, as task=."""
    _carry_out("replay", _path_of(path).absolute(), settings={**settings, "out": out})
    return Run(out)


def sweep(
    plan: PathLike | Mapping[str, object] | None = None, *, out: PathLike, **settings: object
) -> Runs:
    """`parasol sweep`. `plan` is a sweep file, or a dictionary laid out like one. A keyword with a
    list is an axis, as in sweep(rule=["agn", "adag"], seed=range(3), out="pair").

    After an interrupt, the same call carries on.
    """
    for name in {"dry_run", "slurm"} & settings.keys():
        raise InputError(f"{name} leaves no runs to return: use the command 'parasol sweep'")
    if plan is not None and not isinstance(plan, str | os.PathLike | Mapping):
        raise wrong_type("plan", plan, "a sweep file's path or a dictionary, and a task as task=")
    with tempfile.TemporaryDirectory() as scratch:
        if isinstance(plan, Mapping):
            lines = [f"{_toml(name)} = {_toml(value)}\n" for name, value in plain(plan).items()]
            plan = Path(scratch, "plan.toml")
            plan.write_text("".join(lines), "utf-8")
        files = [Path(plan).absolute()] if plan else []
        _carry_out("sweep", *files, settings={**settings, "out": out}, axes=True)
    return load(out)
