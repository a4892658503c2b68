"""Rules in Python against the built-in ones that they restate."""

import numpy as np
import pytest

from support.cli import ROOT, Run, parasol
from support.nodes import Team, assert_replays, ending

pytestmark = pytest.mark.loads_engine

EXAMPLES = ROOT / "python/examples"
STREAMING = f"{EXAMPLES}/streaming_diloco.py:Streaming"
TWINS = {"downpour": "Downpour", "adag": "Adag", "diloco": "DiLoCo", "gossip": "Gossip"}
UNEQUAL = "--batch-size 8 --cluster.speeds 1,0.7,0.4 --workers 3 --data.shares 3,2,1"


def by_rule(folder):
    runs = [Run(path) for path in (folder / "runs").glob("*.h5")]
    return {run.config["rule"]["name"]: run for run in runs}


def test_twins_give_the_same_weights(images, tmp_path):
    names = [*TWINS, *(f"{EXAMPLES}/classic_rules.py:{twin}" for twin in TWINS.values())]
    flags = f"{UNEQUAL} --model mlp:12 --optimizer sgd --lr 0.05 --window 3 --epochs 3 --retire"
    parasol("sweep --rule", ",".join(names), flags, "--data", images(144).folder, "--out twins")
    runs = by_rule(tmp_path / "twins")
    for rule in TWINS:
        ours, theirs = runs[rule], runs[f"python-{rule}"]
        assert abs(ours["weights/final"] - ours["weights/initial"]).max() > 0.01
        np.testing.assert_allclose(theirs["weights/final"], ours["weights/final"], atol=1e-6)
        for column in ("worker", "staleness", "time", "total_bytes"):
            np.testing.assert_array_equal(theirs[f"commits/{column}"], ours[f"commits/{column}"])


def test_streaming_is_short_in_both_languages():
    assert (EXAMPLES / "streaming_diloco.py").read_text().count("\n") < 50
    assert (ROOT / "optimizers/rules/streaming_diloco.cpp").read_text().count("\n") < 100


def test_streaming_agrees_with_its_twin_and_resumes(train, images):
    flags = f"{UNEQUAL} --model mlp:12,9 --window 10 --cluster.latency 0.02 --data"
    work = (flags, images(144).folder, "--rule.fragments 3 --rule.delay 2 --rule")
    whole = train(*work, "streaming-diloco --max-commits 60")
    twin = train(*work, STREAMING, "--max-commits 31 --keep-checkpoint")
    parasol("resume", twin.path, "--max-commits 60 --quiet")
    twin = Run(twin.path)
    np.testing.assert_allclose(twin["weights/final"], whole["weights/final"], atol=1e-6)
    for column in ("time", "steps", "total_bytes"):
        np.testing.assert_array_equal(twin[f"commits/{column}"], whole[f"commits/{column}"])


@pytest.mark.parametrize("rule", ["streaming-diloco", STREAMING], ids=["c++", "python"])
def test_streaming_runs_on_three_processes_and_resumes_and_replays(start, tmp_path, train, rule):
    work = "--problem tridiagonal:40 --heterogeneity 1 --noise 0.1 --window 8 --rule.delay 2"
    team = Team(start, tmp_path / "run.h5")
    team.lead(work, "--max-commits 40 --keep-checkpoint --rule", rule)
    for _ in range(2):
        team.join("--rule", rule)
    endings = [ending(process) for process in (team.head, *team.nodes)]
    assert [code for code, _ in endings] == [0, 0, 0], endings
    parasol("resume", team.path, "--max-commits 80 --local-nodes 2 --quiet")
    assert_replays(team.path)
    # A round's result does not depend on when its commits come.
    simulated = train(work, "--max-commits 80 --rule streaming-diloco")
    np.testing.assert_allclose(Run(team.path)["weights/final"], simulated["weights/final"], 1e-12)


def test_a_node_never_runs_python_that_the_head_names(start, tmp_path):
    team = Team(start, tmp_path / "run.h5")
    team.lead("--problem tridiagonal:40 --window 8 --rule", STREAMING, nodes=1)
    code, errors = ending(team.join())
    assert code == 2
    assert "give this node --rule FILE.py:NAME" in errors
