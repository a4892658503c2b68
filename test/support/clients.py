"""What the evaluation per client must give, in NumPy."""

import math

import numpy as np
import pandas as pd
import pytest


def linear_outputs(run, x):
    """Of a final model that is one linear layer."""
    weights = run["weights/final"].astype(float)
    outputs = len(weights) // (x.shape[1] + 1)
    return x @ weights[:-outputs].reshape(outputs, -1).T + weights[-outputs:]


def own_means(values, groups):
    return pd.Series(values).groupby(groups).mean().to_numpy()


def assert_statistics(run, held_out, metric, of_clients):
    worst_first = sorted(of_clients, reverse=metric == "loss")
    assert worst_first[0] != worst_first[-1]
    expected = {f"p{q}": np.percentile(of_clients, q) for q in (10, 50, 90)} | {
        "mean": np.mean(of_clients),
        "worst_tenth": np.mean(worst_first[: math.ceil(len(of_clients) / 10)]),
    }
    found = {name: run[f"evals/{held_out}_client_{name}_{metric}"][-1] for name in expected}
    assert found == pytest.approx(expected, rel=1e-5)
