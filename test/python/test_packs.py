"""A sweep is handed on, and checked where none of its inputs lie."""

import hashlib
import json
import shutil
import zipfile

import h5py
import pytest
import torch

import parasol
from parasol.pickling import load_object, packing, save_object
from support import cli

RULE = """
import parasol
from lib.factors import FACTOR

class Damped(parasol.Rule):
    def on_commit(self, server, commit):
        server.add(commit.tensor, FACTOR / (commit.staleness + 1))
"""
TABLE = "a,b,label\n" + "".join(f"{i % 7 / 7},{i % 5 / 5},{i % 2}\n" for i in range(60))


def edit(folder, place, change):
    """As someone would who also mends the checksum."""
    change(folder / place)
    index = json.loads((folder / "pack.json").read_text())
    index["checksums"][str(place)] = hashlib.sha256((folder / place).read_bytes()).hexdigest()
    (folder / "pack.json").write_text(json.dumps(index))


def edit_runs(folder, change):
    def in_file(path):
        with h5py.File(path, "r+") as file:
            change(file)

    for path in folder.glob("sweep/runs/*.h5"):
        edit(folder, path.relative_to(folder), in_file)


def replace_text(old, new):
    return lambda path: path.write_text(path.read_text().replace(old, new))


def unpacked(pack, folder):
    shutil.unpack_archive(pack, folder / "pack")
    return folder / "pack"


@pytest.fixture
def plain(tmp_path):
    """An unpacked pack, whose table is gone."""
    (tmp_path / "d.csv").write_text(TABLE)
    cli.parasol("sweep --data d.csv --model mlp:4 --batch-size 5 --seed 1,2 --out s", cwd=tmp_path)
    cli.parasol("pack s --out p.zip", cwd=tmp_path)
    (tmp_path / "d.csv").unlink()
    return unpacked(tmp_path / "p.zip", tmp_path)


def raise_last_loss(file, amount=1e-6):
    file["evals/test_loss"][-1] += amount


def test_an_altered_result_fails(plain):
    assert "the bits agree in 2 of 2 runs" in cli.parasol("verify", plain).stdout
    before = (plain / "pack.json").read_text()
    edit_runs(plain, raise_last_loss)
    assert "differs in evals/test_loss" in cli.parasol("verify", plain, code=1).stdout
    (plain / "pack.json").write_text(before)
    assert "has changed since it was packed" in cli.parasol("verify", plain, code=1).stdout


def test_altered_settings_and_data_fail(plain):
    edit(plain, "work/d.csv", replace_text("0.0,0.0,0", "0.0,0.0,1"))
    edit(plain, "sweep/sweep.json", replace_text('"batch-size": 5', '"batch-size": 6'))
    found = parasol.verify(plain)
    assert not found
    assert "sweep.json has another batch-size" in repr(found)
    assert "data is not the one that made this run" in repr(found)


def test_on_another_processor_the_statistics_decide(tmp_path):
    runs = parasol.sweep(problem="quadratic", noise=1, steps=50, seed=range(3), out=tmp_path / "s")
    folder = unpacked(parasol.pack(runs, out=tmp_path / "p.zip"), tmp_path)

    def scale_gap(factor):
        def change(file):
            file.attrs["hardware"] = "another"
            file["evals/gap"][-1] *= factor

        edit_runs(folder, change)
        return parasol.verify(folder)

    found = scale_gap(1 + 1e-5)
    assert found
    assert [finding.verdict for finding in found.findings] == ["statistics"]
    assert not scale_gap(0.5)
    scale_gap(2)

    def shorten_times(file):
        file["evals/time"][:] = file["evals/time"][:] / 10

    edit_runs(folder, shorten_times)
    assert not parasol.verify(folder)


@pytest.mark.loads_engine
def test_a_rule_goes_along_with_its_modules_and_an_altered_one_fails(tmp_path):
    home = tmp_path / "home"
    (home / "code/lib").mkdir(parents=True)
    (home / "code/rule.py").write_text(RULE)
    (home / "code/lib/factors.py").write_text("FACTOR = 0.5\n")
    (home / "code/private.py").write_text("KEY = 1\n")
    flags = "--problem beale --steps 20 --rule code/rule.py:Damped --clock sim,real --out s"
    cli.parasol("sweep", flags, cwd=home)
    cli.parasol("pack", home / "s", "--out p.zip", cwd=tmp_path)
    shutil.rmtree(home)
    assert "private" not in " ".join(zipfile.ZipFile(tmp_path / "p.zip").namelist())
    said = cli.parasol("verify", tmp_path / "p.zip").stdout
    assert "all results repeat" in said
    assert "replays in its logged order" in said
    folder = unpacked(tmp_path / "p.zip", tmp_path)
    edit(folder, "work/home/code/lib/factors.py", replace_text("0.5", "0.6"))
    found = parasol.verify(folder)
    assert [finding.verdict for finding in found.findings] == ["FAILED"] * 2
    assert "rule is not the one that made this run" in repr(found)


@pytest.mark.loads_engine
def test_objects_are_given_again_and_go_along(tmp_path):
    class Halved(parasol.Rule):
        share: float = 0.5

        def on_commit(self, server, commit):
            server.add(commit.tensor, self.share)

    rows, private = torch.rand(42, 3).split([40, 2])
    data = torch.utils.data.TensorDataset(rows, torch.arange(40) % 2)
    task = parasol.Task(lambda: torch.nn.Linear(3, 2), data, name="line")
    rule = Halved(share=0.25)
    runs = parasol.sweep(task=task, rule=rule, batch_size=5, out=tmp_path / "s")
    with pytest.raises(parasol.InputError, match="rule Halved is a Python object"):
        parasol.pack(runs, out=tmp_path / "p.zip", task=task)
    pack = parasol.pack(runs, out=tmp_path / "p.zip", task=task, rule=rule)
    source = zipfile.ZipFile(pack).read("objects/source.txt").decode()
    assert "server.add(commit.tensor, self.share)" in source
    assert "private" not in source
    assert private.numpy().tobytes() not in zipfile.ZipFile(pack).read("objects/line.task")
    assert [finding.verdict for finding in parasol.verify(pack).findings] == ["bits"]


def test_data_can_stay_behind_and_no_other_file_is_replaced(tmp_path):
    (tmp_path / "d.csv").write_text(TABLE)
    runs = parasol.sweep(data=tmp_path / "d.csv", model="mlp:2", seed=[1, 2], out=tmp_path / "s")
    (tmp_path / "p.zip").write_text("mine")
    with pytest.raises(parasol.InputError, match="--force"):
        parasol.pack(runs, out=tmp_path / "p.zip")
    with pytest.raises(parasol.InputError, match="one whole sweep"):
        parasol.pack(runs.where(seed=1), out=tmp_path / "q.zip")
    pack = parasol.pack(runs, out=tmp_path / "p.zip", data=False, force=True)
    assert not any(name.endswith(".csv") for name in zipfile.ZipFile(pack).namelist())
    moved = (tmp_path / "d.csv").rename(tmp_path / "e.csv")
    with pytest.raises(parasol.InputError, match="add --data"):
        parasol.verify(pack)
    assert parasol.verify(pack, data=moved)


def test_changed_data_are_found_while_packing(tmp_path):
    (tmp_path / "d.csv").write_text(TABLE)
    runs = parasol.sweep(data=tmp_path / "d.csv", model="mlp:2", out=tmp_path / "s")
    (tmp_path / "d.csv").write_text(TABLE + "0,0,0\n")
    with pytest.raises(parasol.InputError, match="has changed since the sweep"):
        parasol.pack(runs, out=tmp_path / "p.zip")
    assert not (tmp_path / "p.zip").exists()


@pytest.mark.loads_engine
@pytest.mark.parametrize("path", ["'factor'", "'{}/factor'"])
def test_a_file_that_a_reviewer_would_lack_is_found_while_packing(tmp_path, path):
    reading = f"FACTOR = float(open({path.format(tmp_path)}).read())"
    (tmp_path / "rule.py").write_text(RULE.replace("from lib.factors import FACTOR", reading))
    (tmp_path / "factor").write_text("0.5")
    cli.parasol("sweep --problem beale --steps 2 --rule rule.py:Damped --out s", cwd=tmp_path)
    said = cli.parasol("pack s --out p.zip", cwd=tmp_path, code=2).stderr
    assert "factor" in said
    assert "--include" in said


@pytest.mark.parametrize(
    ("cut", "kept"),
    [
        (lambda x: x[:, 0].unfold(0, 4, 1), lambda n: n % 3 == 0),
        (lambda x: x.flatten()[6:18].unfold(0, 4, 1), lambda n: 6 <= n < 18),
        (lambda x: x[2:4].t(), lambda n: 6 <= n < 12),
        (lambda x: x, lambda n: True),
    ],
)
def test_a_pickle_holds_only_what_a_view_shows(tmp_path, cut, kept):
    view = cut(torch.arange(30).reshape(10, 3))
    with packing():
        save_object(view, tmp_path / "view", "task")
    loaded = load_object(tmp_path / "view")
    assert torch.equal(loaded, view)
    stored = torch.tensor([], dtype=view.dtype).set_(loaded.untyped_storage())
    assert set(stored.tolist()) == set(filter(kept, range(30)))


def test_the_last_evaluation_of_a_replay_must_be_there(tmp_path):
    runs = parasol.sweep(problem="beale", steps=20, clock="real", out=tmp_path / "s")
    folder = unpacked(parasol.pack(runs, out=tmp_path / "p.zip"), tmp_path)
    assert parasol.verify(folder)

    def shift(file):
        file["evals/version"][:] = file["evals/version"][:] + 1

    edit_runs(folder, shift)
    assert not parasol.verify(folder)
