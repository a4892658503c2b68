"""Reads what an earlier release wrote, from the archives in test/compatibility/."""

import json
import tarfile

from support.cli import ROOT

FOLDER = ROOT / "test/compatibility"


def expected_in(name):
    with tarfile.open(FOLDER / name) as archive:
        return json.load(archive.extractfile("expected.json"))


def unpack(name, folder, prefix=""):
    """The files whose names begin so."""
    with tarfile.open(FOLDER / name) as archive:
        archive.extractall(folder, [e for e in archive if e.name.startswith(prefix)], filter="data")
