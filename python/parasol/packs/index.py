"""pack.json, which says what a pack holds."""

import hashlib
import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

from parasol.errors import InputError

FORMAT = 1
INDEX = "pack.json"
# The folders of a pack.
SWEEP, WORK, INPUTS, DATASETS, OBJECTS = "sweep", "work", "inputs", "datasets", "objects"


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_in(setting: str) -> str:
    """Without the :NAME of FILE.py:NAME."""
    return re.sub(r"(?<=\.py):\w+$", "", setting)


@dataclass
class Index:
    #: Such as 3.11, on whose bytecode the hashes of Python code depend.
    python: str
    #: Each input's place in the pack, by its path in the runs' settings.
    places: dict[str, str] = field(default_factory=dict)
    #: The data that are not in the pack.
    left_out: list[str] = field(default_factory=list)
    #: SHA-256 of each file.
    checksums: dict[str, str] = field(default_factory=dict)

    def as_json(self) -> str:
        return json.dumps({"parasol_pack_format": FORMAT} | asdict(self), indent=1) + "\n"

    @classmethod
    def read(cls, folder: Path, name: Path) -> "Index":
        try:
            facts = json.loads((folder / INDEX).read_bytes())
            if (found := facts.pop("parasol_pack_format")) <= FORMAT:
                return cls(**facts)
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{name} is no pack: give what 'parasol pack' has written") from error
        raise InputError(
            f"{name} has format {found}, and this Parasol reads up to {FORMAT}: use a newer one"
        )
