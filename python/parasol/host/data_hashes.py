"""What a task's data are, also where a dataset reads them from files as it goes."""

import hashlib
import os
import sys
from pathlib import Path
from typing import Any

import torch

from parasol.host.batches import Batches, Examples
from parasol.host.fingerprint import Fingerprints
from parasol.user_code import LIBRARY_FOLDERS

SAMPLE = 64
NO_DATA = (*LIBRARY_FOLDERS, "/proc/", "/sys/", "/dev/")


def _bytes_read() -> str:
    """By the whole process, also outside Python. Asking adds this text's own length."""
    return Path("/proc/self/io").read_text()


def _count(text: str) -> int:
    return int(text.split()[1])


class Reading:
    """Notes the files that are opened to be read. An audit hook stays, so this is for a child."""

    def __init__(self) -> None:
        self.files: dict[str, None] = {}
        sys.addaudithook(self._note)

    def _note(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or isinstance(arguments[0], int) or arguments[2] & os.O_WRONLY:
            return
        path = os.path.abspath(os.fsdecode(arguments[0]))
        if not path.startswith(NO_DATA) and not path.endswith((".py", ".pyc")):
            self.files[path] = None

    def hashes(self) -> list[str]:
        return [_hash_of_file(path) for path in list(self.files) if Path(path).is_file()]


def _hash_of_examples(examples: Examples, fingerprints: Fingerprints) -> str:
    batches = Batches(examples, SAMPLE, torch.device("cpu"))
    return fingerprints.of([fingerprints.of(batch) for batch in batches])


def _hash_of_file(path: str) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hashes_of(
    sets: dict[str, Examples], fingerprints: Fingerprints, reading: Reading
) -> tuple[str, str]:
    """One of the data themselves, and one of a sample as it is loaded. The second also notices what
    the first cannot, but its last bits may depend on the CPU."""
    earlier = dict(reading.files)
    contents, samples = [], []
    for examples in sets.values():
        reading.files.clear()
        examples.load([0], seed=0)
        first_files = list(reading.files)
        before = _bytes_read()
        samples.append(_hash_of_examples(examples.sample(SAMPLE), fingerprints))
        reads = _count(_bytes_read()) - _count(before) > len(before)
        if list(reading.files) != first_files or (reads and not first_files):
            # A file for each example, or files that Python does not see.
            contents.append(_hash_of_examples(examples, fingerprints))
        else:
            contents.append(fingerprints.of(reading.hashes()))
    reading.files = earlier
    # Only now, since a dataset may load everything at its first use.
    objects = {name: (examples.dataset, examples.collate) for name, examples in sets.items()}
    return fingerprints.of(objects, contents), fingerprints.of(samples)
