import numpy as np
import pytest

from support.cli import parasol, rule_names
from support.reference import beale_gradient

# From a separate NumPy version of the thesis' rules: the centre under SGD, then under Adam.
EXPECTED = {
    "downpour": [(1.801636066, 0.054251075), (2.380548252, 0.054719716)],
    "agn": [(1.183484710, 0.448630827), (1.449813325, 0.633466317)],
    "adag": [(1.085199223, 0.768718541), (1.174125456, 0.835309506)],
    "dynsgd": [(1.264554488, 0.338868183), (1.576111766, 0.511629802)],
    "aeasgd": [(1.124622634, 0.605515941), (1.297047984, 0.743171321)],
    "easgd": [(1.129346090, 0.592821369), (1.308134890, 0.734311178)],
    "averaging": [(1.243482872, 0.391651576), (1.551968318, 0.557166618)],
}
OPTIMIZERS = ["--optimizer sgd --lr 1e-3", "--optimizer adam --lr 1e-2"]
ASYNCHRONOUS = ["downpour", "agn", "adag", "dynsgd", "aeasgd"]
BEALE = "--problem beale --start=1,1 --workers 4 --window 5"
ALPHA = {"easgd": "--rule.alpha 0.05", "aeasgd": "--rule.alpha 0.05"}


@pytest.mark.parametrize("rule", EXPECTED)
@pytest.mark.parametrize("optimizer", [0, 1])
def test_centre_has_the_expected_value(train, rule, optimizer):
    flags = BEALE, ALPHA.get(rule, ""), "--steps 50 --cluster.jitter 0", OPTIMIZERS[optimizer]
    run = train("--rule", rule, *flags)
    np.testing.assert_allclose(run["weights/final"], EXPECTED[rule][optimizer], rtol=0, atol=1e-8)
    assert set(run["commits/staleness"][4:]) == {3 if rule in ASYNCHRONOUS else 0}


@pytest.mark.parametrize("rule", ASYNCHRONOUS)
def test_real_run_follows_from_its_logged_commit_order(train, rule):
    """The order, and for AEASGD the version pulled, are all that is taken from the log."""
    run = train("--rule", rule, BEALE, "--steps 303 --optimizer sgd --lr 2e-4 --clock real")
    centres = [np.ones(2)]
    replicas = dict.fromkeys(range(4), centres[0])
    last_pull = dict.fromkeys(range(4), 0)
    updaters = []
    for row in run.table("commits").itertuples():
        x, centre, pulled = replicas[row.worker], centres[-1], centres[row.pulled]
        for _ in range(row.steps):
            x = x - 2e-4 * beale_gradient(x)
        staleness = sum(other != row.worker for other in updaters[last_pull[row.worker] :])
        share = {"aeasgd": 0.9 / 4, "agn": 1 / row.steps, "adag": 1 / row.steps}.get(rule, 1)
        delta = share * (x - pulled)
        scale = {"adag": 1 / ((centre - pulled) ** 2 / 1e-4 + 1), "dynsgd": 1 / (staleness + 1)}
        centres.append(centre + delta * scale.get(rule, 1))
        updaters.append(row.worker)

        assert (row.version, row.staleness) == (len(centres) - 2, staleness)
        assert row.norm == pytest.approx(np.linalg.norm(delta), abs=1e-12)
        assert row.distance == pytest.approx(np.linalg.norm(centre - pulled), abs=1e-12)
        if rule == "adag":
            assert row.scale == pytest.approx(scale["adag"].mean(), abs=1e-9)
        if rule == "aeasgd":
            replicas[row.worker], last_pull[row.worker] = x - delta, row.pulled
        else:
            assert row.pulled == last_pull[row.worker]
            replicas[row.worker], last_pull[row.worker] = centres[-1], len(centres) - 1

    assert sorted(run["commits/steps"]) == [3] * 4 + [5] * 240
    np.testing.assert_allclose(run["trajectory/center"], centres, rtol=0, atol=1e-11)
    np.testing.assert_allclose(run["weights/final"], centres[-1], rtol=0, atol=1e-11)


@pytest.mark.parametrize("rule", ["easgd", "averaging", "sync"])
def test_synchronous_rule_gives_the_same_bits_under_both_clocks(train, rule):
    flags = f"--rule {rule} --problem beale --noise 1 --steps 40"
    train(flags, "--clock real").assert_same_bits(train(flags), ["weights"])


@pytest.mark.needs_plain_build
def test_forty_real_workers_on_two_threads_take_equal_turns(train):
    run = train("--rule agn --workers 40 --threads 2 --clock real --max-commits 2000")
    commits = run.table("commits")
    assert 37 <= commits.staleness.median() <= 41
    assert (commits.groupby(commits.index // 500).worker.nunique() == 40).all()


def test_rules_command_explains_each_rule():
    assert set(rule_names()) >= {*EXPECTED, "sync"}
    listing = parasol("rules").stdout
    assert "dist-keras calls this rule ADAG" in listing
    assert "Experimental" in listing
    page = parasol("rules ADAG").stdout
    for part in ("c += d / ((c - b)^2 / gamma + 1)", "Hermans (2017)", "--rule.gamma", "0.0001"):
        assert part in page
