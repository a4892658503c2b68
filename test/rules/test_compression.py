import numpy as np
import pytest
import torch

from support.reference import tridiagonal

SIZE, LR = 37, 0.3
MATRIX, RIGHT = tridiagonal(SIZE)
START = np.random.default_rng(0).normal(0, 5, SIZE)
SGD = f"--problem tridiagonal:{SIZE} --start={','.join(map(str, START))} --optimizer sgd --lr {LR}"


def top_4(p):
    return np.where(abs(p) >= np.sort(abs(p))[-4], p, 0)


def int8_by_10(p):
    blocks = [(block, abs(block).max() / 127) for block in np.split(p, [10, 20, 30])]
    return np.concatenate([unit * np.round(block / unit) for block, unit in blocks])


def bf16(p):
    return torch.tensor(p).bfloat16().double().numpy()


@pytest.mark.parametrize("feedback", [True, False])
@pytest.mark.parametrize(
    ("flags", "compress", "size"),
    [
        ("top-k --compression.fraction 0.1", top_4, 4 * (4 + 8)),
        ("int8 --compression.block 10", int8_by_10, SIZE + 4 * 8),
        ("bf16", bf16, 2 * SIZE),
    ],
)
def test_compressed_commits_follow_numpy(train, flags, compress, size, feedback):
    run = train(SGD, f"--steps 10 --compression {flags} --compression.feedback {feedback}")
    path, errors, deltas = [START], np.zeros((4, SIZE)), 0
    for row in run.table("commits").itertuples():
        delta = -LR * (MATRIX @ path[row.pulled] - RIGHT)
        sent = compress(delta + errors[row.worker])
        errors[row.worker] += feedback * (delta - sent)
        deltas += delta
        path.append(path[-1] + sent)
    np.testing.assert_allclose(run["weights/final"], path[-1], rtol=0, atol=1e-11)
    assert set(run["commits/bytes"]) == {size}
    if feedback:
        sent = run["weights/final"] - START
        np.testing.assert_allclose(sent + errors.sum(axis=0), deltas, rtol=0, atol=1e-11)


@pytest.mark.parametrize("rule", ["downpour", "sync", "averaging", "aeasgd", "ensemble"])
def test_top_k_of_everything_is_lossless(train, rule):
    flags = SGD, "--noise 1 --steps 10 --rule", rule
    packed = train(*flags, "--compression top-k --compression.fraction 1")
    np.testing.assert_allclose(packed["weights/final"], train(*flags)["weights/final"], atol=1e-13)


def test_weights_are_compressed_as_differences(train):
    flags = "--rule averaging --workers 1 --steps 1 --compression top-k --compression.fraction 0.1"
    expected = START + top_4(-LR * (MATRIX @ START - RIGHT))
    np.testing.assert_allclose(train(SGD, flags)["weights/final"], expected, rtol=0, atol=1e-13)


def test_qsgd_rounds_to_a_neighbouring_level_without_bias_and_shrinks_under_feedback(train):
    flags = "--problem tridiagonal:20000 --noise 1 --workers 1 --steps 1 --optimizer sgd --lr 1"
    delta = train(flags)["weights/final"]
    run = train(flags, "--compression qsgd --compression.levels 100")
    unit = np.linalg.norm(delta) / 100
    exact, levels = abs(delta) / unit, run["weights/final"] * np.sign(delta) / unit
    up = np.round(levels) - np.floor(exact)
    np.testing.assert_allclose(levels, np.round(levels), rtol=0, atol=1e-9)
    assert set(up) == {0, 1}
    for part in (exact % 1 < 0.4, exact % 1 >= 0.4):
        assert up[part].mean() == pytest.approx((exact % 1)[part].mean(), abs=0.015)
    assert run["commits/bytes"][0] == 8 + 20000

    fed_back = train(flags, "--compression qsgd --compression.levels 100 --compression.feedback")
    shrunk = fed_back["weights/final"]
    np.testing.assert_allclose(shrunk * (1 + np.sqrt(20000) / 100), run["weights/final"])


def test_the_simulated_link_carries_the_smaller_size(train):
    flags = SGD, "--workers 1 --steps 1 --cluster identical --cluster.bandwidth 100 --compression"
    whole, packed = (train(*flags, name)["commits/time"][0] for name in ("none", "bf16"))
    assert whole - packed == pytest.approx((8 - 2) * SIZE / 100)


@pytest.mark.parametrize("name", ["top-k", "qsgd", "int8", "bf16"])
def test_compression_neither_hides_divergence_nor_stops_convergence(train, name):
    flags = f"--problem least-squares:20 --optimizer sgd --steps 3000 --compression {name} --lr"
    assert train(flags, "0.005")["evals/gap"][-1] < 1e-10
    assert train(flags, "100", code=3).status == "diverged"
