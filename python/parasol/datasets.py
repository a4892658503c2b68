"""Downloads public datasets into the user's cache."""

import contextlib
import fcntl
import gzip
import hashlib
import http.client
import os
import shutil
import sys
import tarfile
import urllib.error
import urllib.request
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from parasol.errors import InputError, RunError, unknown
from parasol.locations import cache_folder

TIMEOUT_SECONDS = 30
MOST_BYTES = 200_000_000


@dataclass(frozen=True)
class Dataset:
    sources: Sequence[str]
    #: Each file's MD5.
    sums: Mapping[str, str]
    #: Of the contents, for copies that were packed again, as Debian's is.
    unpacked_sums: Mapping[str, str] = field(default_factory=dict)
    #: What to take out of an archive.
    members: Sequence[str] = ()


def _idx_sums(*sums: str) -> dict[str, str]:
    kinds = ("images-idx3", "labels-idx1")
    names = [f"{split}-{kind}-ubyte.gz" for split in ("train", "t10k") for kind in kinds]
    return dict(zip(names, sums, strict=True))


DATASETS = {
    # LeCun, Cortes and Burges.
    "mnist": Dataset(
        (
            "https://ossci-datasets.s3.amazonaws.com/mnist/",
            "https://storage.googleapis.com/cvdf-datasets/mnist/",
        ),
        _idx_sums(
            "f68b3c2dcbeaaa9fbdd348bbdeb94873",
            "d53e105ee54ea40749a09fcbcd1e9432",
            "9fb629c4189551a2d022fa330f9573f3",
            "ec29112dd5afa0611ce80d1b7f02629c",
        ),
        _idx_sums(
            "6bbc9ace898e44ae57da46a324031adb",
            "a25bea736e30d166cdddb491f175f624",
            "2646ac647ad5339dbf082846283269ea",
            "27ae3e4e09519cfbb04c329615203637",
        ),
    ),
    # Xiao, Rasul and Vollgraf.
    "fashion-mnist": Dataset(
        (
            "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
            "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
        ),
        _idx_sums(
            "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
            "25c81989df183df01b3e8a0aad5dffbe",
            "bef4ecab320f06d8554ea6380940ec79",
            "bb300cfdad3c16e7a12a480ee83cd310",
        ),
        _idx_sums(
            "f4a8712d7a061bf5bd6d2ca38dc4d50a",
            "9018921c3c673c538a1fc5bad174d6f9",
            "8181f5470baa50b63fa0f6fddb340f0a",
            "15d484375f8d13e6eb1aabb0c3f46965",
        ),
    ),
    # Karpathy's selection from the plays.
    "tiny-shakespeare": Dataset(
        ("https://raw.githubusercontent.com/karpathy/char-rnn/master/data/tinyshakespeare/",),
        {"input.txt": "6fb458f1232090904fb40fe944165e91"},
    ),
    # Krizhevsky.
    "cifar10": Dataset(
        ("https://www.cs.toronto.edu/~kriz/",),
        {"cifar-10-binary.tar.gz": "c32a1d4ab5d03f1284b67883e8d87530"},
        members=[
            f"cifar-10-batches-bin/{name}.bin"
            for name in (*(f"data_batch_{n}" for n in range(1, 6)), "test_batch")
        ],
    ),
}


def data_folder() -> Path:
    """Where the program looks for a named dataset."""
    return Path(os.environ.get("PARASOL_DATA") or cache_folder() / "data")


def folder_of(name: str) -> Path | None:
    """Of a named dataset that is there."""
    places = (Path(folder, name) for folder in (data_folder(), "/usr/share/datasets"))
    return next(filter(Path.is_dir, places), None)


def is_installed(name: str) -> bool:
    return folder_of(name) is not None


def _is_sound(path: Path, dataset: Dataset) -> bool:
    def md5(content: bytes) -> str:
        return hashlib.md5(content, usedforsecurity=False).hexdigest()

    try:
        if md5(path.read_bytes()) == dataset.sums[path.name]:
            return True
        with gzip.open(path) as file:
            unpacked = dataset.unpacked_sums.get(path.name)
            return unpacked is not None and md5(file.read(MOST_BYTES)) == unpacked
    except (OSError, EOFError, zlib.error):
        return False


def _download(url: str, path: Path) -> bool:
    """Carries on from what `path` holds, if the server can. Returns whether it did."""
    have = path.stat().st_size if path.exists() else 0
    request = urllib.request.Request(url, headers={"Range": f"bytes={have}-"} if have else {})
    try:
        response = urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS)
    except urllib.error.HTTPError as error:
        if error.code == http.client.REQUESTED_RANGE_NOT_SATISFIABLE:
            return True
        raise
    continues: bool = response.status == http.client.PARTIAL_CONTENT
    with response, path.open("ab" if continues else "wb") as file:
        while block := response.read1(1 << 16):
            file.write(block)
            if file.tell() > MOST_BYTES:
                return continues
        if getattr(response, "length", None):
            raise OSError("the connection was cut")
    return continues


def _obtain(path: Path, dataset: Dataset, sources: Sequence[str]) -> list[str]:
    """Returns what went wrong with each source, or nothing."""
    causes = []
    for source in sources:
        url = f"{source.rstrip('/')}/{path.name}"
        print(f"Downloading {url}", file=sys.stderr, flush=True)
        try:
            # The old part may have been the wrong one, so a resumed file gets a second try.
            for _ in range(2):
                resumed = _download(url, path)
                if _is_sound(path, dataset):
                    return []
                path.unlink()
                if not resumed:
                    break
            causes.append(f"{url} does not have the published checksum")
        except (OSError, http.client.HTTPException) as error:
            causes.append(f"{url}: {getattr(error, 'reason', error)}")
    return causes


def _unpack(archive: Path, members: Sequence[str], folder: Path) -> None:
    with tarfile.open(archive) as contents:
        for member in contents:
            if member.name in members and (source := contents.extractfile(member)):
                (folder / Path(member.name).name).write_bytes(source.read())


def fetch_data(name: str) -> Path:
    """The folder of `mnist`, `fashion-mnist`, `cifar10` or `tiny-shakespeare`, which is downloaded
    unless it is there."""
    return (folder_of(name) if name in DATASETS else None) or fetch(name)


def fetch(name: str, source: str | None = None) -> Path:
    """Returns the dataset's folder, which appears only when every file has its published checksum.
    After an interruption it carries on. `source` replaces the usual addresses."""
    if name.lower() not in DATASETS:
        raise unknown("dataset", name, DATASETS)
    if source and not source.startswith(("http://", "https://", "file://")):
        raise InputError(
            f"--from {source} is no address: begin it with https://, http:// or file://"
        )
    dataset, folder = DATASETS[name.lower()], data_folder() / name.lower()
    staging = folder.with_name(f"{folder.name}.partial")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(f".{folder.name}.lock").open("w") as lock:
        # Machines that share a reproduction may share the cache too.
        with contextlib.suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_EX)
        staging.mkdir(exist_ok=True)
        for file in dataset.sums:
            if _is_sound(folder / file, dataset):
                (staging / file).unlink(missing_ok=True)
            elif not _is_sound(staging / file, dataset) and (
                causes := _obtain(staging / file, dataset, [source] if source else dataset.sources)
            ):
                raise RunError(
                    f"cannot download {name} ({'; '.join(causes)}): try again, or put "
                    f"{', '.join(dataset.sums)} into {folder} yourself"
                )
        if not all((folder / Path(member).name).exists() for member in dataset.members):
            (archive,) = dataset.sums
            place = staging if (staging / archive).exists() else folder
            _unpack(place / archive, dataset.members, staging)
        if not folder.exists():
            return staging.rename(folder)
        for path in staging.iterdir():
            shutil.move(path, folder / path.name)
        staging.rmdir()
    return folder
