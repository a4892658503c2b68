"""Reads what a sweep leaves, without the Python package."""

import json

from support.cli import Run, parasol

TINY = "--problem quadratic --optimizer sgd --steps 20"


def sweep(folder, *words, text=None, code=0):
    """Into folder/out, from flags and perhaps a sweep file with this text."""
    if text is not None:
        (folder / "sweep.toml").write_text(text)
        words = (folder / "sweep.toml", *words)
    return parasol("sweep", *words, "--quiet --out", folder / "out", code=code)


def manifest(folder):
    return json.loads((folder / "out/sweep.json").read_text())


def listed(folder, *names, trial=False):
    """These settings of each run, in the sweep's order."""
    entries = [entry for entry in manifest(folder)["runs"] if entry["trial"] == trial]
    return [tuple(entry["settings"].get(name) for name in names) for entry in entries]


def runs(folder, part="runs"):
    return [Run(path) for path in sorted((folder / "out" / part).glob("*.h5"))]


def stamps(folder):
    """Changes for a run file that is written again, even with the same bytes."""
    files = (folder / "out").rglob("*.h5")
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in files}
