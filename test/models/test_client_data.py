"""Data that name their clients, and the evaluation of each client."""

import json

import h5py
import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from support.cli import Run, parasol, refusal
from support.clients import assert_statistics, linear_outputs, own_means
from support.networks import blobs

LINEAR = "--model mlp: --max-commits 8 --lr 0.05 --batch-size 4"


def with_clients(count=120, clients=12):
    arrays, random = blobs(count), np.random.default_rng(1)
    for split in ("train", "test"):
        arrays[f"x_{split}"] += 2 * random.normal(size=(count, 6)).astype("f4")
        # In no order, and in another as text.
        arrays[f"user_{split}"] = 5 * random.permutation(
            np.arange(count) ** 2 * clients // count**2
        )
    return arrays


def leaf_of(arrays, split, users=None):
    x, y, ids = (arrays[f"{name}_{split}"] for name in ("x", "y", "user"))
    users = dict.fromkeys(ids) if users is None else users
    data = {str(u): {"x": x[ids == u].tolist(), "y": y[ids == u].tolist()} for u in users}
    counts = [len(own["y"]) for own in data.values()]
    return {"users": list(data), "num_samples": counts, "user_data": data}


def write(folder, form, arrays):
    """Returns the flags that read it."""
    if form == "npz":
        np.savez(folder / "d.npz", **arrays)
    if form == "h5":
        with h5py.File(folder / "d.h5", "w") as file:
            file.update({n: a.astype("S") if "user" in n else a for n, a in arrays.items()})
    for split in ("train", "test"):
        if form == "csv":
            table = pd.DataFrame(arrays[f"x_{split}"].astype(float), columns=list("abcdef"))
            table.insert(2, "User", arrays[f"user_{split}"])
            table.assign(y=arrays[f"y_{split}"]).to_csv(folder / f"{split}.csv", index=False)
        if form == "leaf":
            (folder / split).mkdir()
            for i, users in enumerate(np.array_split(np.unique(arrays[f"user_{split}"])[::-1], 2)):
                (folder / split / f"{i}.json").write_text(json.dumps(leaf_of(arrays, split, users)))
    path = folder / f"d.{form}" if form in ("npz", "h5") else folder
    return ["--data", path, "" if form == "leaf" else "--data.client-id user"]


@pytest.mark.parametrize("form", ["npz", "h5", "csv", "leaf"])
def test_clients_train_and_are_scored_on_their_own_rows(train, tmp_path, form):
    arrays = with_clients()
    run = train(LINEAR, *write(tmp_path, form, arrays))
    assert (run.config["clients"], run.config["data"]["partition"]) == (12, "natural")
    expected = pd.crosstab(arrays["user_train"], arrays["y_train"]).to_numpy()
    found = run.table("partition/labels")
    assert found.examples.tolist() == expected[found.part, found.label].tolist()
    assert found.examples.sum() == 120
    right = linear_outputs(run, arrays["x_test"]).argmax(1) == arrays["y_test"]
    assert_statistics(run, "test", "accuracy", own_means(right, arrays["user_test"]))
    assert run["evals/test_accuracy"][-1] == right.mean()


def test_skewed_labels_weigh_the_accuracy_of_each_class(train, npz, tmp_path):
    arrays = with_clients(300)
    arrays["y_train"][:20] = 3
    flags = "--clients 37 --data.partition dirichlet --data.alpha 0.3"
    run = train(LINEAR, "--data", npz(arrays), flags)
    right = linear_outputs(run, arrays["x_test"]).argmax(1) == arrays["y_test"]
    # The test set has no example of class 3.
    table = run.table("partition/labels").query("label < 3")
    table = table.assign(right=own_means(right, arrays["y_test"])[table.label] * table.examples)
    sums = table.groupby("part").sum()
    assert_statistics(run, "test", "accuracy", sums.right / sums.examples)

    parasol("replay", run.path, "--quiet --out", tmp_path / "again.h5")
    run.assert_same_bits(Run(tmp_path / "again.h5"), ["evals", "partition"])
    without = train(LINEAR, "--data", npz(arrays), flags, "--eval-clients false")
    assert not [name for name in without.table("evals") if "client_" in name]
    without.assert_same_bits(run, ["weights"])


class OwnError(nn.Linear):
    def forward(self, x, y):
        return ((x @ self.weight.T + self.bias)[:, 0] - y).square().mean()


@pytest.mark.parametrize("own_loss", [False, True])
def test_without_classes_the_worst_clients_have_the_highest_loss(train, npz, script, own_loss):
    arrays = with_clients(clients=25)
    arrays |= {f"y_{split}": arrays[f"x_{split}"].sum(1) for split in ("train", "test")}
    model = script(OwnError(6, 1)) if own_loss else "mlp:"
    run = train("--model", model, "--data", npz(arrays), "--data.client-id user --max-commits 2")
    errors = (linear_outputs(run, arrays["x_test"])[:, 0] - arrays["y_test"]) ** 2
    assert_statistics(run, "test", "loss", own_means(errors, arrays["user_test"]))


def test_held_out_rows_are_a_share_of_each_client(train, npz, spy):
    sizes = np.array([1, 1, 40, 20, 80, 1])
    ids = np.repeat(2**62 + np.arange(6), sizes)
    data = npz({"x": np.zeros((len(ids), 1), "f4"), "y": ids - 2**62, "who": ids})
    run = train(*spy, "--data", data, "--data.client-id who --data.test 0.5 --data.validation 0.2")
    assert run["partition/labels/label"].tolist() == list(range(6))
    assert run["partition/labels/examples"].tolist() == [1, 1, 16, 8, 32, 1]
    for held_out in ("test", "val"):
        assert_statistics(run, held_out, "loss", [2, 3, 4])


def test_of_leafs_shakespeare_only_the_next_character_counts(train, tmp_path):
    plays = {"a": {"x": ["to b", "o be"], "y": ["e", " "]}, "b": {"x": ["be o"], "y": ["r"]}}
    for split in ("train", "test"):
        (tmp_path / f"all_data_{split}_9.json").write_text(json.dumps({"user_data": plays}))
    run = train("--model lstm:4 --workers 1 --epochs 1 --data", tmp_path)
    parasol("export", run.path, "--out", tmp_path / "lstm.pt")
    logits = torch.jit.load(tmp_path / "lstm.pt")(
        torch.tensor([[*b"to b"], [*b"o be"], [*b"be o"]])
    )
    loss = nn.functional.cross_entropy(logits[:, -1], torch.tensor([*b"e r"]))
    assert run["evals/test_loss"][-1] == pytest.approx(loss.item())


@pytest.mark.parametrize(
    ("flags", "changes", "message"),
    [
        ("--clients 11", {}, "names 12 clients, so clients cannot be 11"),
        ("--workers 13", {}, "give --workers 12 or fewer"),
        ("--data.shares 1,2", {}, "no effect under data.partition natural"),
        ("", {"user_train": None}, "no column or array 'user_train'"),
        ("", {"user_train": np.arange(119)}, "has 119 rows"),
        ("", {"user_train": np.arange(120) / 2}, "has fractions"),
        ("", {"user_train": ["a", ""] * 60}, "no client id in row 1"),
    ],
)
def test_ids_that_do_not_fit_are_refused(tmp_path, npz, flags, changes, message):
    words = ["--data", npz(with_clients(), **changes), "--data.client-id user", flags]
    assert message in refusal(tmp_path, "run --out run.h5", *words)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("d.csv", "a,user,y\n1,u,0\n2,,1\n", "line 3, column 'user' names no client"),
        ("d.json", '{"user_data": {"u": {"x": [[1]],\n"y": [0', "line 2"),
        ("d.json", "[1]", "is not LEAF's JSON"),
        ("d.json", '{"user_data": {"u": {"x": [[1]], "y": []}}}', "of one length"),
        ("d.json", '{"user_data": {"u": {"x": [[1], [1, 2]], "y": [0, 1]}}}', "x of row 1 of user"),
        ("d.json", '{"user_data": {"u": {"x": ["a.jpg"], "y": [0]}}}', "in a parasol.Task"),
        ("d.json", '{"users": ["u", "v"], "user_data": {"u": {"x": [1], "y": [0]}}}', "disagree"),
    ],
)
def test_broken_files_are_refused(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    flags = "--data.client-id user" * name.endswith("csv")
    assert message in refusal(tmp_path, "run --out run.h5 --data", name, flags)
