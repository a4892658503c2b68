"""Aggregators and attacks on given vectors, against ByzFL and NumPy. All runs are one sweep."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.stats import norm

import parasol
from support.cli import PARASOL

pytestmark = pytest.mark.loads_engine

BYZFL = json.loads(Path(__file__).with_name("byzfl.json").read_text())
ROUNDS = np.array(BYZFL["rounds"])
# Longer than a block of the sorting network.
WIDE = np.random.RandomState(1).normal(size=(2, 25, 130))
# Worker 4 alone differs much from the others, and in the second round worker 1.
LOPSIDED = WIDE[:, :8, :4] / 1000
LOPSIDED[0, 4] += 1
LOPSIDED[0, 2] -= 0.5
LOPSIDED[1, 1] += 1


class Given(parasol.BarrierRule):
    """Commits given vectors. The centre holds each round's last commit, one after the other."""

    vectors: str = "rounds"
    tables: dict

    def commit(self, worker):
        return torch.tensor(self.tables[self.vectors][worker.version][worker.worker]).double()

    def on_round(self, server, commits):
        centre = server.centre.clone()
        centre.view(2, -1)[server.version] = commits[-1].tensor
        server.set_centre(centre)


class Midrange(parasol.Aggregator):
    """With all that a context offers."""

    decay: float = 0.5

    def aggregate(self, vectors, context):
        values = vectors.sort(0).values
        past = context.store.state("past", values[0])
        return past.mul_(self.decay).add_((values[context.f] + values[-1 - context.f]) / 2)


class Greatest(parasol.Attack):
    def forge(self, honest, context):
        return honest.max(0).values * context.f + context.workers[-1]


class Doubled(parasol.Attack):
    def corrupt(self, own, context):
        return own.mul_(2)


def under(attack, faulty=2, **more):
    return {"faulty": faulty, "attack": attack, **more}


def wide(workers, **more):
    return {"rule.vectors": "wide", "problem": "tridiagonal:260", "workers": workers, **more}


USUAL = {
    "problem": "tridiagonal:8",
    "rule.vectors": "rounds",
    "workers": 8,
    "aggregator": "mean",
    # A run without faulty workers leaves the attack out.
    **under({"name": "ipm", "epsilon": 5}, 0),
}
CASES = {case["byzfl"]: case["settings"] for case in BYZFL["cases"]} | {
    **{f"median {n}": wide(n, aggregator="median") for n in (2, 3, 13)},
    "trimmed": wide(25, aggregator={"name": "trimmed-mean", "f": 5}),
    "krum": wide(25, aggregator={"name": "krum", "f": 5}),
    "alie": wide(25, **under("alie", 5)),
    "mimic": under("mimic", **{"rule.vectors": "lopsided"}),
    "sign-flip": under({"name": "sign-flip", "scale": 3}),
    "nan": under("nan", 1, aggregator={"name": "trimmed-mean", "f": 2}),
    "buckets": {"workers": 5, "aggregator": {"name": "median", "first": "bucketing"}},
    "midrange": under("sign-flip", aggregator=Midrange()),
    "greatest": under(Greatest),
    "doubled": under(Doubled),
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """For each case, what the rule took for the last worker's commit in each round."""
    rule = Given(tables={"rounds": ROUNDS, "wide": WIDE, "lopsided": LOPSIDED})
    # The seed tells the runs apart.
    paired = {"seed": range(len(CASES))} | {
        name: [case.get(name, usual) for case in CASES.values()] for name, usual in USUAL.items()
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PARASOL_BINARY", PARASOL)
        out = tmp_path_factory.mktemp("formulas") / "runs"
        runs = parasol.sweep({"paired": [paired]}, rule=rule, steps=2, quiet=True, out=out)
    return {
        name: runs.where(seed=seed).one().column("weights/final").reshape(2, -1)
        for seed, name in enumerate(CASES)
    }


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-11, atol=1e-13)


def test_aggregators_and_attacks_equal_byzfl(results):
    for case in BYZFL["cases"]:
        np.testing.assert_allclose(
            results[case["byzfl"]], case["results"], rtol=1e-11, err_msg=case["byzfl"]
        )


def test_the_papers_variants_follow_their_formulas(results):
    for n in (2, 3, 13):
        close(results[f"median {n}"], np.median(WIDE[:, :n], axis=1))
    close(results["trimmed"], np.sort(WIDE, axis=1)[:, 5:20].mean(axis=1))
    squares = ((WIDE[:, :, None] - WIDE[:, None]) ** 2).sum(axis=-1)
    chosen = np.sort(squares)[:, :, 1 : 25 - 5 - 2 + 1].sum(axis=-1).argmin(axis=1)
    close(results["krum"], WIDE[[0, 1], chosen])
    # Of 25, 13 are a majority, so 5 need 8 of the 20 others.
    honest = WIDE[:, :20]
    close(results["alie"], honest.mean(axis=1) - norm.ppf(12 / 20) * honest.std(axis=1, ddof=1))
    close(results["sign-flip"], -3 * ROUNDS[:, -1])


def test_mimic_keeps_to_an_end_of_the_first_rounds_widest_direction(results):
    assert any((results["mimic"] == LOPSIDED[:, worker]).all() for worker in (2, 4))


def test_a_commit_that_is_not_finite_counts_as_one_of_f(results):
    close(results["nan"], np.sort(ROUNDS[:, :7], axis=1)[:, 1:6].mean(axis=1))


def test_buckets_are_pairs_and_a_rest(results):
    for vectors, found in zip(ROUNDS, results["buckets"], strict=True):
        possible = [
            np.median([(a + b) / 2, (c + d) / 2, e], axis=0)
            for a, b, c, d, e in itertools.permutations(vectors[:5])
        ]
        assert abs(possible - found).max(axis=1).min() < 1e-12
        assert not np.allclose(found, np.median(vectors[:5], axis=0))


def test_aggregators_and_attacks_in_python(results):
    values = np.sort(ROUNDS * np.array([1] * 6 + [-1] * 2)[:, None], axis=1)
    first, second = (values[:, 2] + values[:, -3]) / 2
    close(results["midrange"], [first, first / 2 + second])
    close(results["greatest"], ROUNDS[:, :6].max(axis=1) * 2 + 5)
    close(results["doubled"], 2 * ROUNDS[:, -1])
