"""Hands a PyTorch module to the program, and takes its trained weights back.

PyTorch is imported only when these are called, since that takes longer than a table takes to make.
"""

import io
import json
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from parasol.errors import InputError
from parasol.launch import flags_of
from parasol.outputs import check_path, write_whole
from parasol.process import call
from parasol.runfile import PathLike, Run
from parasol.shared_files import is_hdf5
from parasol.task import Task

if TYPE_CHECKING:
    from torch import Tensor, nn


def save_model(
    module: "nn.Module",
    path: PathLike,
    example: "Tensor | Sequence[Tensor] | None" = None,
) -> Path:
    """Writes a TorchScript file for --model, after checking its outputs and gradients.

    `example` is a batch of forward()'s arguments. Without it, one is guessed from the first layer.
    A module that cannot be scripted is traced with it, once for each mode.
    """
    import torch

    from parasol.scripting import to_torchscript

    if not isinstance(module, torch.nn.Module):
        raise InputError(f"save_model takes a module, not a {type(module).__name__}: give that")
    if any(p.requires_grad and p.dtype != torch.float32 for p in module.parameters()):
        raise InputError("the module's weights are not all float32: save module.float()")
    path = Path(path)
    check_path(path)
    batch = [example] if isinstance(example, torch.Tensor) else example
    content, compared = to_torchscript(module, tuple(t.cpu() for t in batch) if batch else None)
    if not compared:
        warnings.warn(
            "only the weights were checked, and no outputs or gradients: give example=BATCH too",
            stacklevel=2,
        )
    write_whole(path, content)
    return path


@dataclass(frozen=True)
class Preparation:
    """What the run did to its data, which a module's user must do as well."""

    #: A table's columns, in the order that the model takes them. COLUMN=WORD is 1 for a category.
    features: list[str]
    #: By target, the label that each class number stands for.
    classes: dict[str, list[str]]
    #: By argument of forward(), in float64: the model takes ((x - mean) / std).float().
    mean: dict[str, "Tensor"]
    std: dict[str, "Tensor"]
    #: By column of numbers, what stands in for an empty cell.
    fills: dict[str, float] = field(default_factory=dict)


def _open_export(path: PathLike) -> tuple["nn.Module", dict[str, Any]]:
    from parasol import torchscript

    notes = {"parasol.json": b""}
    try:
        # PyTorch takes only paths that are UTF-8.
        file = io.BytesIO(Path(path).read_bytes())
        return torchscript.load(file, _extra_files=notes), json.loads(notes["parasol.json"])
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(f"{path} is neither a run nor from 'parasol export': give one") from error


def _path_of(source: Run | PathLike) -> Path:
    return source.path if isinstance(source, Run) else Path(source)


def _exported(path: Path, moved: Mapping[str, PathLike]) -> tuple["nn.Module", dict[str, Any]]:
    """The trained model and its notes."""
    if not is_hdf5(path):
        if moved:
            raise InputError(f"{', '.join(moved)} has no effect on an exported file: remove it")
        return _open_export(path)
    with tempfile.TemporaryDirectory() as scratch:
        exported = Path(scratch, "model.pt")
        call("export", path.absolute(), *flags_of({**moved, "out": exported}), summary=False)
        return _open_export(exported)


def _run_of_task(source: Run | PathLike, moved: Mapping[str, PathLike]) -> Run | None:
    path = _path_of(source)
    run = Run(path) if is_hdf5(path) else None
    if run is None or "layout" not in run.attrs:
        return None
    if moved:
        raise InputError(f"{', '.join(moved)} has no effect on the run of a Task: remove it")
    return run


def load_model(
    source: Run | PathLike,
    *,
    task: Task | None = None,
    member: int | None = None,
    **moved: PathLike,
) -> "nn.Module":
    """The trained model of a run, or of its exported file, in eval mode and ready to call.

    The run of a Task needs that `task`, and of an ensemble a `member`. For other runs, `moved` may
    be trained_on and model, as for `parasol export`.
    """
    run = _run_of_task(source, moved)
    if run is None:
        if task is not None or member is not None:
            raise InputError(f"{_path_of(source)} trained no Task: remove task and member")
        return _exported(_path_of(source), moved)[0]
    if not isinstance(task, Task):
        raise InputError(f"{run.path} holds no code: give its Task as task=, or use load_weights")
    from parasol.layout import trained_module

    return trained_module(task, run, member)


def _under(state: Mapping[str, "Tensor"], prefix: str) -> dict[str, "Tensor"]:
    return {name.removeprefix(prefix): t for name, t in state.items() if name.startswith(prefix)}


def load_weights(
    module: "nn.Module", source: Run | PathLike, *, member: int | None = None, **moved: PathLike
) -> Preparation:
    """Copies the final weights and buffers of a run, or of its exported file, into the module.

    Those of a built-in model go by order where the names differ. `member` chooses from an ensemble.
    `moved` may be trained_on and model, as for `parasol export`. Returns what the run did to its
    data. Call the module's eval() before you predict.
    """
    from parasol.layout import load_into
    from parasol.scripting import TRACED

    if run := _run_of_task(source, moved):
        load_into(module, run, member)
        return Preparation([], {}, {}, {})
    path = _path_of(source)
    exported, notes = _exported(path, moved)
    whole = dict(exported.state_dict())
    if (member is None and notes["members"] > 1) or not 0 <= (member or 0) < notes["members"]:
        raise InputError(f"{path} has {notes['members']} members: choose one, from member=0")

    state = _under(whole, f"member{member or 0}.") if notes["wrapped"] else whole
    state = _under(state, f"{TRACED}.") or state
    shapes = {name: tensor.shape for name, tensor in module.state_dict().items()}
    in_order = list(shapes.values()) == [tensor.shape for tensor in state.values()]
    if notes["built_in"] and shapes.keys() != state.keys() and in_order:
        state = dict(zip(shapes, state.values(), strict=True))
    for name, shape in shapes.items():
        if name not in state or state[name].shape != shape:
            raise InputError(f"{path} has no {name} of {tuple(shape)}: give the module it trained")
    parameters = module.named_parameters(remove_duplicate=False)
    buffers = module.named_buffers(remove_duplicate=False)
    # TorchScript also keeps the buffers that state_dict() leaves out.
    for name in state.keys() - shapes.keys() - {name for name, _ in (*parameters, *buffers)}:
        raise InputError(f"the module has no place for {name}: give the one that {path} trained")
    module.load_state_dict({name: state[name] for name in shapes})

    mean, std = (_under(whole, key) if notes["wrapped"] else {} for key in ("mean_", "std_"))
    if mean:
        name = next(iter(mean))
        warnings.warn(
            "the run standardised its inputs: with the result r, give the module "
            f"(({name} - r.mean[{name!r}]) / r.std[{name!r}]).float()",
            stacklevel=2,
        )
    return Preparation(notes["features"], notes["classes"], mean, std, notes.get("fills", {}))
