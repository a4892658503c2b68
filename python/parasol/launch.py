"""Runs and sweeps. An interrupt stops them in good order, with checkpoints, and is then raised."""

import os
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, overload

from parasol import handover
from parasol.collection import Runs
from parasol.errors import InputError
from parasol.jobs import Callback, Callbacks, Command, Job, Result, Scratch, carry_out
from parasol.loading import load
from parasol.parts import as_part, check_fields_agree, is_part
from parasol.process import call
from parasol.runfile import PathLike, Run
from parasol.settings import LIST_SETTINGS, flatten, plain, to_text, to_toml
from parasol.task import wrong_type

# In sweep(), a flat list of these is an axis, as under [grid]. That of other lists is one value.
EVENTS = {"cluster.crash", "cluster.join", "cluster.pause"}
# What a run file does not hold, beside the objects.
OF_RESUME = ("--task=", "--quiet=", "--token=", "--listen=", "--nodes=", "--certs=", "--insecure=")

Plan = PathLike | Mapping[str, object] | None
Functions = Callback | Iterable[Callback]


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


def _command(
    *words: PathLike,
    out: PathLike,
    settings: Mapping[str, object],
    plan: Mapping[str, object] | None = None,
    original: Path | None = None,
) -> Command:
    """`original` is the run that is resumed or replayed."""
    axes = words[0] == "sweep"
    scratch = Scratch()
    folder, named = scratch.path, dict(settings)
    for table in handover.PART_TABLES if original else ():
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
        text = to_toml(plain(handover.hand_over_parts(plan, folder)))
        (folder / handover.PLAN).write_text(text, "utf-8")
        words += (folder / handover.PLAN,)
    flags = flags_of(named if words[0] == "resume" else named | {"out": out}, axes=axes)
    hosted = task is not None or any(folder.glob("*.part")) or ".py:" in " ".join(flags)
    path, first = Path(out).absolute(), [*map(str, words), *flags]
    again = [flag for flag in flags if flag.startswith(OF_RESUME) or flag.endswith(".part>")]
    return Command(
        first,
        words_to_resume=["resume", str(path), *again] if words[0] == "run" else first,
        cwd=Path.cwd(),
        out=path,
        tasks=folder if hosted else None,
        quiet=bool(settings.get("quiet") or (plan or {}).get("quiet")),
        scratch=scratch,
    )


def _start(
    command: Command, read: Callable[[Path], Result], *, wait: bool, callbacks: Functions
) -> Result | Job[Result]:
    functions = list(callbacks) if isinstance(callbacks, Iterable) else [callbacks]
    for function in functions:
        if not callable(function):
            raise wrong_type("callbacks", function, "functions of a run and an evaluation")
    if not wait:
        return Job(command, Callbacks(command.out, functions), read)
    carry_out(command, Callbacks(command.out, functions))
    return read(command.out)


@overload
def run(
    config: PathLike | None = None,
    *,
    out: PathLike,
    wait: Literal[True] = True,
    callbacks: Functions = (),
    **settings: object,
) -> Run: ...
@overload
def run(
    config: PathLike | None = None,
    *,
    out: PathLike,
    wait: Literal[False],
    callbacks: Functions = (),
    **settings: object,
) -> Job[Run]: ...
def run(
    config: PathLike | None = None,
    *,
    out: PathLike,
    wait: bool = True,
    callbacks: Functions = (),
    **settings: object,
) -> Run | Job[Run]:
    """Trains, as in `run(rule={"name": "adag", "gamma": 1e-3}, max_time=10, out="a.h5")`.

    Each keyword is a setting, and `config` a TOML file of more. A diverged run is returned like any
    other. After an interrupt, `resume()` carries on. `wait=False` returns a `Job` once training has
    begun. Each of `callbacks` is called with the run and each evaluation, as a dictionary.
    """
    if config is not None and not isinstance(config, str | os.PathLike):
        raise wrong_type("config", config, "a TOML file's path, and a task as task=")
    command = _command(
        "run", *([Path(config).absolute()] if config else []), out=out, settings=settings
    )
    return _start(command, Run, wait=wait, callbacks=callbacks)


def _path_of(run: Run | PathLike) -> Path:
    return (run.path if isinstance(run, Run) else Path(run)).absolute()


@overload
def resume(
    path: Run | PathLike,
    *,
    wait: Literal[True] = True,
    callbacks: Functions = (),
    **settings: object,
) -> Run: ...
@overload
def resume(
    path: Run | PathLike, *, wait: Literal[False], callbacks: Functions = (), **settings: object
) -> Job[Run]: ...
def resume(
    path: Run | PathLike, *, wait: bool = True, callbacks: Functions = (), **settings: object
) -> Run | Job[Run]:
    """Continues a stopped run. It takes its objects again, as `task=`, `rule=` and so on."""
    file = _path_of(path)
    command = _command("resume", file, out=file, settings=settings, original=file)
    return _start(command, Run, wait=wait, callbacks=callbacks)


def replay(path: Run | PathLike, *, out: PathLike, **settings: object) -> Run:
    """Redoes a run in its logged order. It takes objects again as `resume()` does."""
    original = _path_of(path)
    command = _command("replay", original, out=out, settings=settings, original=original)
    carry_out(command, Callbacks(command.out, []))
    return Run(out)


def _with_names_paired(plan: Plan, settings: dict[str, object]) -> Plan:
    """Takes a list of names, and the rules that they stand for, out of the settings."""
    names, rules = settings.get("name"), settings.get("rule")
    if not isinstance(names, list | tuple) or not isinstance(plan, Mapping | None):
        return plan
    if not isinstance(rules, list | tuple) or len(rules) != len(names):
        raise InputError("a list of names needs as many rules: give those, or the plan's paired")
    paired = (plan or {}).get("paired", [])
    earlier = list(paired) if isinstance(paired, Sequence) else [paired]
    pair = {"rule": settings.pop("rule"), "name": settings.pop("name")}
    return {"paired": [pair, *earlier]} | {k: v for k, v in (plan or {}).items() if k != "paired"}


@overload
def sweep(
    plan: Plan = None,
    *,
    out: PathLike,
    wait: Literal[True] = True,
    callbacks: Functions = (),
    **settings: object,
) -> Runs: ...
@overload
def sweep(
    plan: Plan = None,
    *,
    out: PathLike,
    wait: Literal[False],
    callbacks: Functions = (),
    **settings: object,
) -> Job[Runs]: ...
def sweep(
    plan: Plan = None,
    *,
    out: PathLike,
    wait: bool = True,
    callbacks: Functions = (),
    **settings: object,
) -> Runs | Job[Runs]:
    """Does the runs that the folder `out` lacks, and returns all.

    `plan` is a sweep file, or a dictionary laid out like one. A keyword with a list is an axis,
    as in `sweep(rule=["agn", "adag"], seed=range(3), out="pair")`. A list for `name` names those
    rules.

    After an interrupt, the same call carries on. `wait` and `callbacks` are as for `run()`.
    """
    for name in {"dry_run", "slurm"} & settings.keys():
        raise InputError(f"{name} leaves no runs to return: use the command 'parasol sweep'")
    if plan is not None and not isinstance(plan, str | os.PathLike | Mapping):
        raise wrong_type("plan", plan, "a sweep file's path or a dictionary, and a task as task=")
    plan = _with_names_paired(plan, settings)
    if isinstance(plan, Mapping):
        command = _command("sweep", out=out, settings=settings, plan=plan)
    else:
        command = _command(
            "sweep", *([Path(plan).absolute()] if plan else []), out=out, settings=settings
        )
    return _start(command, load, wait=wait, callbacks=callbacks)


def check_rule(rule: object, **settings: object) -> None:
    """Does short runs that every rule must pass. Raises `RunError`, which names each check that
    failed."""
    with tempfile.TemporaryDirectory(prefix="parasol-") as scratch:
        folder = Path(scratch)
        if not isinstance(rule, str) and not is_part(rule):
            raise wrong_type("rule", rule, "a parasol.Rule, a Peer or a name")
        name, named = handover.hand_over_parts([rule, settings], folder)
        call("check-rule", name, *flags_of(named), tasks=folder)
