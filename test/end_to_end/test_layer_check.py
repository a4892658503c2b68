import subprocess

import pytest

from support.cli import ROOT

ORDER = """
### `optimizers/`
| `tensor`, `rule` | what `rules/` build on |
| `rules/` | |
### `data/`
| `files/` | |
### `actors/`
| `protocol/` | |
| `worker/` | |
### `experiments/`
| `runs/` | |
## Elsewhere
| `python/` | |
"""
ALLOWED = {
    "optimizers/tensor.hpp": "<vector>",
    "optimizers/rule.cpp": '"optimizers/tensor.hpp"',
    "optimizers/rules/a.hpp": '"optimizers/rule.hpp"',
    "data/files/wrapper.hpp": "<hdf5.h>",
    "actors/protocol/wrapper.hpp": "<caf/all.hpp>",
    "actors/worker/a.cpp": '"actors/protocol/wrapper.hpp"',
    "actors/worker/a.hpp": '"data/files/a.hpp"',
    "experiments/runs/a.cpp": '"actors/worker/a.hpp"',
}


def check(folder, includes):
    (folder / "docs").mkdir()
    (folder / "docs/architecture.md").write_text(ORDER)
    for name, header in includes.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"#include {header}\n")
    return subprocess.run([ROOT / "scripts/check-layers", folder], capture_output=True, text=True)


def test_includes_that_follow_the_order_pass(tmp_path):
    done = check(tmp_path, ALLOWED)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("optimizers/tensor.cpp", '"optimizers/rule.hpp"'),
        ("optimizers/rules/b.cu", '"data/files/a.hpp"'),
        ("data/files/b.hpp", "<actors/worker/a.hpp>"),
        ("actors/protocol/b.cpp", '"actors/worker/a.hpp"'),
        ("actors/worker/b.cpp", '"experiments/runs/a.hpp"'),
        ("actors/worker/b.cpp", '"../../experiments/runs/a.hpp"'),
        ("actors/worker/b.cpp", '"optimizers/rules/a.hpp"'),
        ("actors/worker/b.cpp", "<H5Cpp.h>"),
        ("actors/worker/b.cpp", '"data/files/wrapper.hpp"'),
        ("experiments/runs/b.cpp", "<hdf5/serial/hdf5.h>"),
        ("experiments/runs/b.cpp", '"actors/protocol/wrapper.hpp"'),
        ("experiments/runs/b.cpp", '"test/support/runs.hpp"'),
        ("data/files/b.cpp", "<caf/all.hpp>"),
    ],
)
def test_an_include_against_the_order_is_named(tmp_path, name, header):
    done = check(tmp_path, ALLOWED | {name: header})
    assert done.returncode == 1
    assert f"{name}:1:#include {header}" in done.stderr


def test_the_manual_lists_every_folder_and_no_other(tmp_path):
    moved = {name.replace("runs/", "jobs/"): header for name, header in ALLOWED.items()}
    done = check(tmp_path, moved)
    assert done.returncode == 1
    assert "experiments/jobs/ has no place" in done.stderr
    assert "lists experiments/runs/" in done.stderr
