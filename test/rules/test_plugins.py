"""Plug-ins, as a user makes them. The tutorial's commands are run as they are printed."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from parasol import load
from support.cli import PARASOL, ROOT, Run, parasol, refusal, rule_names
from support.manual import blocks, shell
from support.nodes import Team, assert_replays, ending
from support.reference import beale_gradient


@pytest.fixture
def tutorial(made_once):
    """Its folder, after every sh block. A block with a file's name after its language is saved."""
    script = []
    for language, name, text in blocks(ROOT / "docs/cpp-tutorial.md"):
        if name:
            script.append(f"cat > {name} <<'END'\n{text}END")
        elif language == "sh":
            script.append(text)
    return made_once("the tutorial", lambda folder: shell("\n".join(script), folder))


@pytest.fixture
def damped(tutorial):
    return tutorial / "damped/build/damped.so"


@pytest.fixture
def samples(plugins):
    """The library of samples.cpp."""
    return plugins / "samples.so"


def test_the_tutorial_ends_in_a_comparison(tutorial):
    runs = load(tutorial / "damped/compare")
    assert {run.settings["rule"] for run in runs} == {"damped", "downpour", "ringmaster", "sync"}
    assert {run.status for run in runs} == {"finished"}
    assert (tutorial / "damped/compare.png").read_bytes().startswith(b"\x89PNG")


def test_the_tutorial_prints_the_rule_that_new_rule_writes(tutorial):
    source = (tutorial / "damped/damped.cpp").read_text()
    assert source in (ROOT / "docs/cpp-tutorial.md").read_text()
    assert source.count("\n") < 40


def test_the_second_rule_of_the_tutorial_takes_two_gradients_and_commits_two_tensors(
    train, tutorial
):
    flags = "--rule curved --problem beale --optimizer sgd --lr 1e-3 --steps 10 --plugin"
    run = train(flags, tutorial / "curved/build/curved.so")
    path = [np.ones(2)]
    for pulled in run["commits/pulled"]:
        slope = beale_gradient(path[pulled])
        change = beale_gradient(path[pulled] - 1e-3 * slope) - slope
        path.append(path[-1] - 1e-3 * (slope + change / 2))
    np.testing.assert_allclose(run["trajectory/center"], path, rtol=0, atol=1e-12)
    assert set(run["commits/bytes"]) == {2 * 2 * 8}


@pytest.mark.parametrize("rule", ["damped", "curved"])
def test_nodes_use_their_own_copy_of_a_plugin_or_are_sent_one(
    start, tmp_path, monkeypatch, tutorial, rule
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    library, certs = tutorial / rule / f"build/{rule}.so", tmp_path / "certs"
    parasol("certs", certs)
    team = Team(start, tmp_path / "run.h5")
    team.lead(f"--rule {rule} --problem beale --steps 50 --plugin", library, "--certs", certs)
    team.join("--certs", certs)
    team.join("--certs", certs, "--plugin", Path(shutil.copy(library, tmp_path)))
    assert [ending(process)[0] for process in (team.head, *team.nodes)] == [0, 0, 0]
    assert len(list(tmp_path.glob("cache/**/*.so"))) == 1
    assert list(Run(team.path)["workers/steps"]) == [50] * 4
    assert_replays(team.path)


def test_a_new_peer_passes_its_own_tests(tmp_path):
    parasol("new-rule ring-2 --peer", cwd=tmp_path)
    script = "cmake -B build && cmake --build build && ctest --test-dir build --output-on-failure"
    assert "0 tests failed out of 2" in shell(script, tmp_path / "ring-2")


def test_a_plugin_brings_flags_and_keys_wherever_it_is_named(train, tmp_path, damped):
    dynsgd = train("--problem beale --steps 9 --rule dynsgd")["weights/final"]
    config = tmp_path / "run.toml"
    config.write_text(f'problem = "beale"\nplugin = ["{damped}"]\n[rule]\nname = "damped"')
    run = train(config, "--steps 9 --rule.power 1")
    np.testing.assert_allclose(run["weights/final"], dynsgd, rtol=0, atol=1e-14)
    assert run.config["plugin"] == str(damped)
    assert "--rule.power" in parasol("rules damped --plugin", damped).stdout
    parasol("replay", run.path, "--out", tmp_path / "again.h5")


def test_a_sweep_goes_by_the_contents_of_a_plugin_and_keeps_its_baselines(tmp_path, damped):
    def sweep(plugin):
        flags = "sweep --problem beale --steps 5 --rule damped,agn --out sweep --plugin"
        parasol(flags, plugin, cwd=tmp_path)
        return sorted(path.name.split("_")[0] for path in tmp_path.glob("sweep/runs/*.h5"))

    assert sweep(damped) == ["agn", "damped"]
    moved = Path(shutil.copy(damped, tmp_path))
    assert sweep(moved) == ["agn", "damped"]
    moved.write_bytes(moved.read_bytes().replace(b"unpublished", b"Unpublished"))
    assert sweep(moved) == ["agn", "damped", "damped"]


def test_rules_may_give_one_name_different_kinds(train, tmp_path, damped, samples):
    config = tmp_path / "sweep.toml"
    config.write_text(
        f'plugin = ["{damped}", "{samples}"]\nproblem = "beale"\nsteps = 3\n[grid]\nrule = ['
        '{name = "damped", power = 0.25}, {name = "wrong-sign", power = true, bound = 0.5},'
        '{name = "ssp", bound = 2}]'
    )
    parasol("sweep", config, "--out", tmp_path / "sweep")
    found = [
        (run.settings.get("rule.power"), run.settings.get("rule.bound"))
        for run in load(tmp_path / "sweep")
    ]
    assert found == [(0.25, None), (True, 0.5), (None, 2)]
    for flags in ("--rule fedbuff --rule.power 2", "--rule wrong-sign --rule.power"):
        train("--problem beale --steps 1", flags, "--plugin", samples)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda code: re.sub(rb"in\] Parasol \d", b"in] Parasol 9", code), "built for Parasol 9."),
        (lambda code: re.sub(rb"\(interface .", b"(interface z", code), "(interface z"),
        (lambda code: code[:-100], "cut short"),
        (lambda code: b"", "not a Parasol plug-in"),
        (lambda code: Path(sys.executable).read_bytes(), "not a Parasol plug-in"),
        (lambda code: code.replace(b"8add_rule", b"8add_rool"), "undefined symbol"),
    ],
)
def test_a_plugin_that_does_not_fit_is_refused_with_the_reason(tmp_path, damped, change, message):
    (tmp_path / "other.so").write_bytes(change(damped.read_bytes()))
    assert message in refusal(tmp_path, "run --plugin other.so --problem beale --out run.h5")


def test_two_plugins_cannot_share_a_rule(tmp_path, damped):
    (tmp_path / "other.so").write_bytes(damped.read_bytes() + b"\0")
    assert "damped, which is taken" in refusal(tmp_path, "rules --plugin other.so --plugin", damped)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("new-rule ../up", "lower-case letters"),
        ('new-rule a"b', "lower-case letters"),
        ("new-rule asgd", "already a rule"),
        ("new-rule mine", "mine exists"),
        ("new-rule", "one name"),
        ("rules --plugin nowhere.so", "build the plug-in"),
        ("check-rule agm", "did you mean"),
        ("check-rule agn --epochs 3", "does not take epochs"),
        ("check-rule agn --rule.gamma 3", "does not take rule.gamma"),
    ],
)
def test_bad_input_is_refused(tmp_path, words, message):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/work.cpp").write_text("precious")
    assert message in refusal(tmp_path, words)


@pytest.mark.parametrize("rule", rule_names())
def test_every_built_in_rule_passes_check_rule(rule):
    done = subprocess.run([PARASOL, "check-rule", rule], capture_output=True, text=True)
    assert [line.split()[0] for line in done.stdout.splitlines()] == ["ok"] * 7, done.stdout


@pytest.mark.parametrize(
    ("rule", "clause", "advice"),
    [
        ("wrong-sign", "converges", "check the update's sign"),
        ("scales-in-place", "leaves tensors alone", "mul() rather than mul_()"),
        ("own-dice", "repeats", "the host's random()"),
        ("own-memory", "resumes", "store()"),
        ("uses-a-norm", "shards", "needs_whole_vector"),
        ("only-double", "finishes", "float32"),
        ("never-reads", "finishes", "deadlock"),
        ("crashes", "finishes", "it crashed"),
        ("hangs --patience 1", "finishes", "endless loop"),
    ],
)
def test_check_rule_names_the_fault_and_the_fix(samples, rule, clause, advice):
    lines = parasol("check-rule", rule, "--plugin", samples, code=1).stdout.splitlines()
    first = next(line for line in lines if not line.startswith("ok"))
    assert first.startswith(f"FAILED  {clause}: ")
    assert advice in first


def test_a_plugin_adds_a_problem(train, samples):
    run = train("--problem bowl --optimizer sgd --lr 0.25 --workers 1 --steps 3 --plugin", samples)
    assert list(run["weights/final"]) == [1 / 8] * 3


def test_a_plugin_adds_a_model_that_reads_its_own_data(train, tmp_path, samples):
    data = tmp_path / "numbers.txt"
    data.write_text("1 2 3 4 5 6 7 12")
    flags = "--model mean --rule sync --batch-size 2 --optimizer sgd --lr 1 --plugin", samples
    run = train(*flags, "--data", data)
    assert list(run["weights/final"]) == [5]
    data.write_text("1 2 3 4 5 6 7 20")
    assert "the data differ" in refusal(tmp_path, "replay", run.path, "--out again.h5")
    bad = "--data.validation 0.1 --out run.h5"
    assert "on a plug-in's model" in refusal(tmp_path, "run", *flags, bad)
