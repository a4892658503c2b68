"""Runs of the first release keep the defaults that they were started under."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

from support.cli import Run, parasol

ARCHIVE = Path(__file__).with_name("format-1-defaults.tar.xz")
with tarfile.open(ARCHIVE) as archive:
    EXPECTED = json.load(archive.extractfile("expected.json"))


@pytest.mark.parametrize("name", EXPECTED)
def test_a_stored_run_ends_where_its_release_would_have(tmp_path, name):
    with tarfile.open(ARCHIVE) as archive:
        for entry in archive:
            (tmp_path / entry.name).write_bytes(archive.extractfile(entry).read())
    path = tmp_path / f"{name}.h5"
    config = Run(path).config
    moved = [
        f"--{key} {Path(config[key]['name']).name}" for key in ("data", "model") if key in config
    ]
    parasol("resume", path, "--max-commits 1000 --quiet", *moved, cwd=tmp_path)
    run = Run(path)
    for key, values in EXPECTED[name].items():
        np.testing.assert_allclose(run[key][-len(values) :], values, rtol=0, atol=2e-5, err_msg=key)
