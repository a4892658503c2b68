"""A small federation on unequal parts, and its maths in NumPy."""

import numpy as np

SIZES = [3, 14, 5, 9, 2, 7]
FEATURES = CLASSES = 3


def examples():
    """Each client has mostly one class."""
    random = np.random.RandomState(0)
    owner = np.repeat(np.arange(len(SIZES)), SIZES)
    y = np.where(random.rand(len(owner)) < 0.7, owner, random.randint(3, size=len(owner))) % 3
    return (random.randn(len(y), FEATURES) + np.eye(3)[y]).astype("f4"), y


def flags(folder):
    x, y = examples()
    np.savez(folder / "clients.npz", x_train=x, y_train=y, x_test=x, y_test=y)
    shares = ",".join(map(str, SIZES))
    parts = f"--data.partition contiguous --data.shares {shares} --clients {len(SIZES)}"
    return parts, "--data", folder / "clients.npz"


def rows_of(client):
    return slice(sum(SIZES[:client]), sum(SIZES[: client + 1]))


def gradient(weights, rows=slice(None)):
    x, y = (array[rows] for array in examples())
    scores = np.exp(x @ weights[:9].reshape(3, 3).T + weights[9:])
    error = (scores / scores.sum(1, keepdims=True) - np.eye(3)[y]) / len(y)
    return np.concatenate([(error.T @ x).ravel(), error.sum(0)])


def cohorts(run):
    """The clients whose commits arrived, round by round."""
    commits = run.table("commits").query("applied == 1").sort_values(["round", "worker"])
    return [list(clients) for _, clients in commits.groupby("round").client]
