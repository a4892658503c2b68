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
from parasol.parts import as_part, check_fields_agree, is_part
from parasol.runfile import PathLike, Run
from parasol.settings import LIST_SETTINGS, flatten, plain, to_stored_text, to_text
from parasol.task import wrong_type

EXIT_BAD_INPUT = 2
EXIT_DIVERGED = 3
PART_TABLES = ("rule", "compression", "aggregator", "attack")
# In sweep(), a flat list of these is an axis, as under [grid]. That of other lists is one value.
EVENTS = {"cluster.crash", "cluster.join", "cluster.pause"}


def call(*words: PathLike, summary: bool = True, tasks: Path | None = None) -> int:
    """Returns 0, or 3 for divergence. Passes the output on, since a notebook would not show it.

    With the folder `tasks`, a Python like this one hosts the engine.
    """
    handover.check_not_in_host()
    command, variables = handover.host_command(tasks) if tasks else ([program()], environment())
    complaints, failed_checks = [], []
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
            if line.startswith("FAILED  "):
                failed_checks.append(line.removeprefix("FAILED  ").strip())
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
    error = handover.users_exception(tasks) if tasks else None
    if failed_checks and words[0] == "check-rule":
        raise RunError("\n".join(f"the rule fails the check {c}" for c in failed_checks)) from error
    if error:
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


def _carry_out(
    *words: PathLike,
    settings: Mapping[str, object],
    plan: Mapping[str, object] | None = None,
    original: Path | None = None,
) -> None:
    """`original` is the run that is resumed or replayed."""
    axes = words[0] == "sweep"
    with tempfile.TemporaryDirectory(prefix="parasol-") as scratch:
        folder, named = Path(scratch), dict(settings)
        for table in PART_TABLES if original else ():
            if is_part(named.get(table)):
                stored = Run(original).settings  # type: ignore[arg-type]
                check_fields_agree(as_part(named[table]), table, stored)
                # A sweep may have numbered it.
                name = str(stored.get(table)) if f"{table}-file" in stored else ""
                named[table] = handover.hand_over_parts(named[table], folder, name)
        task = named.pop("task", None)
        named = handover.hand_over_parts(named, folder)
        if task is not None:
            named = handover.hand_over(named | {"task": task}, folder, axes=axes)
        if plan is not None:
            entries = plain(handover.hand_over_parts(plan, folder)).items()
            lines = [f"{_toml(name)} = {_toml(value)}\n" for name, value in entries]
            (folder / handover.PLAN).write_text("".join(lines), "utf-8")
            words += (folder / handover.PLAN,)
        flags = flags_of(named, axes=axes)
        hosted = task is not None or any(folder.glob("*.part")) or ".py:" in " ".join(flags)
        call(*words, *flags, tasks=folder if hosted else None)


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
    """`parasol resume`. A run of objects takes those again, as task=, rule= and so on."""
    _carry_out("resume", _path_of(path).absolute(), settings=settings, original=_path_of(path))
    return Run(_path_of(path))


def replay(path: Run | PathLike, *, out: PathLike, **settings: object) -> Run:
    """`parasol replay`. A run of objects takes those again, as task=, rule= and so on."""
    original = _path_of(path).absolute()
    _carry_out("replay", original, settings={**settings, "out": out}, original=original)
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
    if isinstance(plan, Mapping):
        _carry_out("sweep", settings={**settings, "out": out}, plan=plan)
    else:
        _carry_out(
            "sweep", *([Path(plan).absolute()] if plan else []), settings={**settings, "out": out}
        )
    return load(out)


def check_rule(rule: object, **settings: object) -> None:
    """`parasol check-rule`: short runs that every rule must pass. Raises RunError, which names each
    check that failed."""
    with tempfile.TemporaryDirectory(prefix="parasol-") as scratch:
        folder = Path(scratch)
        if not isinstance(rule, str) and not is_part(rule):
            raise wrong_type("rule", rule, "a parasol.Rule, a Peer or a name")
        name, named = handover.hand_over_parts([rule, settings], folder)
        call("check-rule", name, *flags_of(named), tasks=folder)
