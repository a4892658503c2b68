"""Runs the manual's examples as they are printed, each page in an empty folder.

Those are the lines of sh and console blocks that start the program or make its text corpus, and
all python blocks.
"""

import re

import numpy as np
import pandas as pd
import pytest
import torch

import parasol as package
from support import networks
from support.cli import PARASOL, ROOT, Images
from support.manual import PAGES, blocks, shell

# The examples train models of full size, which under a sanitizer takes longer than a test may.
pytestmark = pytest.mark.needs_plain_build

# test_plugins.py follows the tutorial, and test_reproduce.py has the example of a paper.
ELSEWHERE = {
    ("docs/cpp-tutorial.md", None),
    ("papers/README.md", "python"),
}
# Of the lines that match, only the flags are checked.
NOT_RUN = {
    r"--listen :|HEAD:": "it needs other machines",
    r"data fetch": "it needs a download",
    r"--devices|^parasol setup": "it needs a GPU, or installs packages",
    r"big\.toml|SWEEP|RUN\.h5": "it stands for the reader's own files",
}
# Budgets are cut, and a few random images stand in for MNIST.
SHORTENED = {
    r"--max-time (\d)0\b": r"--max-time \1",
    r"--epochs \d+": "--epochs 1",
    r"^parasol sweep experiments/demo.*": r"\g<0> --max-time 0.5",
    r"^parasol reproduce hermans2017 --scale stored": r"\g<0> --figure 2.13",
    r"^parasol reproduce (leaderboard|low_communication|.*table3).*": r"\g<0> --list",
    # With MNIST, a list would try every sweep.
    r"^parasol reproduce .*--list": r"PARASOL_DATA=none \g<0>",
}


def commands(name):
    for language, _, text in blocks(ROOT / name):
        lines = text.replace("\\\n", " ").splitlines()
        if language == "console":
            lines = [line.removeprefix("$ ") for line in lines if line.startswith("$ ")]
        for line in lines if language in ("sh", "console") else ():
            line = line.removeprefix("/usr/bin/time -v ")
            if line.startswith(("parasol ", "bible ")):
                yield line.partition(" #")[0]


def as_run(line):
    if any(re.search(pattern, line) for pattern in NOT_RUN):
        return f"{line} --help"
    for pattern, shorter in SHORTENED.items():
        line = re.sub(pattern, shorter, line)
    return line


def snippets(name):
    return [text for language, _, text in blocks(ROOT / name) if language == "python"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Holds what the pages suppose their reader to have."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PARASOL_BINARY", PARASOL)
    (tmp_path / "experiments").symlink_to(ROOT / "experiments")
    monkeypatch.setenv("PARASOL_DATA", str(tmp_path / "datasets"))
    (tmp_path / "datasets").mkdir()
    Images(tmp_path / "datasets/mnist", 100)
    arrays = networks.two_head_arrays()
    np.savez("two.npz", **arrays)
    example = tuple(torch.tensor(arrays[f"x_train.{name}"]) for name in ("word", "numbers"))
    package.save_model(networks.TwoHeads(), "two.pt", example)
    rooms = np.arange(50) % 7
    pd.DataFrame({"rooms": rooms, "price": 1.5 + rooms}).to_csv("houses.csv", index=False)
    return tmp_path


@pytest.mark.parametrize(
    "name", [name for name in PAGES if (name, None) not in ELSEWHERE and any(commands(name))]
)
def test_commands_work(folder, name):
    lines = [as_run(line) for line in commands(name)]
    # Two examples of one page may choose the same name.
    script = [f"rm -f {out}\n{line}" if (out := new_run(line)) else line for line in lines]
    assert shell("set -x\n" + "\n".join(script), folder)


def new_run(line):
    found = re.search(r"^parasol run .*--out (\S+\.h5)", line)
    return found and found[1]


@pytest.mark.parametrize(
    "name", [name for name in PAGES if (name, "python") not in ELSEWHERE and snippets(name)]
)
def test_python_examples_work(folder, name):
    arrays = {name: torch.tensor(array) for name, array in networks.blobs(200).items()}
    train_set, test_set = (
        torch.utils.data.TensorDataset(arrays[f"x_{split}"], arrays[f"y_{split}"])
        for split in ("train", "test")
    )
    names = {"net": networks.mlp(6, 4, 3), "train_set": train_set, "test_set": test_set}
    for text in snippets(name):
        exec(text, names)
    assert {run.status for run in package.load(folder)} == {"finished"}
