"""Python's part of parasol doctor: a line for each finding, with grade, text and fix between tabs.

It is no part of the package, which cannot be imported if anything is missing.
"""

import importlib
import importlib.metadata
import os
import platform
import re
import shlex
import sys
from pathlib import Path

PROJECT = Path(__file__).parents[1] / "pyproject.toml"
MODULES = {"pillow": "PIL.Image", "scikit-learn": "sklearn"}
SETUP = os.environ["PARASOL_SETUP"]


def tell(grade: str, text: str, fix: str = "") -> None:
    print(grade, " ".join(text.split()), fix, sep="\t", flush=True)


def numbers(version: str) -> "list[int]":
    return [int(part) for part in re.findall(r"\d+", version)[:3]]


def check(requirement: str, optional_use: str = "") -> None:
    name, least = requirement.split(">=")
    grade, use = ("missing", f", {optional_use}") if optional_use else ("problem", "")
    pip = f"{shlex.quote(sys.executable)} -m pip install"
    try:
        version = importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        tell(grade, f"{name} is not installed{use}", f"run {SETUP}, or {pip} '{requirement}'")
        return
    if numbers(version) < numbers(least):
        tell(grade, f"{name} {version} is older than {least}{use}", f"{pip} '{requirement}'")
        return
    try:
        # Importing PyTorch would take longer than all the rest.
        if not optional_use:
            importlib.import_module(MODULES.get(name, name))
    except Exception as error:
        tell(grade, f"{name} cannot be imported ({error})", f"{pip} --force-reinstall {name}")
        return
    tell("ok", f"{name} {version}")


def main() -> None:
    python = f"Python {platform.python_version()} at {sys.executable}"
    if sys.version_info < (3, 11):  # noqa: UP036
        tell("problem", f"{python} is older than 3.11", f"run {SETUP}, or set PARASOL_PYTHON")
        return
    import tomllib

    tell("ok", python)
    project = tomllib.loads(PROJECT.read_text())["project"]
    for requirement in project["dependencies"]:
        check(requirement)
    for requirement in project["optional-dependencies"]["models"]:
        check(requirement, "which only saving a model of your own needs")


main()
