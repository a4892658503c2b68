"""From a sweep file or flags to its runs."""

import re
import subprocess

import pytest

from support.cli import PARASOL, ROOT, parasol, refusal
from support.sweeps import TINY, listed, runs, stamps, sweep

BASE = 'problem = "quadratic"\nsteps = 5\n'
RICH = (
    BASE
    + """
[grid]
rule = ["sync", "adag", {name = "aeasgd", alpha = 0.2}]
lr = {from = 1e-4, to = 1e-2, count = 3, log = true}

[[paired]]
workers = [2, 4]
window = [3, 5]

[[exclude]]
rule = ["sync", "adag"]
lr = 1e-2

[for.adag]
lr = 0.5
grid.rule.gamma = [1, 2]
"""
)


def test_axes_pairs_exclusions_and_own_settings(tmp_path):
    sweep(tmp_path, text=RICH)
    pairs = [(2, 3), (4, 5)]
    expected = (
        [("sync", lr, n, 1, None, None) for lr in (1e-4, 1e-3) for n in (2, 4)]
        + [("adag", 0.5, n, w, gamma, None) for n, w in pairs for gamma in (1, 2)]
        + [("aeasgd", lr, n, w, None, 0.2) for lr in (1e-4, 1e-3, 1e-2) for n, w in pairs]
    )
    names = ("rule.name", "lr", "workers", "window", "rule.gamma", "rule.alpha")
    assert listed(tmp_path, *names) == expected
    assert len(runs(tmp_path)) == len(expected)
    assert len(list(tmp_path.glob("out/runs/aeasgd_lr=0.01_workers=4_window=5_*.h5"))) == 1


def test_a_flag_picks_from_an_axis_and_keeps_what_goes_with_it(tmp_path):
    sweep(tmp_path, "--rule aeasgd --workers 4 --lr 0.3", text=RICH)
    assert listed(tmp_path, "rule.alpha", "window", "lr") == [(0.2, 5, 0.3)]


@pytest.mark.parametrize("rule", ["", "rule = 'adag'"])
def test_settings_of_a_rule_that_a_flag_leaves_out_are_no_mistake(tmp_path, rule):
    text = f"{rule}\n[for.adag]\nlr = 0.5\n[for.agn]\nlr = 0.25"
    assert "unused" not in sweep(tmp_path, TINY, "--rule agn", text=text).stderr
    assert listed(tmp_path, "rule.name", "lr") == [("agn", 0.25)]
    assert "[for.agn] is unused" in sweep(tmp_path, TINY, text=text).stderr


@pytest.mark.parametrize("rule", ["rule = 'adag'", "grid.rule = ['adag', 'agn']"])
def test_a_flag_may_leave_out_the_only_rule_that_draws(tmp_path, rule):
    text = f"{rule}\n[random]\ndraws = 3\n[for.adag.random]\nlr = {{from = 1e-4, to = 1e-3}}"
    sweep(tmp_path, TINY, "--rule agn", text=text)
    assert listed(tmp_path, "rule.name", "seed") == [("agn", 0)]


def test_flags_alone(tmp_path):
    sweep(tmp_path, TINY, "--rule agn,adag --rule.gamma 1,2 --seed 3..4 --start=1,2 --start=-1,0")
    expected = [
        (*rule, seed, start)
        for rule in (("agn", None), ("adag", 1), ("adag", 2))
        for seed in (3, 4)
        for start in ([1, 2], [-1, 0])
    ]
    assert listed(tmp_path, "rule.name", "rule.gamma", "seed", "start") == expected


def test_a_file_name_keeps_the_sign_of_an_exponent(tmp_path):
    sweep(tmp_path, "--problem beale --steps 1 --lr 1e-20,1e20")
    names = {run.config["lr"]: run.path.name.split("_")[1] for run in runs(tmp_path)}
    assert names == {1e-20: "lr=1e-20", 1e20: "lr=1e20"}


def test_a_swept_run_is_the_run_on_its_own(tmp_path, train, images):
    settings = ("--rule adag --window 3 --cluster stragglers --data", images(200).folder)
    sweep(tmp_path, *settings, "--seed 1..3")
    alone = train(*settings, "--seed 2 --threads 2")
    runs(tmp_path)[1].assert_same_bits(alone)
    assert runs(tmp_path)[1].attrs["identity"] == alone.attrs["identity"]


def test_random_search_is_shared_between_rules_and_grows_without_change(tmp_path):
    text = BASE + '[grid]\nrule = ["agn", "dynsgd"]\n[random]\nwindow = [1, 2]\n'
    text += "lr = {from = 1e-6, to = 1e-2, log = true}\n"
    sweep(tmp_path, text=text + "draws = 5")
    before = stamps(tmp_path)
    sweep(tmp_path, text=text + "draws = 30")
    assert before.items() <= stamps(tmp_path).items()
    drawn = listed(tmp_path, "lr", "window")
    assert drawn[:30] == drawn[30:]
    assert all(1e-6 <= lr <= 1e-2 for lr, _ in drawn)
    # Half of a log range lies below its geometric middle, but a hundredth of a linear one.
    assert 8 <= sum(lr < 1e-4 for lr, _ in drawn[:30]) <= 22
    assert {window for _, window in drawn} == {1, 2}


@pytest.mark.parametrize(
    "content",
    [
        RICH.replace("\n", "\r\n").encode(),
        RICH.encode("utf-8-sig"),
        re.sub("sync|adag|aeasgd", lambda name: name[0].upper(), RICH).encode(),
    ],
    ids=["crlf", "bom", "upper case"],
)
def test_other_ways_to_save_the_file_are_the_same_sweep(tmp_path, content):
    sweep(tmp_path, text=RICH)
    before = stamps(tmp_path), (tmp_path / "out/sweep.json").read_bytes()
    (tmp_path / "other.toml").write_bytes(content)
    sweep(tmp_path, tmp_path / "other.toml")
    assert (stamps(tmp_path), (tmp_path / "out/sweep.json").read_bytes()) == before


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[grid]\nwrokers = [1, 2]", "line 4: unknown key 'wrokers': did you mean 'workers'"),
        ("[gird]\nworkers = [1, 2]", "did you mean 'grid'"),
        ('[grid]\nrule = ["agn", "adga"]', "did you mean 'adag'"),
        ('[grid]\nrule = [{name = "agn", gamma = 1}]', "agn does not take rule.gamma"),
        ('[grid]\nrule = [{name = "adag", gama = 1}]', "did you mean 'rule.gamma'"),
        ("[grid]\nrule.gamma = [1, 2]", "no effect on any run"),
        ("[grid]\nworkers = [2, 0]", "in the run 'downpour, workers=0': workers cannot be"),
        ("[grid]\nworkers = []", "has no values"),
        ("[grid]\nsteps = [1, 2]", "steps is given twice"),
        ("seed = [1, 2]", "an axis is a list under [grid]"),
        ("[grid]\nlr = {from = 0, to = 1, count = 3, log = true}", "ends above 0"),
        ("[grid]\nlr = {from = 1, to = 2}", "incomplete"),
        ("[grid]\nthreads = [1, 2]", "threads is for the whole sweep"),
        ("[[paired]]\nworkers = [1, 2]\nwindow = [1]", "window has 1 values"),
        ("[for.adga]\nlr = 1", "did you mean 'adag'"),
        ('[[exclude]]\nrule = "downpour"', "every run is excluded"),
        ("[random]\nlr = [1, 2]", "add draws"),
        (
            "[grid]\nlr = {from = 1, to = 2, count = 1000}\n"
            "seed = {from = 1, to = 999, count = 999}",
            "over 100000 runs",
        ),
    ],
)
def test_a_bad_sweep_file_stops_everything(tmp_path, text, message):
    (tmp_path / "sweep.toml").write_text(BASE + text)
    assert message in refusal(tmp_path, "sweep sweep.toml --out out")
    assert not (tmp_path / "out").exists()


def test_a_dry_run_writes_nothing_and_knows_the_size(tmp_path):
    flags = "--problem quadratic --max-time 40 --rule agn,sync --window 2 --cluster stragglers"
    lines = parasol("sweep", flags, "--dry-run --out", tmp_path / "out").stdout.splitlines()
    assert not (tmp_path / "out").exists()
    assert lines[1].endswith("agn, window=2")
    assert lines[2].endswith("sync")
    estimate = float(re.search(r"2 runs, 2 to do: about .* ([\d.]+) MB of disk", lines[3])[1])
    sweep(tmp_path, flags)
    size = sum(path.stat().st_size for path in stamps(tmp_path))
    assert 1e6 * estimate == pytest.approx(size, rel=0.3)
    assert "2 runs, 0 to do" in sweep(tmp_path, flags, "--dry-run").stdout


def test_a_job_array_does_the_sweep_from_any_folder(tmp_path):
    home = tmp_path / "it's $HOME; a b"
    home.mkdir()
    (home / "sweep.toml").write_text(BASE + "[grid]\nseed = [1, 2, 3]")
    parasol("sweep sweep.toml --lr 0.1,0.2 --slurm --tasks 4 --out out", cwd=home)
    script = home / "out/sweep.sbatch"
    assert "#SBATCH --array=1-4\n" in script.read_text()
    assert "6 pending" in parasol("status", home / "out").stdout
    (home / "sweep.toml").unlink()
    tasks = [subprocess.Popen(["sh", script], cwd=tmp_path) for _ in range(2)]
    assert [task.wait(120) for task in tasks] == [0, 0]
    assert [run.status for run in runs(home)] == ["finished"] * 6


def test_an_experiment_binary(tmp_path):
    program = PARASOL.removesuffix("parasol") + "staleness_against_workers"
    words = [program, "--cluster", "identical", "--out", tmp_path / "out"]
    output = subprocess.run(words, capture_output=True, text=True, check=True).stdout
    rows = [line.split() for line in output.splitlines()[-6:]]
    assert [int(workers) for workers, _ in rows] == [2, 4, 8, 16, 32, 64]
    for workers, staleness in rows:
        assert float(staleness) == pytest.approx(int(workers) - 1, rel=0.01)


def test_the_readme_shows_the_demos_sweep():
    text = (ROOT / "experiments/demo/compare.toml").read_text()
    assert len(text.splitlines()) < 25
    assert text in (ROOT / "README.md").read_text()
    assert (
        "48 runs, 48 to do"
        in parasol("sweep", ROOT / "experiments/demo/compare.toml", "--dry-run").stdout
    )
