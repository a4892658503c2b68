"""The federated rules against their formulas in NumPy, their identities, and pfl's numbers."""

import json
from pathlib import Path

import numpy as np
import pytest

from support import federation
from support.cli import refusal
from support.federation import SIZES, cohorts, gradient, rows_of

LR, EPOCHS = 0.3, 3
USUAL = f"--workers 3 --lr {LR} --local-epochs {EPOCHS} --max-rounds 8"
SKEWED = "--problem quadratic --heterogeneity 1 --lr 0.05 --window 5"


@pytest.fixture
def federate(train, tmp_path):
    """A linear model, and batches that hold a whole client."""
    flags = federation.flags(tmp_path)
    return lambda *more: train(*flags, "--model mlp: --batch-size 16", *more)


def moved(centre, client, correction=0, mu=0):
    x = centre.copy()
    for _ in range(EPOCHS):
        x -= LR * (gradient(x, rows_of(client)) + correction + mu * (x - centre))
    return x - centre


def weighted(centre, cohort, **options):
    deltas = [moved(centre, client, **options) for client in cohort]
    return np.average(deltas, axis=0, weights=np.take(SIZES, cohort))


def assert_ends_at(run, centre):
    np.testing.assert_allclose(run["weights/final"], centre, rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    ("flags", "mu", "momentum"),
    [
        ("fedavg", 0, 0),
        ("fedavg --client.dropout 0.5", 0, 0),
        ("fedavg --server-optimizer momentum", 0, 0.9),
        ("fedprox --rule.mu 0.7", 0.7, 0),
    ],
)
def test_a_client_counts_by_its_examples(federate, flags, mu, momentum):
    run = federate(USUAL, "--rule", flags)
    centre, velocity = run["weights/initial"].astype(float), 0
    for cohort in cohorts(run):
        velocity = momentum * velocity + weighted(centre, cohort, mu=mu)
        centre += velocity
    assert_ends_at(run, centre)


@pytest.mark.parametrize("flags", ["adam", "yogi", "adam --rule.bias-correction"])
def test_the_adaptive_servers(federate, flags):
    run = federate(USUAL, "--rule fedavg --rule.beta2 0.5 --server-optimizer", flags)
    assert run.config["rule"]["name"] == "fed" + flags[:4]
    centre, m, v = run["weights/initial"].astype(float), 0, 0
    for t, cohort in enumerate(cohorts(run), 1):
        d = weighted(centre, cohort)
        m = 0.9 * m + 0.1 * d
        v = v - 0.5 * d**2 * np.sign(v - d**2) if flags == "yogi" else 0.5 * v + 0.5 * d**2
        unbias = np.sqrt(1 - 0.5**t) / (1 - 0.9**t) if "bias" in flags else 1
        centre += 0.01 * unbias * m / (np.sqrt(v) + 1e-3)
    assert_ends_at(run, centre)


@pytest.mark.parametrize("flags", ["", "--client.dropout 0.4 --client.memory 100"])
def test_scaffold_is_the_papers_option_two(federate, flags):
    run = federate(USUAL, "--rule scaffold", flags)
    centre, own = run["weights/initial"].astype(float), np.zeros((len(SIZES), 12))
    for cohort in cohorts(run):
        h = own.mean(0)
        deltas = np.array([moved(centre, client, h - own[client]) for client in cohort])
        own[cohort] += -h - deltas / (EPOCHS * LR)
        centre += deltas.mean(0)
    assert_ends_at(run, centre)
    assert set(run["commits/bytes"]) == set(run["commits/pulled_bytes"]) == {2 * 12 * 4}


@pytest.mark.parametrize(
    "cluster", ["--clients 12 --client.dropout 0.3", "--cluster.crash 1@0.2..1.5"]
)
def test_scaffold_finds_the_optimum_that_fedavg_misses(train, cluster):
    flags = SKEWED, "--max-rounds 600 --eval-every 0", cluster
    assert train(*flags, "--rule scaffold")["evals/gap"][-1] < 1e-20
    if "clients" in cluster:
        assert train(*flags, "--rule fedavg")["evals/gap"][-1] > 1e-4


@pytest.mark.parametrize("beta", [0, 0.6])
def test_fednova_on_windows_of_unequal_length(train, tmp_path, beta):
    # All rows of a client are alike, so the order of its batches does not matter.
    x, y = (np.repeat(array[np.cumsum(SIZES) - 1], SIZES, 0) for array in federation.examples())
    flags = federation.flags(tmp_path)
    np.savez(flags[-1], x_train=x, y_train=y, x_test=x, y_test=y)
    own = f"--rule fednova --batch-size 2 --optimizer.momentum {beta} --lr 0.05 --max-rounds 5"
    run = train(*flags, "--model mlp: --workers 3", own)
    centre = run["weights/initial"].astype(float)
    for cohort in cohorts(run):
        shares = np.take(SIZES, cohort) / np.take(SIZES, cohort).sum()
        steps = -(-np.take(SIZES, cohort) // 2)
        norms = (steps - beta * (1 - beta**steps) / (1 - beta)) / (1 - beta)
        deltas = np.zeros((3, 12))
        for delta, client, count in zip(deltas, cohort, steps, strict=True):
            velocity = 0
            for _ in range(count):
                velocity = beta * velocity + gradient(centre + delta, [rows_of(client).stop - 1])
                delta[:] -= 0.05 * velocity
        centre += (shares @ norms) * (shares / norms) @ deltas
    assert_ends_at(run, centre)


@pytest.mark.parametrize(
    ("flags", "damping"),
    [
        ("", lambda staleness: (staleness + 1) ** -0.5),
        ("--rule.hinge 1", lambda staleness: 1 / (10 * max(0, staleness - 1) + 1)),
    ],
    ids=["polynomial", "hinge"],
)
def test_fedasync(federate, flags, damping):
    run = federate(USUAL, "--rule fedasync --client.speed-spread 1 --rule.mu 0.2", flags)
    versions = [run["weights/initial"].astype(float)]
    for commit in run.table("commits").itertuples():
        pulled = versions[commit.pulled]
        share = 0.6 * damping(len(versions) - 1 - commit.pulled)
        weights = pulled + moved(pulled, commit.client, mu=0.2)
        versions.append((1 - share) * versions[-1] + share * weights)
    assert run["commits/staleness"].max() > 2
    assert_ends_at(run, versions[-1])


def test_fedbuff_over_a_population(federate):
    run = federate(USUAL, "--rule fedbuff --rule.buffer 2 --client.speed-spread 1")
    versions, buffer = [run["weights/initial"].astype(float)], []
    for commit in run.table("commits").itertuples():
        staleness = len(versions) - 1 - commit.pulled
        buffer.append(moved(versions[commit.pulled], commit.client) / np.sqrt(staleness + 1))
        if len(buffer) == 2:
            versions.append(versions[-1] + (buffer.pop() + buffer.pop()) / 2)
    assert_ends_at(run, versions[-1])


def test_dp_fedavg_clips_and_divides_by_the_whole_cohort(federate):
    run = federate(USUAL, "--rule dp-fedavg --rule.clip 0.6 --rule.noise 0 --client.dropout 0.3")
    centre, norms = run["weights/initial"].astype(float), []
    for cohort in cohorts(run):
        for delta in [moved(centre, client) for client in cohort]:
            norms.append(np.linalg.norm(delta))
            centre += delta * min(1, 0.6 / norms[-1]) / 3
    assert min(norms) < 0.6 < max(norms)
    assert_ends_at(run, centre)


def test_dp_fedavg_adds_fresh_noise_once_in_each_round(train):
    flags = "--problem tridiagonal:20000 --rule dp-fedavg --lr 0 --rule.clip 0.3 --rule.noise 2"
    run = train(flags, "--clients 50 --workers 5 --max-rounds 4")
    noise = run["weights/final"] - run["weights/initial"]
    assert noise.std() == pytest.approx(np.sqrt(4) * 0.3 * 2 / 5, rel=0.03)


def test_all_clients_with_full_batches_are_gradient_descent_on_the_pooled_data(federate):
    run = federate("--rule fedavg --workers 6 --lr 0.5 --max-rounds 10")
    centre = run["weights/initial"].astype(float)
    for _ in range(10):
        centre -= 0.5 * gradient(centre)
    assert_ends_at(run, centre)


@pytest.mark.parametrize(
    ("rule", "same"),
    [
        ("fedprox --rule.mu 0", "fedavg"),
        ("fednova", "fedavg"),
        ("fedavg --server-optimizer sgd", "averaging"),
        ("dp-fedavg --rule.noise 0 --rule.clip 1e9", "averaging"),
        ("fedasync --rule.mix 1 --workers 1", "downpour --workers 1"),
    ],
)
def test_identities(train, rule, same):
    flags = SKEWED, "--optimizer sgd --noise 0.1 --clients 9 --max-rounds 12 --rule"
    ours, theirs = (train(*flags, each)["weights/final"] for each in (rule, same))
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-12)


@pytest.mark.parametrize("rule", ["fedavg", "fedprox --rule.mu 0.7", "scaffold"])
def test_against_pfl(federate, rule):
    pfl = json.loads((Path(__file__).parent / "pfl.json").read_text())
    run = federate(USUAL, "--rule", rule)
    assert cohorts(run) == pfl["cohorts"]
    np.testing.assert_allclose(run["weights/initial"], pfl["initial"], rtol=1e-6)
    assert_ends_at(run, pfl[rule.split()[0]])


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("fedavg --server-optimizer rmsprop", "choose adam, momentum, sgd, yogi"),
        ("sync --server-optimizer yogi", "rule sync has no server-optimizer yogi"),
        ("fedavg --rule.beta2 0.9", "beta2"),
        ("fednova --optimizer adam", "only under sgd"),
    ],
)
def test_refusals(tmp_path, flags, cause):
    assert cause in refusal(tmp_path, "run --problem beale --out r.h5 --rule", flags)
