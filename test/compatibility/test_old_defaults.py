"""Runs of the first release keep the defaults that they were started under."""

import re
from pathlib import Path

import h5py
import numpy as np
import pytest

from support.archives import expected_in, unpack
from support.cli import Run, parasol

ARCHIVE = "format-1-defaults.tar.xz"
EXPECTED = expected_in(ARCHIVE)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_stored_run_ends_where_its_release_would_have(tmp_path, name):
    unpack(ARCHIVE, tmp_path)
    path = tmp_path / f"{name}.h5"
    config = Run(path).config
    moved = [
        f"--{key} {Path(config[key]['name']).name}" for key in ("data", "model") if key in config
    ]
    parasol("resume", path, "--max-commits 1000 --quiet", *moved, cwd=tmp_path)
    run = Run(path)
    for key, values in EXPECTED[name].items():
        np.testing.assert_allclose(run[key][-len(values) :], values, rtol=0, atol=2e-5, err_msg=key)


def test_the_thesis_cluster_of_the_release_took_commits_in_turn(tmp_path):
    unpack("format-1.tar.xz", tmp_path, "agn")
    with h5py.File(tmp_path / "agn.h5", "r+") as file:
        preset = "name = 'hermans2017'\nserver-time = 0.435"
        file.attrs["config"], count = re.subn("name = .uniform.", preset, file.attrs["config"])
        assert count == 1
    # It would refuse a shared server.
    parasol("run --problem quadratic --cluster.from agn.h5 --out a.h5", cwd=tmp_path)
    assert Run(tmp_path / "a.h5").config["cluster"]["server-time"] == 0.435
