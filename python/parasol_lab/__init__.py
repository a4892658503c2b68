"""The wheel's installed copy of the program lies in this folder. Users import `parasol`."""

import importlib.util
import os
import sys
from pathlib import Path

PROGRAM = Path(__file__).with_name("bin") / "parasol"


def environment() -> dict[str, str]:
    """What tells the program's launcher of this Python and its PyTorch."""
    torch = importlib.util.find_spec("torch")
    own = {"PARASOL_LIBTORCH": str(Path(torch.origin).parent)} if torch and torch.origin else {}
    return own | {"PARASOL_PYTHON": sys.executable}


def main() -> None:
    os.execve(PROGRAM, [str(PROGRAM), *sys.argv[1:]], environment() | os.environ)
