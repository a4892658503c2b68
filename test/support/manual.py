"""Reads the manual's pages, and runs their commands."""

import os
import re
import subprocess
from pathlib import Path

from support.cli import PARASOL, ROOT

PAGES = ["README.md", "papers/README.md", *sorted(f"docs/{p.name}" for p in ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*) ?(\S*)\n(.*?)^```", re.M | re.S)


def blocks(page):
    """The language, the name of a file to save it as or "", and the text."""
    return BLOCK.findall(page.read_text())


def prose(page):
    return BLOCK.sub("", page.read_text())


def shell(script, folder):
    path = os.pathsep.join([str(Path(PARASOL).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        cwd=folder,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
