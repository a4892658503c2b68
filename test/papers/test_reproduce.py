import os
import re
import shutil

import pandas as pd
import pytest

from support.cli import PATIENCE, ROOT, Images, parasol, refusal, wait_until


def numbers(text):
    return [float(number) for number in re.findall(r"-?\d+\.?\d*(?:e[+-]\d+)?", text)]


def test_figures_of_the_thesis_hold_with_the_numbers_of_a_separate_simulation(tmp_path):
    command = ("reproduce hermans2017 --figure 1.5,2.8 --figure 4.1 --out", tmp_path)
    done = parasol(*command)
    assert done.stdout.count("holds at full scale") == 3
    assert "done again" not in done.stderr
    verdicts = pd.read_csv(tmp_path / "verdicts.csv", dtype={"item": str})
    assert verdicts.item.tolist() == ["1.5", "1.5", "2.8", "2.8", "4.1", "4.1"]
    assert verdicts.holds.all()
    assert numbers(verdicts.ours[0]) == [0.28, 2.4e4]
    assert numbers(verdicts.ours[3]) == pytest.approx([1.53, -0.10, 0.60, -1.01], abs=0.011)
    for key in ("1.5", "2.8", "4.1"):
        assert (tmp_path / f"figures/{key}.png").read_bytes().startswith(b"\x89PNG")
        for name in ("report.md", "report.html"):
            assert f"figures/{key}.png" in (tmp_path / name).read_text()

    stamps = {path: path.stat().st_mtime_ns for path in tmp_path.glob("runs/*.h5")}
    assert parasol(*command).stdout.startswith("0 runs to do")
    assert {path: path.stat().st_mtime_ns for path in tmp_path.glob("runs/*.h5")} == stamps


def test_the_small_network_gets_no_verdict_and_figures_share_runs(tmp_path):
    data = Images(tmp_path / "images", 200).folder
    out = tmp_path / "out"
    parasol("reproduce hermans2017 --figure 2.14,2.15,4.2 --data", data, "--out", out)
    assert len(list(out.glob("runs/*.h5"))) == 5
    report = (out / "report.md").read_text()
    assert "Figure 2.14: no verdict at quick scale" in report
    assert re.search(r"Figure 4\.2: (holds|fails) at quick scale", report)
    verdicts = pd.read_csv(out / "verdicts.csv", dtype={"item": str})
    assert verdicts.holds.isna().tolist() == (verdicts.item != "4.2").tolist()
    assert "Cut for the quick scale: hidden layers of 100, 200 and 100" in report


def test_a_stopped_reproduction_leaves_a_checkpoint_and_no_process(tmp_path, start):
    process = start("reproduce hermans2017 --figure 3.4 --scale full --out", tmp_path)
    wait_until(lambda: len(list(tmp_path.glob("runs/*.h5"))) == 3)
    process.terminate()
    assert process.wait(PATIENCE) == 143
    assert len(list(tmp_path.glob("runs/*.checkpoint"))) == 1
    assert not list(tmp_path.glob("claims/*"))


@pytest.mark.loads_engine
def test_the_list_has_every_figure_and_needs_no_data(tmp_path):
    environment = {**os.environ, "PARASOL_DATA": str(tmp_path)}
    lines = parasol("reproduce hermans2017 --list", env=environment).stdout.splitlines()
    keys = [line.split()[0] for line in lines if re.match(r"(table)?\d\.\d", line)]
    assert len(set(keys)) == 37
    assert re.match(r"2\.7 +1 +.*\d s +\d+ MB", lines[keys.index("2.7") + 1])
    assert "parasol data fetch mnist" in lines[-1]
    assert not list(tmp_path.iterdir())


def test_a_paper_is_a_folder_and_a_claim_may_fail(tmp_path):
    (tmp_path / "mine/sweeps").mkdir(parents=True)
    shutil.copy(ROOT / "papers/hermans2017/sweeps/descent.toml", tmp_path / "mine/sweeps")
    example = re.search(r"```python\n(.*?)```", (ROOT / "papers/README.md").read_text(), re.S)[1]
    (tmp_path / "mine/__init__.py").write_text(example)
    assert "holds at full" in parasol("reproduce ./mine --scale full --out a", cwd=tmp_path).stdout
    assert "fails at quick" in parasol("reproduce ./mine --out a", cwd=tmp_path).stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("hermans --out a", "did you mean 'hermans2017'"),
        ("hermans2017 --figure 2.3 --out a", "there is no figure '2.3'"),
        ("hermans2017 --figure 2.7", "add --out"),
        ("hermans2017 --data nowhere --out a", "there is no folder nowhere"),
        ("hermans2017 --figure 2.14 --data . --out a", "train-images"),
        ("hermans2017 --stored kept --out a", "add --scale full or stored"),
        ("hermans2017 --scale full --stored kept --data . --out a", "remove --data"),
        ("hermans2017 --scale stored --stored kept --out a", "there is no folder kept"),
        ("vogels2021 --scale stored --out a", "has no results for these figures"),
    ],
)
def test_bad_input(tmp_path, words, message):
    assert message in refusal(tmp_path, "reproduce", words)
    assert not (tmp_path / "a").exists()
