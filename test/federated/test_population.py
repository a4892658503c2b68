"""Cohorts, rounds, failing clients and their state."""

import numpy as np
import pytest
from scipy import stats

from parasol import load, plot, summary, time_to_target
from support import federation
from support.cli import ROOT, Run, describe_rules, parasol, refusal, rule_names
from support.federation import SIZES, cohorts

PROBLEM = "--problem quadratic --heterogeneity 1 --optimizer sgd --lr 0.01"
EXACT = PROBLEM, "--cluster identical --cluster.step-time 1"
TROUBLED = (
    "--client.speed-spread 1 --client.dropout 0.2 --client.deadline 0.05 --client.availability 0.3"
    " --client.bandwidth 1e4 --client.bandwidth-spread 1 --cluster.crash 1@0.1..0.3"
)


def test_every_rule_meets_the_same_cohorts(train):
    flags = PROBLEM, "--clients 1000 --max-rounds 6 --client.speed-spread 0.3"
    drawn = cohorts(train(*flags, "--workers 5 --rule fedavg"))
    assert cohorts(train(*flags, "--workers 5 --rule sync")) == drawn
    assert cohorts(train(*flags, "--workers 2 --rule scaffold")) == [each[:2] for each in drawn]
    asynchronous = cohorts(train(*flags, "--workers 5 --rule fedbuff"))
    assert list(map(set, asynchronous[:4])) == list(map(set, drawn[:4]))
    assert cohorts(train(*flags, "--workers 5 --rule fedavg --seed 1")) != drawn


def test_cohorts_are_uniform_and_without_repeats(train):
    drawn = cohorts(train(PROBLEM, "--rule fedavg --clients 20 --workers 5 --max-rounds 2000"))
    assert {len(set(cohort)) for cohort in drawn} == {5}
    assert stats.chisquare(np.bincount(np.ravel(drawn))).pvalue > 0.01


def test_clients_that_are_seldom_available_are_seldom_drawn(train):
    flags = "--rule fedavg --clients 100 --workers 5 --max-rounds 4000 --client.availability 0.1"
    counts = np.bincount(train(PROBLEM, flags)["commits/client"])
    # The quartiles of a log-uniform chance over one decade lie half a decade apart.
    assert np.log10(np.divide(*np.percentile(counts, [75, 25]))) == pytest.approx(0.5, abs=0.12)


def test_no_client_is_at_work_twice_at_once(train):
    run = train(
        PROBLEM,
        "--rule fedasync --clients 6 --workers 5 --max-rounds 40",
        "--client.speed-spread 1",
    )
    windows = run.table("windows").assign(client=run["commits/client"], end=run["commits/time"])
    for _, own in windows.groupby("client"):
        assert (own.start.to_numpy()[1:] >= own.end.to_numpy()[:-1]).all()


def test_local_epochs_pass_over_each_clients_own_examples(train, tmp_path):
    flags = federation.flags(tmp_path)
    run = train(*flags, "--model mlp: --batch-size 4 --local-epochs 2 --max-rounds 5 --workers 2")
    sizes = np.take(SIZES, run["commits/client"])
    assert list(run["commits/samples"]) == list(2 * sizes)
    assert list(run["commits/steps"]) == list(2 * np.ceil(sizes / 4))


def test_a_clients_speed_and_link_are_its_own(train):
    flags = "--client.speed-spread 0.5 --client.bandwidth 160 --client.bandwidth-spread 0.25"
    run = train(*EXACT, "--rule fedavg --clients 300 --workers 50 --max-rounds 40", flags)
    windows = run.table("windows").assign(client=run["commits/client"], end=run["commits/time"])
    windows["upload"] = windows.end - windows.start - windows.computing
    by_client = windows.groupby("client")[["computing", "upload"]]
    assert (by_client.max() - by_client.min()).max().max() < 1e-6
    logs = np.log(by_client.mean())
    # A commit has 16 bytes.
    np.testing.assert_allclose(logs.mean(), np.log([1, 0.1]), atol=0.08)
    np.testing.assert_allclose(logs.std(), [0.5, 0.25], rtol=0.12)


def test_a_round_ends_at_the_deadline_without_the_slow_clients(train):
    flags = *EXACT, "--rule fedavg --clients 40 --workers 3 --max-rounds 60 --client.speed-spread 1"
    patient, run = train(*flags), train(*flags, "--client.deadline 0.9 --eval-every 1")
    windows = patient.table("commits").assign(seconds=patient["windows/computing"])
    in_time = windows.query("seconds < 0.9")[["round", "client"]]
    assert run.table("commits")[["round", "client"]].values.tolist() == in_time.values.tolist()
    assert run.attrs["missed_deadlines"] == 180 - len(in_time)
    assert in_time["round"].nunique() < 60
    assert run["evals/rounds"][-1] == 60
    slowest = windows.groupby("round").seconds.max()
    assert run["evals/time"][-1] == pytest.approx(slowest.clip(upper=0.9).sum())
    assert "missed their deadline" in run.attrs["warnings"]


def test_the_share_of_dropouts(train):
    run = train(PROBLEM, "--rule fedbuff --clients 99 --max-rounds 1000 --client.dropout 0.3")
    assert run.attrs["dropouts"] == (run["commits/applied"] == 0).sum()
    assert run.attrs["dropouts"] / 4000 == pytest.approx(0.3, abs=0.025)


@pytest.mark.parametrize("rule", ["fedavg", "fedbuff"])
def test_a_deadline_that_nobody_meets_fails_the_run(train, rule):
    run = train(*EXACT, "--clients 9 --client.deadline 0.5 --rule", rule, code=1)
    assert "in a row missed client.deadline" in run.stderr


@pytest.mark.parametrize(
    "method",
    [
        "scaffold --client.memory 100",
        "fedbuff --rule.buffer 2 --compression top-k --compression.fraction 0.3",
    ],
)
def test_a_troubled_run_replays_and_resumes(train, tmp_path, method):
    flags = federation.flags(tmp_path)
    flags += "--model mlp:4 --batch-size 4 --workers 3 --eval-every 50", TROUBLED, "--rule", method
    whole = train(*flags, "--max-rounds 30")
    assert min(whole.attrs["missed_deadlines"], whole.attrs["dropouts"]) > 0
    parasol("replay", whole.path, "--out", tmp_path / "replayed.h5")
    whole.assert_same_bits(Run(tmp_path / "replayed.h5"), ["weights", "evals"])
    half = train(*flags, "--max-rounds 13 --keep-checkpoint")
    parasol("resume", half.path, "--max-rounds 30")
    whole.assert_same_bits(Run(half.path), ["weights", "commits", "steps"])
    assert not [path for path in tmp_path.iterdir() if len(path.suffix) == 7]


def test_error_feedback_stays_with_its_client(train):
    flags = "--rule fedavg --clients 5 --workers 2 --compression top-k --compression.fraction 0.5"
    run = train(PROBLEM, flags, "--max-rounds 30")
    ends = run.table("trajectory/workers")[["x", "y"]].to_numpy()
    centres, errors = run["trajectory/center"], np.zeros((5, 2))
    for number, clients in enumerate(run["commits/client"].reshape(-1, 2)):
        errors[clients] += ends[2 * number : 2 * number + 2] - centres[number]
        own = errors[clients]
        sent = own * (abs(own) == abs(own).max(1, keepdims=True))
        errors[clients] -= sent
        np.testing.assert_allclose(centres[number + 1], centres[number] + sent.mean(0), atol=1e-12)


@pytest.mark.parametrize("rule", ["scaffold", "fedasync"])
def test_a_real_run_on_two_nodes_replays(train, tmp_path, rule):
    flags = "--clock real --local-nodes 2 --clients 30 --client.dropout 0.2 --client.deadline 0.05"
    slow = "--cluster.pause 3@0..0.3 --max-time 0.6 --rule"
    run = train(PROBLEM, flags, slow, rule)
    assert run.attrs["missed_deadlines"] > 0
    parasol("replay", run.path, "--out", tmp_path / "replayed.h5")
    run.assert_same_bits(Run(tmp_path / "replayed.h5"), ["weights"])


def test_each_rule_takes_clients_or_says_that_it_cannot(tmp_path):
    flags = (
        "sweep --problem quadratic --optimizer sgd --lr 0.01 --clients 9 --max-rounds 40 --quiet"
    )
    taking = "adag agn averaging dcasgd delay-adaptive diloco downpour dynsgd slowmo softsync sync"
    taking = taking.split() + [rule for rule in rule_names() if "fed" in rule] + ["scaffold"]
    parasol(flags, TROUBLED, "--window 1 --rule", ",".join(taking), "--out", tmp_path / "s")
    runs = load(tmp_path / "s")
    assert len(runs) == len(taking)
    for run in runs:
        assert run.column("rounds")[-1] == 40
        assert run.column("gap")[-1] < run.column("gap")[0]
    assert "population" in describe_rules("fedavg")
    for rule in ("easgd", "gossip", "ef21"):
        assert "remove clients" in refusal(
            tmp_path, "run --problem beale --clients 9 --out x.h5 --rule", rule
        )


@pytest.mark.parametrize("rule", ["sync", "downpour", "allreduce", "dsgd --window 3"])
def test_rounds_without_a_population(train, rule):
    run = train(
        PROBLEM, "--max-rounds 7 --eval-every", "12" if "window" in rule else "4", "--rule", rule
    )
    assert run.attrs["reason"] == "reached max-rounds"
    assert len(run["commits/worker"]) == 7 * 4
    assert list(run["evals/rounds"]) == list(range(8))


@pytest.mark.parametrize("rule", ["sync", "fedavg --local-epochs 0.1", "fedavg --window 1"])
def test_a_schedule_ends_with_the_rounds(train, images, rule):
    # Each client has one batch and two examples more.
    data = "--data", images(120).folder, "--model mlp: --clients 10 --batch-size 10 --lr 0.1"
    steps = train(*data, "--max-rounds 8 --schedule linear --rule", rule).table("steps")
    np.testing.assert_allclose(steps.lr, 0.1 * (1 - steps.step / 8))


def test_a_deadline_that_all_meet_costs_no_input_for_each(train):
    run = train(
        EXACT[0], EXACT[1], "--rule fedbuff --clients 9 --client.deadline 10.5 --max-rounds 40"
    )
    assert run.attrs["missed_deadlines"] == 0
    assert np.count_nonzero(run["order/kind"] == 10) == 3


def test_the_demo_tabulates_the_worst_tenth_of_clients(images, tmp_path):
    small = "--clients 20 --workers 4 --max-rounds 3 --model mlp: --lr 0.02,0.06 --seed 1,2 --quiet"
    data = "--data", images(300).folder, "--table --out", tmp_path / "s"
    done = parasol("sweep", ROOT / "experiments/demo/federated.toml", small, *data)
    assert "worst tenth of clients" in done.stdout
    runs = load(tmp_path / "s").where(rule="scaffold")
    worst = [run.column("test_client_worst_tenth_accuracy")[-1] for run in runs]
    assert summary(runs).worst_tenth.item() == pytest.approx(np.mean(worst))


def test_rounds_are_an_axis(train):
    run = train(PROBLEM, "--rule fedavg --clients 9 --window 3 --max-rounds 20 --eval-every 1")
    stored = load(run.path)[0]
    assert time_to_target(stored, run["evals/gap"][5], x="rounds") == 5
    assert list(plot(stored, x="rounds").axes[0].lines[0].get_xdata()) == list(range(21))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--clients 3", "give --workers 3"),
        ("--clients 9 --client.availability 0.01", "raise client.availability"),
        ("--client.dropout 0.1", "without clients"),
        ("--clients 9 --client.speed-spread 1 --clock real", "under the real clock"),
        ("--clients 9 --optimizer.reset false", "keeps no moments"),
        ("--clients 9 --retire", "remove retire"),
        ("--clients 9 --servers 2", "remove servers"),
        ("--local-epochs 2", "analytic problem"),
        ("--local-epochs 2 --window 2", "given twice"),
    ],
)
def test_refusals(tmp_path, flags, cause):
    assert cause in refusal(tmp_path, "run --problem beale --out r.h5", flags)
