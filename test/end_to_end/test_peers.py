import numpy as np
import pytest

from support.cli import Run, parasol, refusal
from support.reference import beale_gradient

WIDE = "--problem tridiagonal:13 --noise 0.3 --lr 0.05 --steps 30 --schedule cosine"


@pytest.mark.parametrize("workers", [1, 2, 5, 17])
@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_allreduce_equals_sync_and_sends_two_models_per_other_worker(train, workers, optimizer):
    flags = f"{WIDE} --workers {workers} --optimizer {optimizer}"
    ring, server = (train(flags, "--rule", rule) for rule in ("allreduce", "sync"))
    np.testing.assert_allclose(ring["weights/final"], server["weights/final"], rtol=0, atol=1e-12)
    assert ring["commits/bytes"].sum() == 30 * 2 * (workers - 1) * 13 * 8
    assert set(ring["commits/staleness"]) == {0}


def test_allreduce_weighs_uneven_parts_as_sync_does(train, images):
    flags = "--model mlp:5 --workers 3 --data.shares 10,10,3 --batch-size 7 --optimizer sgd --lr .1"
    flags += " --retire"
    ring, server = (
        train("--data", images(92).folder, flags, "--rule", rule) for rule in ("allreduce", "sync")
    )
    np.testing.assert_allclose(ring["weights/final"], server["weights/final"], rtol=0, atol=1e-6)


def test_a_simulated_ring_takes_a_latency_and_a_chunk_per_hop(train):
    run = train(
        "--rule allreduce --problem tridiagonal:100 --workers 4 --steps 3 --cluster.jitter 0",
        "--cluster.step-time 1 --cluster.latency 0.1 --cluster.bandwidth 1000",
    )
    assert run["commits/time"][-1] == pytest.approx(3 * (1 + 6 * (0.1 + 25 * 8 / 1000)))


@pytest.mark.parametrize("graph", ["ring", "exponential", "complete"])
@pytest.mark.parametrize("clock", ["sim --cluster.latency 0.004", "real"])
def test_gossip_without_steps_conserves_the_mean_and_agrees_on_it(train, graph, clock):
    still = "--problem quadratic --start-spread 2 --workers 6 --optimizer sgd --lr 0"
    starts = train(still, "--rule aeasgd --steps 1").table("trajectory/workers")[["x", "y"]]
    run = train(still, "--rule gossip --steps 150 --rule.graph", graph, "--clock", clock)
    np.testing.assert_allclose(run["weights/final"], starts.mean(), rtol=0, atol=1e-12)
    last = run.table("trajectory/workers").tail(1)[["x", "y"]].to_numpy()[0]
    np.testing.assert_allclose(last, starts.mean(), rtol=0, atol=1e-2)


@pytest.mark.parametrize(
    ("graph", "distances"),
    [("ring", {1}), ("exponential", {1, 2, 4}), ("complete", {1, 2, 3, 4})],
)
def test_gossip_writes_to_the_neighbours_of_its_graph(train, graph, distances):
    order = train("--rule gossip --problem beale --workers 8 --steps 40 --rule.graph", graph)
    messages = order.table("order").query("worker >= 0 and cause >= 0")
    apart = (messages.worker - messages.cause) % 8
    assert set(np.minimum(apart, 8 - apart)) == distances


def test_gossip_follows_the_formula_when_exchanges_do_not_overlap(train):
    run = train("--rule gossip --problem beale --workers 5 --steps 20 --optimizer sgd --lr 2e-3")
    replicas = [np.ones(2) for _ in range(5)]
    gradients = [beale_gradient(x) for x in replicas]
    for row in run.table("order").query("worker >= 0 and cause >= -1").itertuples():
        if row.cause < 0:
            replicas[row.worker] = replicas[row.worker] - 2e-3 * gradients[row.worker]
            gradients[row.worker] = beale_gradient(replicas[row.worker])
        else:
            # The answer finds the two equal already.
            mean = (replicas[row.worker] + replicas[row.cause]) / 2
            replicas[row.worker] = replicas[row.cause] = mean
    np.testing.assert_allclose(run["weights/final"], np.mean(replicas, axis=0), rtol=0, atol=1e-12)
    assert run["commits/staleness"].max() > 0


@pytest.mark.parametrize("rule", ["allreduce", "gossip"])
def test_peers_cut_short_replay(train, tmp_path, rule):
    run = train("--problem beale --noise 1 --clock real --max-commits 1001 --rule", rule)
    parasol("replay", run.path, "--quiet --out", tmp_path / "again.h5")
    Run(tmp_path / "again.h5").assert_same_bits(run, ["weights", "commits", "evals", "order"])


@pytest.mark.parametrize("flag", ["--servers 2", "--cluster.server-time 1"])
def test_peers_refuse_what_needs_a_server(tmp_path, flag):
    assert "no server" in refusal(tmp_path, "run --rule gossip --problem beale --out a.h5", flag)


def test_peers_take_the_step_times_of_a_run_that_had_a_server(train):
    measured = train("--problem beale --steps 20 --clock real")
    run = train("--problem beale --steps 20 --rule allreduce --cluster.from", measured.path)
    assert "server-time" not in run.config["cluster"]
