"""What the first release wrote must open in this version, and what a later one writes must not."""

import struct

import h5py
import numpy as np
import pytest

import parasol as package
from support.archives import expected_in, unpack
from support.cli import PARASOL, Run, parasol, refusal

ARCHIVE = "format-1.tar.xz"
NEWER = "has format 9, and this Parasol reads up to "
EXPECTED = expected_in(ARCHIVE)


@pytest.fixture
def stored(tmp_path):
    """Unpacks the files whose names begin so, and returns the path of that name."""

    def stored(name):
        unpack(ARCHIVE, tmp_path, name)
        return tmp_path / name

    return stored


@pytest.mark.parametrize("name", EXPECTED)
def test_stored_checkpoint_carries_on_to_the_result_of_its_own_release(stored, name):
    path, expected = stored(f"{name}.h5"), EXPECTED[name]
    before = Run(path)
    done = parasol("resume", path, "--quiet --max-commits", expected["commits"])
    assert "starting over" not in done.stderr
    after = Run(path)
    after.assert_whole()
    assert len(after["commits/worker"]) == expected["commits"]
    assert after.table("commits").wall_time[:10].equals(before.table("commits").wall_time[:10])
    np.testing.assert_allclose(after["weights/final"], expected["weights"], rtol=1e-9)


def test_every_stored_column_and_attribute_is_still_written(stored, train, tmp_path):
    old = Run(next(stored("sweep").glob("runs/agn*.h5")))
    (tmp_path / "old.toml").write_text(old.attrs["config"])
    new = train(tmp_path / "old.toml")
    assert old.attrs.keys() <= new.attrs.keys()
    for name in old.data:
        assert (new[name].dtype, new[name].shape) == (old[name].dtype, old[name].shape)
        if not name.endswith(("wall_time", "hash")):
            np.testing.assert_allclose(new[name], old[name], rtol=1e-9, err_msg=name)


def test_stored_run_loads_and_gives_its_step_times(stored, train):
    path = stored("real-clock.h5")
    run = package.Run(path)
    assert (run.status, run.settings["rule"], len(run.commits)) == ("finished", "sync", 20)
    assert package.final(run) == Run(path)["evals/gap"][-1]
    assert train("--problem tridiagonal:6 --steps 2 --cluster.from", path).config["workers"] == 3


def test_stored_sweep_is_shown_and_repeated_without_loss(stored, tmp_path):
    folder = stored("sweep")
    files = {path: path.read_bytes() for path in folder.rglob("*.h5")}
    assert "8 finished, 2 diverged" in parasol("status", folder).stdout
    runs = package.load(folder)
    assert [(run.settings["rule"], run.settings["lr"], run.seed) for run in runs] == [
        (rule, 1e-3, seed) for rule in ("agn", "sync") for seed in (1, 2)
    ]
    assert len(parasol("table", folder, "--format csv").stdout.splitlines()) == 3
    parasol("sweep", tmp_path / "sweep.toml", "--quiet --out", folder)
    assert files == {path: path.read_bytes() for path in files}
    finals = [package.final(run) for run in package.load(folder)]
    assert finals == pytest.approx([package.final(run) for run in runs], rel=1e-9)


def test_stored_plugin_builds_and_runs(train, plugins):
    def final(flags):
        plugin = plugins / "released.so"
        return train("--optimizer sgd --lr 0.5 --plugin", plugin, flags)["weights/final"].item()

    # Each step halves the distance to the minimum.
    assert final("--problem old-bowl --steps 3 --workers 1 --rule old-damped") == 1 / 8
    assert final("--problem old-bowl --steps 3 --window 3 --rule old-rounds") == 1 / 8
    assert 0 < final("--problem old-bowl --steps 3 --rule old-ring") < 1 / 2
    assert final("--model old-constant --workers 1 --batch-size 4") == 3 / 4


def test_public_python_names_remain():
    names = """InputError Interval Preparation Run RunError Runs area best difference final interval
        load load_weights plot ratio report resume run save_data save_model speed_up summary sweep
        table temporal_efficiency time_to_target training_curve"""
    assert [name for name in names.split() if not hasattr(package, name)] == []


def make_newer(path):
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 9
        # Nothing else can be counted on in another format.
        del file.attrs["config"], file.attrs["status"]


@pytest.mark.parametrize(
    "words",
    [
        "resume agn.h5",
        "replay agn.h5 --out again.h5",
        "export agn.h5 --out model.pt",
        "run --problem beale --cluster.from agn.h5 --out run.h5",
        "table agn.h5",
    ],
)
def test_newer_run_file_is_refused(stored, tmp_path, words):
    make_newer(stored("agn.h5"))
    assert NEWER in refusal(tmp_path, words)


def test_newer_run_file_in_a_sweep_is_not_called_damaged(stored):
    folder = stored("sweep")
    path = next(folder.glob("runs/*.h5"))
    make_newer(path)
    assert NEWER in parasol("status", folder).stdout
    assert sum(NEWER in run.reason for run in package.load(folder)) == 1
    with pytest.raises(package.InputError, match=NEWER):
        package.Run(path)


def test_newer_checkpoint_is_refused(stored, tmp_path, monkeypatch):
    path = stored("agn.h5")
    (tmp_path / "agn.h5.checkpoint").write_bytes(b"PARASOLC" + struct.pack("=q", 9) + bytes(99))
    assert NEWER in refusal(tmp_path, "resume agn.h5 --max-commits 30")
    monkeypatch.setenv("PARASOL_BINARY", PARASOL)
    with pytest.raises(package.InputError, match=NEWER):
        package.resume(path, max_commits=30)


def test_newer_sweep_is_refused(stored, tmp_path):
    folder = stored("sweep")
    (folder / "sweep.json").write_text('{"parasol_sweep_format": 9}')
    for words in ("status sweep", "sweep sweep.toml --out sweep", "table sweep"):
        assert NEWER in refusal(tmp_path, words)
    with pytest.raises(package.InputError, match=NEWER):
        package.load(folder)
