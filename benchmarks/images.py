"""Unpacks a folder of IDX files into one file of arrays, for Parasol and its baselines."""

import gzip
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


def read_idx(path: Path) -> NDArray[np.uint8]:
    packed = path.with_name(f"{path.name}.gz")
    content = path.read_bytes() if path.exists() else gzip.decompress(packed.read_bytes())
    axes = content[3]
    shape = np.frombuffer(content, ">u4", count=axes, offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + 4 * axes).reshape(shape)


def unpack(folder: Path, out: Path) -> None:
    def split(prefix: str) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
        pixels = read_idx(folder / f"{prefix}-images-idx3-ubyte")
        return pixels[:, None], read_idx(folder / f"{prefix}-labels-idx1-ubyte").astype(np.int64)

    (x_train, y_train), (x_test, y_test) = split("train"), split("t10k")
    np.savez(out, x_train=x_train, y_train=y_train, x_test=x_test, y_test=y_test)
