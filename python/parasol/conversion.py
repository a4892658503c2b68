"""Writes any PyTorch dataset as arrays that the program reads."""

import re
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

import h5py
import numpy as np
from PIL.Image import Image

from parasol.errors import InputError
from parasol.fixed_examples import fixed_examples
from parasol.outputs import check_path, put_in_place
from parasol.runfile import Array, PathLike


def _as_array(value: object) -> Array:
    if isinstance(value, Image):
        pixels = np.asarray(value.convert("RGB") if value.mode in ("CMYK", "YCbCr") else value)
        # A palette's numbers are a map of classes, with no axis of colours.
        return pixels if value.mode == "P" else np.atleast_3d(pixels).transpose(2, 0, 1)
    if hasattr(value, "detach"):
        value = value.detach().cpu()
    return np.asarray(value)


def _named(item: object, split: str) -> dict[str, object]:
    sides = item if isinstance(item, tuple | list) else (item,)
    if isinstance(item, Mapping) or not 1 <= len(sides) <= 2:
        raise InputError(
            "an example must be (input, target), where each may be a dict of several: wrap the "
            "dataset"
        )
    named = {}
    for role, side in zip("xy", sides, strict=False):
        if isinstance(side, tuple) and any(np.ndim(part) > 0 for part in side):
            side = dict(enumerate(side))
        if not isinstance(side, Mapping):
            named[f"{role}_{split}"] = side
            continue
        for key, value in side.items():
            if not re.fullmatch(r"\w+", str(key), re.ASCII):
                raise InputError(f"'{key}' cannot name an array: use letters, digits and _")
            named[f"{role}_{split}.{key}"] = value
    return named


class _Column:
    """Streams rows to a file, so that a dataset need not fit in memory."""

    def __init__(self, name: str, first: Array, stack: ExitStack, folder: Path) -> None:
        self.name, self.first, self.rows = name, first, 0
        self.words: list[str] = []
        self.file = stack.enter_context(tempfile.TemporaryFile(dir=folder))  # noqa: SIM115

    def add(self, value: Array) -> None:
        where = f"{self.name} has {value.dtype} {value.shape} in row {self.rows}"
        if value.dtype.kind not in "biufU" or (value.dtype.kind == "U" and value.ndim > 0):
            raise InputError(f"{where}: give numbers, images, or one word as a label")
        if value.dtype.kind == self.first.dtype.kind == "U":
            self.words.append(str(value))
        elif (value.dtype, value.shape) == (self.first.dtype, self.first.shape):
            self.file.write(value.tobytes())
        else:
            raise InputError(
                f"{where}, but {self.first.dtype} {self.first.shape} in row 0: give the dataset a "
                "transform that resizes, pads or converts"
            )
        self.rows += 1

    def array(self) -> Array:
        if self.words:
            return np.array(self.words)
        self.file.flush()
        return np.memmap(self.file, self.first.dtype, "r", shape=(self.rows, *self.first.shape))


def _read_split(dataset: object, split: str, stack: ExitStack, folder: Path) -> list[_Column]:
    def convert(item: object) -> dict[str, Array]:
        return {name: _as_array(value) for name, value in _named(item, split).items()}

    columns: dict[str, _Column] = {}
    with fixed_examples(dataset, split, convert) as examples:
        for row, values in enumerate(examples):
            columns = columns or {n: _Column(n, v, stack, folder) for n, v in values.items()}
            if values.keys() != columns.keys():
                raise InputError(
                    f"row {row} of {split} has other parts than row 0: make them alike"
                )
            for name, value in values.items():
                columns[name].add(value)
    if not columns:
        raise InputError(f"the {split} set is empty: give examples, or leave it out")
    return list(columns.values())


def _write(path: Path, arrays: Mapping[str, Array]) -> None:
    if path.suffix.lower() == ".npz":
        # Given a name that ends in .NPZ, NumPy would add .npz.
        with path.open("wb") as archive:
            np.savez(archive, **arrays)  # type: ignore[arg-type]
    elif path.suffix.lower() in (".h5", ".hdf5"):
        with h5py.File(path, "w", locking=False) as file:
            for name, array in arrays.items():
                file[name] = np.char.encode(array, "utf-8") if array.dtype.kind == "U" else array
    else:
        path.mkdir()
        for name, array in arrays.items():
            np.save(path / f"{name}.npy", array)


def _replace_folder(new: Path, old: Path) -> None:
    """A rename cannot replace a full folder, so the old one steps aside, and back on failure."""
    aside = new.with_name("replaced")
    try:
        old.rename(aside)
        new.rename(old)
    finally:
        if not old.exists():
            aside.rename(old)


def save_data(path: PathLike, train: object, test: object = None, val: object = None) -> Path:
    """Writes datasets of (input, target) for --data: as .npz, as .hdf5, or as a folder of .npy
    files, which the program maps instead of loading.

    Inputs and targets may be tensors, arrays, numbers, PIL images or dicts of those, and a target
    may be a word. Images become bytes, with the channels first. A DataLoader is refused, and so is
    a dataset with a random transform.
    """
    if not isinstance(path, str | Path) and not hasattr(path, "__fspath__"):
        raise InputError("the path comes first: write save_data(path, train, test)")
    path = Path(path)
    if path.suffix.lower() not in ("", ".npz", ".h5", ".hdf5"):
        raise InputError(f"{path} names no format: end it in .npz or .hdf5, or name a folder")
    if path.is_dir() and not path.suffix:
        if not all(re.fullmatch(r"[xy]_.*\.npy", file.name) for file in path.iterdir()):
            raise InputError(f"{path} holds other files: name a new folder")
    elif path.exists() and not path.suffix:
        raise InputError(f"{path} is a file: name a folder, or end the name in .npz or .hdf5")
    else:
        check_path(path)
    target = path.resolve()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=target.parent)))
        arrays = {
            column.name: column.array()
            for split, dataset in {"train": train, "test": test, "val": val}.items()
            if dataset is not None
            for column in _read_split(dataset, split, stack, scratch)
        }
        new = scratch / f"new{path.suffix}"
        _write(new, arrays)
        if target.is_dir():
            _replace_folder(new, target)
        elif new.is_dir():
            new.rename(target)
        else:
            put_in_place(new, target)
    return path
