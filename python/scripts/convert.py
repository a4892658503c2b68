"""Writes a format that only Python's libraries read to standard output, as CSV or as .npz.

It is no part of the package, so that it imports no more than the format needs.
"""

import csv
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from PIL.Image import Image

IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".ppm", ".pgm"}
#: Of images that differ in size.
USUAL_SIDE = 64
SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["test", "testing"], "test"),
    **dict.fromkeys(["val", "valid", "validation"], "val"),
}


def refuse(message: str) -> NoReturn:
    sys.exit(" ".join(message.split()))


def parquet(path: str, _sheet: str) -> None:
    import pandas as pd

    pd.read_parquet(path, engine="pyarrow").to_csv(sys.stdout.buffer, index=False)


def xlsx(path: str, sheet: str) -> None:
    import openpyxl

    book = openpyxl.load_workbook(path, read_only=True, data_only=True)

    def rows(name: str) -> list[tuple[object, ...]]:
        # Some programs store a wrong size.
        book[name].reset_dimensions()
        return list(book[name].iter_rows(values_only=True))

    sheets = {each.title: rows(each.title) for each in book.worksheets}
    filled = [n for n in sheets if any(cell is not None for row in sheets[n] for cell in row)]
    if not sheet and len(filled) > 1:
        # Notes have one column.
        filled = [n for n in filled if any(len(r) - r.count(None) > 1 for r in sheets[n])] or filled
    if sheet not in filled and (sheet or len(filled) != 1):
        refuse(f"{path} has the sheets {filled}: name one with --data.sheet")
    table = sheets[sheet or filled[0]]
    width = max(map(len, table))
    with open(sys.stdout.fileno(), "w", encoding="utf-8", newline="", closefd=False) as out:
        csv.writer(out).writerows([*row, *[None] * (width - len(row))] for row in table)


def write_arrays(splits: dict[str, tuple[Any, Any]], *, undivided: bool, **more: bool) -> None:
    import numpy as np

    arrays = {
        name if undivided else f"{name}_{split}": array
        for split, pair in splits.items()
        for name, array in zip("xy", pair, strict=True)
        if array is not None
    }
    np.savez(sys.stdout.buffer, **arrays, **more)


def check_memory(path: str, needed: float, most_bytes: str, fix: str) -> None:
    # The program then holds them too.
    if 2 * needed > float(most_bytes):
        refuse(f"{path} needs {needed / 1e9:.3g} GB as a dense array, which is too much: {fix}")


def libsvm(path: str, most_bytes: str, shape: str, test: str, val: str, first_index: str) -> None:
    from sklearn.datasets import load_svmlight_files

    files = {name: file for name, file in {"train": path, "test": test, "val": val}.items() if file}
    read = load_svmlight_files(files.values(), zero_based=True)
    # Indices count from 1 unless one is 0. A prediction's count as in the training file.
    least = 0 if any((x.indices == 0).any() for x in read[::2]) else 1
    first = int(first_index or least)
    width = read[0].shape[1] - first
    if least < first:
        refuse(f"{path} has the index 0, and the training data count from 1: add 1 to each index")
    width = int(shape or width)
    rows = sum(x.shape[0] for x in read[::2])
    check_memory(path, 8 * rows * width, most_bytes, "load it in a parasol.Task")
    for x in read[::2]:
        x.resize(x.shape[0], first + width)
    pairs = [(x[:, first:].toarray(), y) for x, y in zip(read[::2], read[1::2], strict=True)]
    write_arrays(
        dict(zip(files, pairs, strict=True)),
        undivided=len(files) == 1,
        **({} if first else {"from_zero": True}),
    )


def visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__")))


def images_in(folder: Path) -> list[Path]:
    found = []
    for path in visible(folder):
        if path.is_dir():
            found += images_in(path)
        elif path.suffix.lower() in IMAGE_SUFFIXES:
            found.append(path)
    return found


def open_image(path: Path) -> "Image":
    from PIL import Image, ImageOps

    try:
        with Image.open(path) as image:
            if image.mode in ("I", "F") or image.mode.startswith("I;"):
                refuse(f"{path} has over 8 bits a value: load it in a parasol.Task")
            upright = ImageOps.exif_transpose(image)
    except OSError as error:
        refuse(f"{path} is no whole image ({error}): replace or remove it")
    if not upright.has_transparency_data:
        return upright
    # A drawing may be in its transparency alone.
    flat = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright.convert("RGBA"))
    return flat.convert("L" if upright.mode in ("L", "LA") else "RGB")


def folders_in(folder: Path) -> list[Path]:
    return [path for path in visible(folder) if path.is_dir() and images_in(path)]


def find_splits(folder: Path) -> dict[str, Path]:
    """The split of a folder without any is empty."""
    inner = {path: {each.name for each in folders_in(path)} for path in folders_in(folder)}
    splits = {SPLITS.get(path.name.lower(), path.name): path for path in inner}
    # A class may be called train too.
    if "train" in splits and inner[splits["train"]]:
        if others := [
            path.name for path in inner if splits.get(SPLITS.get(path.name.lower(), "")) != path
        ]:
            refuse(f"{folder} has {others} beside train: call them test or val, or move them away")
        return splits
    if len(inner) > 1 and len(set.intersection(*inner.values())) > 1:
        refuse(
            f"the folders in {folder} seem to be sets, not classes: call them train, test and val"
        )
    return {"": folder}


def find_images(folder: Path, *, unlabelled: bool) -> dict[str, list[tuple[Path, str]]]:
    """By split, each image with its class."""
    found = {}
    for split, root in find_splits(folder).items():
        places = [(file, file.relative_to(root).parts) for file in images_in(root)]
        files = [(file, parts[0]) for file, parts in places if unlabelled or len(parts) > 1]
        if split in ("", "train") and (not files or len(files) < len(places)):
            refuse(f"{root} has images outside a folder of their class: give each class one")
        if files:
            found[split] = files
    return found


def images(path: str, most_bytes: str, shape: str, side: str, unlabelled: str) -> None:
    import numpy as np
    from PIL import ImageOps

    found = find_images(Path(path), unlabelled=bool(unlabelled))
    every = [file for files in found.values() for file, _ in files]
    if shape:
        channels, *size = map(int, shape.split(","))
    else:
        kinds = {(image.size, image.mode) for image in map(open_image, every)}
        sizes = {size for size, _ in kinds}
        channels = 1 if {mode for _, mode in kinds} <= {"1", "L"} else 3
        is_kept = len(sizes) == 1 and side == "0"
        size = list(sizes.pop()[::-1]) if is_kept else [int(side) or USUAL_SIDE] * 2
    height, width = size
    needed = len(every) * channels * height * width
    check_memory(path, needed, most_bytes, "give a smaller --data.image-size")
    splits = {}
    for split, files in found.items():
        x = np.empty((len(files), channels, height, width), np.uint8)
        for row, (file, _) in zip(x, files, strict=True):
            image = open_image(file).convert("L" if channels == 1 else "RGB")
            if image.size != (width, height):
                image = ImageOps.fit(image, (width, height))
            row[:] = np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)
        splits[split] = x, None if unlabelled else np.array([label for _, label in files])
    write_arrays(splits, undivided="" in found)


def main(kind: str, path: str, *rest: str) -> None:
    warnings.simplefilter("ignore")
    readers: dict[str, Any] = {"parquet": parquet, "xlsx": xlsx, "libsvm": libsvm, "images": images}
    try:
        readers[kind](path, *rest)
    except ImportError as error:
        refuse(
            f"{sys.executable} cannot read {path} ({error}): 'parasol doctor' says what it lacks"
        )
    except Exception as error:
        refuse(f"{path} cannot be read as {kind} ({error}): check it, or save it again")


main(*sys.argv[1:])
