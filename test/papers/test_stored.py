"""Reduced results: stored by the full scale, skipped by a later one, and redrawn without a run."""

import os
import re
import shutil

import pytest

from support.cli import ROOT, Images, parasol, refusal

THESIS = ROOT / "papers/hermans2017"
PLAN = 'data = "mnist"\nworkers = 2\nretire = true\nbatch-size = 10\n'
PAPER = """
from parasol.papers import Check, Finding, Paper, Sweep

def steps(run):
    return {"steps": len(run.steps)}

PAPER = Paper("Mine", "Text.", unexplained="Nobody knows.")
TRAINING = Sweep("training", "mnist", reduce=steps).only(cluster__speeds=[1, 1])

def count(runs):
    found = [int(run.column("steps")[0]) for run in runs]
    return Finding([Check("steps", "4", str(found), found == [4])])

PAPER.item("1", "One epoch has four steps.", TRAINING.only(epochs=1))(count)
PAPER.item("2", "So have more.", TRAINING.only(epochs=[1, 2, 3]))(count)
"""


@pytest.fixture
def reproduce(tmp_path):
    (tmp_path / "mine/sweeps").mkdir(parents=True)
    (tmp_path / "mine/__init__.py").write_text(PAPER)
    (tmp_path / "mine/sweeps/training.toml").write_text(PLAN)
    (tmp_path / "data").mkdir()
    Images(tmp_path / "data/mnist", 40, suffix=".gz")
    variables = os.environ | {"PARASOL_DATA": str(tmp_path / "data")}
    return lambda *words: parasol("reproduce ./mine", *words, cwd=tmp_path, env=variables).stdout


def test_work_goes_on_from_what_is_stored_and_is_redrawn_without_data(tmp_path, reproduce):
    full = "--scale full --stored mine/stored"
    reproduce(full, "--figure 1 --out first")
    assert re.search(r"Figure 2 +not stored", reproduce("--scale stored --out part"))
    assert re.search(r"1 +yes .*\n2 +no ", reproduce("--scale stored --list"))

    assert reproduce(full, "--out second").startswith("2 runs to do")
    assert len(list(tmp_path.glob("second/runs/*.h5"))) == 2
    shutil.rmtree(tmp_path / "data")
    reproduce("--scale stored --out drawn")
    assert not (tmp_path / "drawn/runs").exists()
    report = (tmp_path / "drawn/report.md").read_text()
    assert "Figure 1: holds at full scale, stored" in report
    assert "4, 8, 12" in report
    assert report.count("Why it fails: Nobody knows.") == 1
    assert re.search(r"Made by Parasol \S+ \(commit \w+", report)

    (tmp_path / "mine/sweeps/training.toml").write_text(PLAN + "lr = 0.1\n")
    assert "has no results" in refusal(tmp_path, "reproduce ./mine --scale stored --out changed")


def test_a_damaged_file_is_named(tmp_path, reproduce):
    reproduce("--scale full --stored mine/stored --figure 1 --out first")
    (file,) = tmp_path.glob("mine/stored/*")
    file.write_bytes(file.read_bytes()[:-20])
    failed = parasol("reproduce ./mine --scale stored --out drawn", cwd=tmp_path, code=2)
    assert f"{file.name} is damaged" in failed.stderr


@pytest.mark.usefixtures("reproduce")
def test_reducers_that_could_be_confused_are_refused(tmp_path):
    second = 'PAPER.item("3", "", Sweep("training", reduce=lambda run: {}))(count)\n'
    (tmp_path / "mine/__init__.py").write_text(PAPER + second)
    assert "a name of its own" in refusal(tmp_path, "reproduce ./mine --out a")


@pytest.mark.loads_engine
def test_results_of_a_papers_own_rule_are_found_after_the_paper_has_moved(tmp_path):
    (tmp_path / "mine/sweeps").mkdir(parents=True)
    (tmp_path / "mine/sweeps/own.toml").write_text('problem = "beale"\nworkers = 2\nsteps = 2\n')
    (tmp_path / "mine/own.py").write_text("import parasol\nclass Own(parasol.Rule): pass\n")
    item = 'PAPER.item("3", "", Sweep("own", rule="own.py:Own", reduce=steps))(count)\n'
    (tmp_path / "mine/__init__.py").write_text(PAPER + item)
    parasol("reproduce ./mine --figure 3 --scale full --stored mine/stored --out a", cwd=tmp_path)
    (tmp_path / "mine").rename(tmp_path / "moved")
    done = parasol("reproduce ./moved --figure 3 --scale stored --out b", cwd=tmp_path)
    assert "holds at full scale, stored" in done.stdout


def test_the_committed_report_of_the_thesis_is_that_of_its_stored_results(tmp_path):
    summary = parasol("reproduce hermans2017 --scale stored --out", tmp_path).stdout
    assert (tmp_path / "report.md").read_text() == (THESIS / "report.md").read_text()
    holding, judged = re.search(r"own figures and tables, (\d+) of (\d+) hold", summary).groups()
    assert f"{holding} of the {judged} " in " ".join((ROOT / "README.md").read_text().split())
    assert sum(file.stat().st_size for file in THESIS.glob("stored/*")) < 2e6
