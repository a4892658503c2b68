"""The rules on graphs against their papers' formulas in NumPy, and their identities."""

import numpy as np
import pytest

from support.cli import Run, parasol, refusal

LR, STEPS = 0.03, 12
#: The gradient of problem quadratic is HESSIAN x, and each peer adds a slope of its own.
HESSIAN = np.array([[2.0, 1], [1, 2]])
SKEWED = "--problem quadratic --heterogeneity 1 --optimizer sgd"
UNEQUAL = "--cluster.speed-exponent 1 --cluster.latency 0.003"
RULES = ["dsgd", "gradient-tracking", "d2", "sgp", "choco --compression.fraction 0.5", "gossip"]


def metropolis(n, edges):
    joined = np.zeros((n, n), bool)
    for i, j in edges:
        joined[i, j] = joined[j, i] = True
    degrees = joined.sum(1)
    weights = joined / (1 + np.maximum.outer(degrees, degrees))
    return weights + np.diag(1 - weights.sum(1))


def equal_shares(n, arcs):
    sends = np.eye(n)
    for i, j in arcs:
        sends[j, i] = 1
    return sends / sends.sum(0)


def ring(n, distance=1):
    return [(i, (i + distance) % n) for i in range(n)]


IRREGULAR = [*ring(5), (0, 2), (0, 3)]
#: The flags of a graph, and its matrix in each round.
GRAPHS = {
    "--rule.graph ring": [metropolis(6, ring(6))],
    "--rule.graph chain": [metropolis(4, ring(4)[:-1])],
    "--rule.graph star": [metropolis(5, [(0, i) for i in range(1, 5)])],
    "--rule.graph tree": [metropolis(5, [(0, 1), (0, 2), (1, 3), (1, 4)])],
    "--rule.graph torus": [
        metropolis(12, [*ring(12, 4), *((i, i // 4 * 4 + (i + 1) % 4) for i in range(12))])
    ],
    "--rule.graph hypercube": [metropolis(8, [(i, i ^ b) for i in range(8) for b in (1, 2, 4)])],
    "--rule.graph exponential": [metropolis(10, ring(10) + ring(10, 2) + ring(10, 4))],
    "--rule.graph directed-ring": [equal_shares(4, ring(4))],
    "--rule.graph directed-exponential": [equal_shares(6, ring(6) + ring(6, 2) + ring(6, 4))],
    "--rule.graph one-peer-exponential": [equal_shares(6, ring(6, d)) for d in (1, 2, 4)],
    "--rule.edges 0-1;1-2": [metropolis(3, [(0, 1)]), metropolis(3, [(1, 2)])],
    "--rule.edges 0-1:0.1,1-2:0.7": [np.array([[0.9, 0.1, 0], [0.1, 0.2, 0.7], [0, 0.7, 0.3]])],
}
DIRECTED = "--rule.edges " + ",".join(f"{i}>{j}" for i, j in IRREGULAR)


def paths(run):
    """By step and peer."""
    rows = run.table("trajectory/workers").sort_values(["step", "worker"])
    return rows[["x", "y"]].to_numpy().reshape(-1, rows.worker.nunique(), 2)


@pytest.fixture
def trace(train):
    """Gives a run, its start, and the peers' gradients as a function of their replicas."""

    def trace(n, *flags):
        usual = SKEWED, f"--workers {n} --lr {LR}"
        # Without an exchange in between, two steps tell each peer's slope.
        alone = paths(train(*usual, "--rule averaging --window 2 --steps 2"))
        slopes = (alone[0] - alone[1]) / LR - alone[0] @ HESSIAN
        run = train(*usual, UNEQUAL, f"--steps {STEPS}", *flags)
        return run, np.tile(run["weights/initial"], (n, 1)), lambda x: x @ HESSIAN + slopes

    return trace


def assert_follows(run, steps):
    np.testing.assert_allclose(paths(run), steps, rtol=0, atol=1e-11)
    np.testing.assert_allclose(run["weights/final"], steps[-1].mean(0), rtol=0, atol=1e-11)


@pytest.mark.parametrize("graph", GRAPHS)
def test_dsgd_on_each_graph_with_its_gap_and_consensus(trace, graph):
    matrices = GRAPHS[graph]
    run, x, gradient = trace(len(matrices[0]), "--rule dsgd", graph)
    steps = [x := matrices[t % len(matrices)] @ (x - LR * gradient(x)) for t in range(STEPS)]
    assert_follows(run, steps)
    assert run["evals/consensus"][-1] == pytest.approx(((x - x.mean(0)) ** 2).sum(1).mean())
    product = np.linalg.multi_dot([np.eye(len(x)), *reversed(matrices)])
    second = np.sort(np.abs(np.linalg.eigvals(product)))[-2]
    assert run.attrs["spectral_gap"] == pytest.approx(1 - second ** (1 / len(matrices)))
    links = sum(np.count_nonzero(matrices[t % len(matrices)]) - len(x) for t in range(STEPS))
    assert run["commits/bytes"].sum() == 16 * links


def test_a_window_is_local_steps_with_one_commit_and_one_exchange(trace):
    run, x, gradient = trace(6, "--rule dsgd --window 5")
    steps = []
    for t in range(1, STEPS + 1):
        x = x - LR * gradient(x)
        steps.append(x := metropolis(6, ring(6)) @ x if t in (5, 10, STEPS) else x)
    assert_follows(run, steps)
    assert sorted(run["commits/steps"]) == [2] * 6 + [5] * 12
    assert set(run["commits/bytes"]) == {2 * 16}


@pytest.mark.parametrize("graph", ["star", "one-peer-exponential"])
def test_gradient_tracking(trace, graph):
    matrices = GRAPHS[f"--rule.graph {graph}"]
    run, x, gradient = trace(len(matrices[0]), "--rule gradient-tracking --rule.graph", graph)
    steps, y = [], gradient(x)
    for t in range(STEPS):
        w, before = matrices[t % len(matrices)], x
        steps.append(x := w @ (x - LR * y))
        y = w @ y + gradient(x) - gradient(before)
    assert_follows(run, steps)


@pytest.mark.parametrize(("graph", "lazy"), [("ring", 0), ("star", 0), ("hypercube", 0.5)])
def test_d2_is_exact_diffusion_where_it_would_diverge(trace, graph, lazy):
    [w] = GRAPHS[f"--rule.graph {graph}"]
    assert (np.linalg.eigvalsh(w)[0] < -0.34) == bool(lazy)
    w = lazy * np.eye(len(w)) + (1 - lazy) * w
    run, before, gradient = trace(len(w), "--rule d2 --rule.graph", graph)
    steps = [x := w @ (before - LR * gradient(before))]
    for _ in range(STEPS - 1):
        x, before = w @ (2 * x - before - LR * (gradient(x) - gradient(before))), x
        steps.append(x)
    assert_follows(run, steps)


def test_sgp_on_a_graph_whose_masses_differ(trace):
    run, u, gradient = trace(5, "--rule sgp", DIRECTED)
    steps, mass, w = [], np.ones((5, 1)), equal_shares(5, IRREGULAR)
    for _ in range(STEPS):
        u, mass = w @ (u - LR * gradient(u / mass)), w @ mass
        steps.append(u / mass)
    assert np.ptp(mass) > 0.5
    assert_follows(run, steps)


def test_choco(trace):
    run, x, gradient = trace(6, "--rule choco --compression.fraction 0.5 --rule.consensus-step 0.4")
    steps, public, w = [], None, metropolis(6, ring(6))
    for _ in range(STEPS):
        x = x - LR * gradient(x)
        if public is None:
            public = x
        difference = x - public
        public = public + difference * (abs(difference) == abs(difference).max(1, keepdims=True))
        steps.append(x := x + 0.4 * (w @ public - public))
    assert_follows(run, steps)


@pytest.mark.parametrize("rule", ["dsgd", "gradient-tracking", "d2", "sgp"])
def test_a_complete_graph_is_sync(train, rule):
    flags = SKEWED, "--noise 0.3 --lr 0.05 --steps 30 --rule"
    ours = train(*flags, rule, "--rule.graph complete")["weights/final"]
    np.testing.assert_allclose(ours, train(*flags, "sync")["weights/final"], rtol=0, atol=1e-12)


def test_three_rounds_of_sgp_give_eight_peers_their_exact_mean(train):
    run = train("--problem quadratic --start-spread 1 --lr 0 --rule sgp --workers 8 --steps 3")
    assert np.ptp(paths(run)[1], axis=0).min() > 0.01 > 1e-14 > np.ptp(paths(run)[2], axis=0).max()
    assert run.attrs["spectral_gap"] == 1


@pytest.mark.parametrize("compression", ["top-k", "rand-k", "qsgd"])
@pytest.mark.parametrize("rule", ["dsgd", "sgp", "gossip"])
def test_compressed_mixing_keeps_the_mean_and_reaches_it(train, rule, compression):
    flags = "--problem tridiagonal:300 --start-spread 1 --lr 0 --workers 6 --eval-every 0"
    mean = train(flags, "--rule dsgd --steps 1")["weights/final"]
    share = "--compression.fraction 0.1" if compression != "qsgd" else ""
    run = train(flags, "--steps 900 --rule", rule, "--compression", compression, share)
    np.testing.assert_allclose(run["weights/final"], mean, rtol=0, atol=1e-12)
    # From 100. A gossip exchange is compressed in both directions.
    assert run["evals/consensus"][-1] < (1 if rule == "gossip" else 1e-4)
    assert run["commits/bytes"].mean() < 300 * 8 / 2


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--compression top-k --compression.fraction 0.3",
        "--cluster.crash 1@0.05..0.3,2@0.2..0.201,4@0.25..0.6 --cluster.join 3@0.1",
        "--cluster.crash 1@0.05..0.3,2@0.2..0.201 --compression int8",
    ],
)
@pytest.mark.parametrize("rule", ["gradient-tracking", "d2"])
def test_corrected_rules_find_the_optimum_that_dsgd_misses(train, rule, flags):
    usual = "--problem quadratics:6 --heterogeneity 1 --optimizer sgd --lr 0.05 --workers 5"
    usual += f" {UNEQUAL} --max-rounds 2000 --eval-every 0 --log-every 1000 --rule"
    flags += " --rule.consensus-step 0.1" * (rule == "d2" and "top-k" in flags)
    assert train(usual, rule, flags)["evals/gap"][-1] < 1e-20
    assert flags or train(usual, "dsgd")["evals/gap"][-1] > 1e-6


@pytest.mark.parametrize("rule", ["dsgd", "d2", "gossip --rule.overlap false", "sgp"])
def test_the_result_leaves_out_a_peer_that_has_crashed_for_good(train, rule):
    run = train(
        SKEWED, "--lr 0.02 --workers 5 --steps 100 --retire --cluster.crash 2@0.1 --rule", rule
    )
    last = run.table("trajectory/workers").groupby("worker").last()
    assert list(last.step == 99) == [True, True, False, True, True]
    others = last.drop(2)[["x", "y"]].mean()
    # A gossip peer that has finished still answers.
    np.testing.assert_allclose(
        run["weights/final"], others, atol=0.02 if "gossip" in rule else 1e-12
    )
    assert "1 of 5 workers crashed for good" in run.stderr


@pytest.mark.parametrize("rule", RULES)
def test_crashes_windows_and_compression_replay_and_resume(train, tmp_path, rule):
    flags = ["--problem least-squares:20 --noise 0.1 --optimizer sgd --lr 0.01 --workers 5"]
    flags += [UNEQUAL, "--cluster.crash 1@0.05..0.3,3@0.21..0.211,4@0.9 --cluster.join 2@0.1"]
    flags += ["--window 3" * (rule not in ("d2", "gradient-tracking")), "--rule", rule]
    flags += ["--compression int8" * ("choco" not in rule)]
    whole = train(*flags, "--max-time 3")
    parasol("replay", whole.path, "--out", tmp_path / "again.h5")
    parts = train(*flags, "--max-time 0.215 --keep-checkpoint")
    parasol("resume", parts.path, "--max-time 3")
    Run(parts.path).assert_same_bits(whole, ["commits", "steps", "weights"])
    whole.assert_whole()
    steps = whole.table("steps")
    assert all(list(own) == list(range(len(own))) for _, own in steps.groupby("worker").step)
    assert steps.query("worker == 1").time.max() > 2.5


@pytest.mark.parametrize("rule", ["dsgd", "gradient-tracking", "sgp --rule.edges 0>1;1>2;2>3;3>0"])
def test_peers_that_are_out_of_data_go_on_mixing(train, images, rule):
    data = "--data", images(200).folder, "--data.shares 1,1,1,7 --batch-size 5"
    run = train(*data, "--model mlp: --optimizer sgd --lr 0.01 --epochs 1 --retire --rule", rule)
    assert list(run["workers/samples"]) == [20, 20, 20, 140]
    assert run["order/worker"][-30:].tolist().count(0) > 0
    # Worker 0 has had its last commit long before.
    assert run["commits/total_bytes"][-1] > 2 * run["commits/bytes"].sum()


@pytest.mark.parametrize("rule", ["dsgd", "gradient-tracking", "sgp --window 2"])
def test_peers_in_rounds_follow_a_schedule_together(train, rule):
    run = train(SKEWED, UNEQUAL, "--workers 9 --lr 0.1 --steps 10 --schedule linear --rule", rule)
    steps = run.table("steps")
    np.testing.assert_allclose(steps.lr, 0.1 * (1 - steps.step / 10))
    assert not run["commits/distance"].any()


def test_a_worker_that_was_away_does_not_end_alone(train):
    for rule in ("sync", "gradient-tracking"):
        flags = SKEWED, "--lr 0.05 --steps 600 --cluster.crash 0@0.5..1.5 --rule", rule
        # A shared budget may end inside a round.
        assert train(*flags)["evals/gap"][-1] < 1e-3
        assert train(*flags, "--retire")["evals/gap"][-1] > 0.1


def test_peers_that_disagree_are_warned_of(train):
    flags = SKEWED, "--start 0,0.1 --lr 0.1 --steps 50 --rule dsgd --rule.graph"
    assert "the peers disagree" in train(*flags, "chain").stderr
    assert "disagree" not in train(*flags, "complete").stderr


FILES = {
    "plain": b"0 1\n1 2\n",
    "networkx": b"# a chain\n0 1 {}\n1 2 {}\n2 1 {}",
    "excel": b"\xef\xbb\xbfSource;Target\r\n0;1\r\n1;2\r\n",
    "csv": b'"source","target"\n"0","1"\n\n"1","2"\n',
    "numpy": b"0.000e+00 1.000e+00\n1.000e+00 2.000e+00\n",
    "notation": b"0-1\n1-2\n",
}


@pytest.mark.parametrize("kind", FILES)
def test_a_file_of_edges_is_stored_as_its_edges(train, tmp_path, kind):
    (path := tmp_path / "graph.txt").write_bytes(FILES[kind])
    flags = SKEWED, "--lr 0.05 --steps 5 --workers 3 --rule dsgd"
    run = train(*flags, "--rule.edges", path)
    assert run.config["rule"]["edges"].startswith("0-1 1-2")
    np.testing.assert_array_equal(paths(run), paths(train(*flags, "--rule.graph chain")))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("dsgd --rule.edges 0-1,2-3", "no path each way between workers 0 and 2"),
        ("sgp --rule.edges 0>1,1>2,2>3", "no path each way"),
        ("dsgd --rule.edges 1-2,2-3,3-4", "names worker 4, but the 4 workers count from 0 to 3"),
        ("dsgd --rule.edges 0-1:2,1-2:1,2-3:1", "give away 2 of its vector"),
        ("dsgd --rule.edges 0-1:0.5,1-2,2-3", "with a weight and without"),
        ("dsgd --rule.edges 0-1,12", "'12', which is no edge"),
        ("dsgd --rule.edges missing.txt", "missing.txt"),
        ("dsgd --rule.edges 0-1 --rule.graph star", "give only one"),
        ("dsgd --rule.graph hypercube --workers 6", "power of two"),
        ("dsgd --rule.graph torus --workers 7", "prime"),
        (f"dsgd --workers 5 {DIRECTED}", "use rule sgp"),
        ("dsgd --rule.graph directed-ring --cluster.crash 1@1", "loses its balance"),
        ("sgp --rule.graph directed-ring --cluster.crash 1@1", "masses would drain"),
        ("d2 --compression top-k", "diverges under so lossy"),
        ("dsgd --rule.edges 0-1,1_2", "'1_2', which is no edge"),
        ("d2 --rule.graph directed-ring", "one graph without directions"),
        ("gossip --rule.graph one-peer-exponential", "one graph without directions"),
        ("allreduce --cluster.crash 1@2", "fixed set of peers"),
        ("allreduce --compression int8", "remove compression"),
        ("gradient-tracking --window 2", "no effect"),
    ],
)
def test_refusals(tmp_path, flags, message):
    assert message in refusal(tmp_path, "run --problem quadratic --out x.h5 --rule", flags)
