"""The low-communication rules against NumPy, in weights and in bytes, on workers that differ."""

import numpy as np
import pytest

from support import low_communication_events as events
from support import low_communication_gradients as gradients
from support import low_communication_rounds as model
from support.low_communication_setup import Bowl, Network, flags

ROUNDS = 8
CLUSTER = (
    f"--cluster.step-time 1 --cluster.jitter 0 --cluster.speeds {','.join(map(str, events.SPEEDS))}"
)
MODELS = {
    "streaming-diloco": model.Streaming,
    "eager-diloco": model.Eager,
    "diloco": model.MuLoCo,
    "sparseloco": model.SparseLoCo,
    "demo": model.DeMo,
    "des-loc": model.DesLoc,
    "powersgd": gradients.PowerSgd,
    "ef21": gradients.Ef21,
    "marina": gradients.Marina,
    "dasha": gradients.Dasha,
    "signsgd": gradients.Signum,
    "sparta": model.Sparta,
    "delayed-nesterov": events.AsyncDiLoCo,
    "halos": events.Halos,
    "hogwild": events.Hogwild,
}
SGD = {"optimizer": "sgd", "lr": 0.1}
OUTER = SGD | {"window": 4, "outer_lr": 0.6, "momentum": 0.7}
STREAMING = OUTER | {"fragments": 2, "delay": 1, "mix": 0.3, "pattern": "sequential"}
MULOCO = OUTER | {
    "optimizer": "muon",
    "lr": 0.02,
    "optimizer__momentum": 0.9,
    "optimizer__nesterov": False,
    "optimizer__weight_decay": 0,
    "compression": "bins",
    "compression__bits": 2,
    "compression__decay": 0.9,
}
# The network's chunks are 4 x 2, 4, 4 x 4 and 4.
SPARSE = SGD | {"window": 3, "outer_lr": 0.8, "error_decay": 0.9, "chunk": 4, "keep": 8}
DEMO = {"lr": 0.01, "momentum": 0.9, "chunk": 4, "keep": 3}
DES_LOC = {"optimizer": "adam", "lr": 0.05, "window": 3, "first_every": 2, "second_every": 3}
DES_LOC |= {"bound": 0}
POWER = {"lr": 0.1, "momentum": 0.7, "rank": 1}
QUARTER = {"lr": 0.3, "compression__fraction": 0.25}
SIGNUM = {"lr": 0.4, "momentum": 0.6}
HALOS = OUTER | {"buffer": 3, "period": 4, "mix": 0.3}
HALOS |= {"top_buffer": 2, "top_lr": 0.8, "top_momentum": 0.5}


def cases(*rows):
    return pytest.mark.parametrize(("rule", "kind", "settings"), rows, ids=[r[0] for r in rows])


@pytest.fixture
def both(train, tmp_path):
    """A run of the program, and the model with the same settings and start."""

    def both(rule, kind, settings, *words, copies=None):
        objective = Network(tmp_path, copies=copies) if kind is Network else Bowl()
        run = train(*objective.words, CLUSTER, "--rule", rule, flags(settings), *words)
        return run, MODELS[rule](objective, run["weights/initial"], **settings)

    return both


def assert_same_end(run, method):
    assert abs(method.c - run["weights/initial"]).max() > 0.01
    np.testing.assert_allclose(
        run["weights/final"], method.c, rtol=0, atol=method.objective.tolerance
    )


def assert_bytes(run, up, down):
    assert list(run["commits/bytes"]) == list(up)
    assert list(run["commits/pulled_bytes"]) == list(down)
    assert list(run["commits/total_bytes"]) == list(np.cumsum(np.add(up, down)))


@cases(
    ("streaming-diloco", Network, STREAMING),
    ("streaming-diloco", Network, STREAMING | {"fragments": 4, "window": 8, "delay": 2}),
    ("streaming-diloco", Bowl, STREAMING | {"fragments": 3, "window": 6, "delay": 0}),
    ("eager-diloco", Bowl, OUTER),
    ("eager-diloco", Bowl, OUTER | {"eager": False}),
    ("diloco", Network, MULOCO),
    ("sparseloco", Network, SPARSE),
    ("sparseloco", Network, SPARSE | {"merge": "senders", "bits": 0, "chunk": 5, "keep": 13}),
    ("demo", Network, DEMO),
    ("demo", Network, DEMO | {"merge": "all", "decay": 0.5, "chunk": 5, "keep": 2}),
    ("des-loc", Bowl, DES_LOC),
    ("ef21", Bowl, QUARTER),
    ("ef21", Bowl, QUARTER | {"momentum": 0.6, "compression": "rand-k"}),
    ("marina", Bowl, QUARTER),
    ("marina", Network, QUARTER | {"chance": 0.5}),
    ("dasha", Bowl, QUARTER),
    ("dasha", Network, QUARTER | {"a": 0.4}),
    ("signsgd", Bowl, SIGNUM),
    ("signsgd", Bowl, {"lr": 0.4, "ties": "positive"}),
)
def test_rule_of_rounds(both, rule, kind, settings):
    run, method = both(rule, kind, settings, f"--max-commits {4 * ROUNDS}")
    up, answers = np.transpose(method.play([range(4)] * ROUNDS))
    assert_same_end(run, method)
    assert_bytes(run, np.repeat(up, 4), np.repeat([method.whole, *answers[:-1]], 4))


def test_strided_fragments_hold_whole_layers(both):
    test_rule_of_rounds(both, "streaming-diloco", Network, STREAMING | {"pattern": "strided"})


@cases(
    ("powersgd", Network, POWER | {"rank": 2}),
    ("powersgd", Network, POWER | {"rank": 2, "least_ratio": 0}),
)
def test_powersgd_with_two_exchanges_in_a_step(both, rule, kind, settings):
    run, method = both(rule, kind, settings, f"--steps {ROUNDS}")
    up = np.array(method.play([range(4)] * ROUNDS))
    answers = np.add(up, [0, model.RATE]).ravel()
    assert_same_end(run, method)
    assert_bytes(run, np.repeat(up, 4), np.repeat([method.whole, *answers[:-1]], 4))


def test_sparta_sends_each_chosen_weight_there_and_back(both):
    run, method = both("sparta", Bowl, SGD | {"fraction": 0.3}, f"--steps {ROUNDS}")
    chosen = sum(method.play([range(4)] * ROUNDS))
    assert_same_end(run, method)
    assert run["commits/bytes"].sum() == run["commits/total_bytes"][-1] == 2 * 3 * 8 * chosen


def assert_same_events(run, method):
    workers, steps, times = np.transpose(method.play(len(run["commits/worker"])))
    assert list(run["commits/worker"]) == list(workers)
    assert list(run["commits/steps"]) == list(steps)
    np.testing.assert_allclose(run["commits/time"], times, atol=1e-6)
    assert_same_end(run, method)


@cases(
    ("delayed-nesterov", Bowl, OUTER | {"buffer": 4}),
    ("delayed-nesterov", Bowl, OUTER | {"buffer": 3, "grace": 1.7}),
    ("delayed-nesterov", Bowl, OUTER | {"buffer": 4, "grace": 0.9, "window": 9, "dylu": True}),
    ("hogwild", Bowl, SGD | {"window": 2, "blocks": 4, "access": 0.43}),
)
def test_asynchronous_rule(both, rule, kind, settings):
    run, method = both(rule, kind, settings, "--max-commits 50")
    assert_same_events(run, method)
    assert_bytes(run, [method.whole] * 50, [method.whole] * 50)


@cases(("halos", Bowl, HALOS), ("halos", Bowl, HALOS | {"dylu": False, "period": 2}))
def test_halos_with_a_near_and_a_far_region(both, rule, kind, settings):
    far = events.Halos.FAR
    run, method = both(rule, kind, settings, f"--max-commits 50 --cluster.delays 0,{far},{far},0")
    assert_same_events(run, method)
    assert set(run["commits/bytes"]) == set(run["commits/pulled_bytes"]) == {method.whole}
    assert run["commits/total_bytes"][-1] == (2 * 50 + method.upper_messages) * method.whole


def steps_per_commit(settings):
    return settings.get("window", 1) // settings.get("fragments", 1)


@cases(
    ("streaming-diloco", Network, STREAMING),
    ("sparseloco", Network, SPARSE),
    ("demo", Network, DEMO),
    ("des-loc", Bowl, DES_LOC),
    ("powersgd", Network, POWER),
    ("dasha", Bowl, QUARTER),
    ("signsgd", Bowl, SIGNUM),
)
def test_workers_that_return_or_join_late_are_in_step(both, rule, kind, settings):
    passes = steps_per_commit(settings) * (2 if rule == "dasha" else 1)
    times = passes / min(events.SPEEDS) * np.array([1.1, 4.1, 6.2])
    faults = "--cluster.crash 1@{}..{} --cluster.join 2@{}".format(*times)
    rounds = [(0, 1, 3)] + [(0, 3)] * 3 + [(0, 1, 3)] * 2 + [(0, 1, 2, 3)] * 3
    commits = sum(map(len, rounds)) * (2 if rule == "powersgd" else 1)
    run, method = both(rule, kind, settings, faults, f"--max-commits {commits}")
    method.play(rounds)
    assert_same_end(run, method)


@cases(
    ("streaming-diloco", Network, STREAMING),
    ("sparseloco", Network, SPARSE | {"bits": 0}),
    ("powersgd", Network, POWER),
    ("ef21", Network, QUARTER),
    ("signsgd", Network, {"lr": 0.01, "ties": "positive"}),
    ("sparta", Network, SGD | {"fraction": 0.3}),
)
def test_workers_with_small_parts_retire(both, rule, kind, settings):
    commits = [5, 2, 7, 3]
    copies = [count * steps_per_commit(settings) for count in commits]
    run, method = both(rule, kind, settings, "--retire --epochs 1", copies=copies)
    # A peer that is out of data still takes part in the means.
    method.budgets, stays = commits, rule == "sparta"
    method.play([[i for i in range(4) if stays or r < commits[i]] for r in range(7)])
    assert_same_end(run, method)
