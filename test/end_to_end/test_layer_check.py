import subprocess

import pytest

from support.cli import ROOT

ALLOWED = {
    "optimizers/rules/a.hpp": "<vector>",
    "data/wrapper.hpp": "<hdf5.h>",
    "actors/wrapper.hpp": "<caf/all.hpp>",
    "actors/a.cpp": '"data/a.hpp"',
    "experiments/a.cpp": '"actors/a.hpp"',
}


def check(folder, includes):
    for name, header in includes.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"#include {header}\n")
    return subprocess.run([ROOT / "scripts/check-layers", folder], capture_output=True, text=True)


def test_includes_that_go_downwards_pass(tmp_path):
    done = check(tmp_path, ALLOWED)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("optimizers/b.cu", '"data/a.hpp"'),
        ("data/b.hpp", "<actors/a.hpp>"),
        ("actors/b.cpp", '"experiments/a.hpp"'),
        ("actors/b.cpp", '"../experiments/a.hpp"'),
        ("actors/b.cpp", '"optimizers/rules/a.hpp"'),
        ("actors/b.cpp", "<H5Cpp.h>"),
        ("actors/b.cpp", '"data/wrapper.hpp"'),
        ("experiments/b.cpp", "<hdf5/serial/hdf5.h>"),
        ("experiments/b.cpp", '"actors/wrapper.hpp"'),
        ("data/b.cpp", "<caf/all.hpp>"),
    ],
)
def test_an_include_against_the_layers_is_named(tmp_path, name, header):
    done = check(tmp_path, ALLOWED | {name: header})
    assert done.returncode == 1
    assert f"{name}:1:#include {header}" in done.stderr
