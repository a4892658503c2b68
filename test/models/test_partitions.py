"""Who gets which examples, and what a model that needs two examples gets."""

import numpy as np
import pytest
from scipy import stats
from torch import nn

import parasol as package
from parasol import save_model
from parasol.plotting import render
from support.cli import parasol, refusal
from support.networks import blobs

BRIEFLY = "--model mlp: --workers 1 --max-commits 1 --eval-every 0"


def labelled(labels):
    y = np.asarray(labels)
    x = np.zeros((len(y), 1), "f4")
    return {"x_train": x, "y_train": y, "x_test": x[:10], "y_test": y[:10]}


def counts_of(run):
    """Parts by classes."""
    table = run.table("partition/labels").pivot(index="part", columns="label", values="examples")
    return table.fillna(0).to_numpy()


def test_dirichlet_leaves_none_of_a_thousand_clients_empty(train, npz):
    words = [BRIEFLY, "--data", npz(labelled(np.arange(60000) % 10)), "--clients 1000"]
    counts = counts_of(train(*words, "--data.partition dirichlet --data.alpha 0.1"))
    assert counts.shape == (1000, 10)
    assert (counts.sum(0) == 6000).all()
    drawn = 6000 * np.random.default_rng(0).dirichlet(np.full(1000, 0.1), 10).T
    assert stats.ks_2samp(counts.sum(1), drawn.sum(1).round().clip(1)).pvalue > 0.01


def test_a_large_population_is_recorded_in_a_small_file(train, npz):
    words = [BRIEFLY, "--data", npz(labelled(np.arange(100_000) % 10)), "--clients 100000"]
    run = train(*words, "--data.partition dirichlet --data.alpha 0.01")
    assert run.table("partition/sizes").to_dict("list") == {"examples": [1], "parts": [100_000]}
    assert run["partition/labels/part"].tolist() == list(range(0, 100_000, 100))
    assert run.path.stat().st_size < 1e6


def test_shards_are_those_of_mcmahan(train, npz):
    data = npz(labelled(np.arange(6000) % 10))
    counts = counts_of(train(BRIEFLY, "--data", data, "--clients 100 --data.partition shards"))
    assert (counts.sum(1) == 60).all()
    assert set(counts.flat) == {0, 30, 60}
    # 19 of the other 199 shards have a shard's class.
    assert stats.binomtest(int((counts == 60).sum()), 100, 19 / 199).pvalue > 0.01


def test_each_client_has_exactly_its_number_of_classes(train, npz):
    sizes = [2000, 300, 300, 300, 100, 2]
    words = [BRIEFLY, "--data", npz(labelled(np.repeat(range(6), sizes))), "--clients 50"]
    words.append("--data.partition classes --data.classes-each 3")
    even, uneven = counts_of(train(*words)), counts_of(train(*words, "--data.size-exponent 1"))
    for counts in (even, uneven):
        assert (counts > 0).sum(1).tolist() == [3] * 50
        assert counts.sum(0).tolist() == sizes
    assert all(np.ptp(column[column > 0]) <= 1 for column in even.T)
    assert uneven[:, 0].max() == pytest.approx(1 + 1950 / (1 / np.arange(1, 51)).sum(), abs=1)


def test_sizes_follow_a_power_law_and_are_shown(train, npz):
    words = ["--data", npz(labelled(np.arange(5000) % 4)), "--clients 41 --data.size-exponent 1.5"]
    run = train(BRIEFLY, *words)
    counts, shares = counts_of(run), np.arange(1, 42) ** -1.5
    sizes = np.sort(counts.sum(1)).astype(int)
    assert sizes[::-1] == pytest.approx(1 + 4959 * shares / shares.sum(), abs=1)

    printed = parasol("check", BRIEFLY, *words).stdout
    assert f"41 clients; examples: {sizes[0]} to {sizes[-1]}, median {sizes[20]}\n" in printed
    assert f"the commonest is {np.mean(counts.max(1) / counts.sum(1)):.0%}" in printed

    figure = package.plot(run.path, kind="partition")
    bands = [patch.get_data() for patch in figure.axes[0].patches]
    drawn = np.transpose([band.values - band.baseline for band in bands])
    assert np.sort(drawn, 0) == pytest.approx(np.sort(counts / counts.sum(1, keepdims=True), 0))
    steps = figure.axes[1].patches[0].get_data()
    assert np.repeat(steps.values, np.diff(steps.edges).astype(int)).tolist() == [*sizes[::-1]]
    assert render(figure, "png", dpi=30).startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--clients 61", "61 clients cannot share 60"),
        ("--clients 31 --data.partition shards", "data.shards-each at most 1"),
        ("--data.partition classes --data.classes-each 4", "give from 1 to 3"),
        ("--clients 40 --data.partition classes", "too few examples"),
        ("--data.partition dirichlet --data.size-exponent 1", "has no effect"),
        ("--data.shards-each 2", "has no effect"),
        ("--data.shares 1,1,1,1 --data.size-exponent 1", "remove one"),
        ("--data.partition natural", "add --data.client-id"),
        ("--data.partition none --eval-clients", "eval-clients needs"),
    ],
)
def test_a_partition_that_cannot_be_made_is_refused(tmp_path, npz, flags, message):
    assert message in refusal(tmp_path, "run --out run.h5 --data", npz(blobs()), flags)


class NormedSpy(nn.Sequential):
    """It fails on one example, and its loss is the mean of the batch's targets."""

    def forward(self, x, y):
        return y.float().mean() + 0 * self[1](self[0](x)).sum()


@pytest.fixture(scope="module")
def normed_spy(tmp_path_factory):
    path = tmp_path_factory.mktemp("spy") / "spy.pt"
    return save_model(NormedSpy(nn.Linear(1, 2), nn.BatchNorm1d(2)), path)


@pytest.mark.parametrize(
    ("flags", "batches"),
    [
        ("--batch-size 4 --epochs 2", [4, 5, 4, 5]),
        ("--batch-size 2 --accumulate 2 --epochs 2", [4, 5, 4, 5]),
        ("--batch-size 4 --epochs 1.1 --retire", [4, 5, 1]),
        ("--batch-size 4 --max-samples 13 --retire --data.partition none", [4, 4, 5]),
    ],
)
def test_a_lone_last_example_joins_the_batch_before(train, npz, normed_spy, flags, batches):
    run = train(
        "--model", normed_spy, "--data", npz(labelled(2 ** np.arange(9))), "--workers 1", flags
    )
    assert run["commits/samples"].tolist() == batches
    if "none" not in flags:
        assert run["steps/loss"][:2] @ batches[:2] == pytest.approx(511)


def test_steps_and_single_examples_under_batch_norm(train, npz, normed_spy):
    words = ["--model", normed_spy, "--data", npz(labelled(2 ** np.arange(10))), "--batch-size 4"]
    words.append("--workers 2 --data.partition contiguous --data.shares 9,1 --rule sync --steps 4")
    run = train(*words, "--schedule linear")
    assert run.config["schedule"]["samples"] == run.attrs["samples"] == 2 * 9 + 4
    assert run.table("steps").query("worker == 1").loss.tolist() == [512] * 4
    assert "1 of 2 parts are one example" in run.attrs["warnings"]
