"""With init, nothing is held out that an earlier run trained on."""

import shutil

import numpy as np
import pytest

from support.cli import Run, parasol, refusal

POWERS = 2 ** np.arange(20)
RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(60, 3)), np.arange(60) % 2
MLP = "--model mlp: --workers 1"


def test_split_is_carried_over_to_moved_data_and_other_seeds(train, tmp_path, npz, spy):
    data = npz({"x": POWERS, "y": POWERS})
    first = train(
        *spy, "--batch-size 1 --retire --data.test 0.1 --data.validation 0.25 --data", data
    )
    moved = shutil.move(data, tmp_path / "moved.npz")
    second = train(*spy, "--batch-size 1 --seed 7 --data", moved, "--init", first.path)
    # A sum of distinct powers of two has a bit for each example.
    trained = int(first["steps/loss"].sum())
    test, val = (round(n * second[f"evals/{s}_loss"][0]) for n, s in [(2, "test"), (5, "val")])
    assert [total.bit_count() for total in (trained, test, val)] == [13, 2, 5]
    assert trained & (test | val) == 0


def test_shares_that_reach_trained_rows_are_refused(train, tmp_path, npz):
    data = npz({"x": X, "y": Y})
    first = train(MLP, "--data", data)
    words = [MLP, "--data", data, "--init", first.path]
    refused = refusal(tmp_path, "run --out new.h5", *words, "--data.test 0.5")
    assert "trained on 18 of the 30 test examples" in refused
    assert "--data.test 0.2" in refused
    refused = refusal(tmp_path, "check", *words, "--data.validation 0.25")
    assert "trained on 12 of the 12 validation examples" in refused
    assert "54 training, 6 test" in parasol("check", *words, "--data.test 0.1").stdout


def test_tuning_uses_the_earlier_validation_set_or_is_refused(train, tmp_path, npz):
    data = npz({"x_train": X[:40], "y_train": Y[:40], "x_test": X[40:], "y_test": Y[40:]})
    plan = f'model="mlp:"\ndata="{data}"\n[grid]\nlr=[0.01,0.1]\n[tune]\naxes=["lr"]\nseeds=[9]\n'
    (tmp_path / "plan.toml").write_text(plan)
    words = "sweep plan.toml --out out --workers 1 --init"
    refused = refusal(tmp_path, words, train(MLP, "--data", data).path)
    assert "held out no validation set" in refused
    first = train(MLP, "--data.validation 0.05 --data", data)
    parasol(words, first.path, cwd=tmp_path)
    trials = [Run(path) for path in (tmp_path / "out/trials").glob("*.h5")]
    start = pytest.approx(first["evals/val_loss"][-1])
    assert [trial["evals/val_loss"][0] for trial in trials] == [start, start]


def test_rows_are_known_in_another_file_and_through_a_chain(train, tmp_path, npz):
    own, other = npz({"x": X[:30], "y": Y[:30]}), npz({"x": X[30:], "y": Y[30:]})
    first = train(MLP, "--data", own)
    second = train(MLP, "--data", other, "--init", first.path, "--keep-checkpoint")
    rows = np.c_[X, Y][29::-1]
    np.savetxt(tmp_path / "turned.csv", rows, delimiter=",", header="a,b,c,y", comments="")
    words = ["check", MLP, "--init", second.path, "--data"]
    assert f"{first.path} trained on" in refusal(tmp_path, *words, "turned.csv")
    parasol(*words, own)

    own.unlink()
    assert f"{own} cannot be read" in refusal(tmp_path, *words, "turned.csv")
    parasol(*words, "turned.csv --init-unchecked", cwd=tmp_path)
    parasol("resume", second.path, "--epochs 2")
    first.path.unlink()
    assert "is gone" in refusal(tmp_path, *words, "turned.csv")
    parasol(*words, other)
    parasol("export", second.path, "--out", tmp_path / "model.pt")


def test_columns_in_another_order_are_refused(train, tmp_path):
    for name, order in [("abc", [0, 1, 2]), ("cab", [2, 0, 1])]:
        rows, header = np.c_[X[:, order], Y], ",".join(name + "y")
        np.savetxt(tmp_path / f"{name}.csv", rows, delimiter=",", header=header, comments="")
    first = train(MLP, "--data", tmp_path / "abc.csv")
    words = ["check", MLP, "--data cab.csv --init", first.path]
    assert "add --data.features 'a,b,c'" in refusal(tmp_path, *words)
    parasol(*words, "--data.features a,b,c", cwd=tmp_path)


def test_text_is_known_by_its_passages(train, tmp_path, spy):
    text = bytes(RANDOM.integers(97, 123, 6001, dtype=np.uint8))
    files = {"all": text, "start": text[7:4000], "end": text[3003:]}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    first = train(*spy, "--data.sequence-length 10 --data.test 0.25 --data", tmp_path / "all")
    words = ["run --out new.h5", *spy, "--init", first.path, "--data"]
    refused = refusal(tmp_path, *words, "all --data.sequence-length 20 --data.test 0.5")
    assert "trained on 75 of the 150 test" in refused
    assert "trained on" in refusal(tmp_path, *words, "start")
    parasol(*words, "end", cwd=tmp_path)


def test_trained_weights_get_their_data_prepared_as_before(train, tmp_path):
    def table(name, classes, seed, header="a,b,c"):
        x = np.random.default_rng(seed).normal(size=(60, 3))
        rows = [f"{a},{b},{c},{classes[i % 3]}" for i, (a, b, c) in enumerate(x)]
        (tmp_path / name).write_text("\n".join([f"{header},label", *rows]))

    table("first.csv", ["apple", "pear", "plum"], 1)
    table("more.csv", ["apple", "pear", "quince"], 2)
    table("renamed.csv", ["russet", "pear", "plum"], 3)
    table("turned.csv", ["apple", "pear", "plum"], 4, "c,a,b")
    first = train(MLP, "--data.standardize --data", tmp_path / "first.csv")
    parasol("export", first.path, "--out first.pt", cwd=tmp_path)
    init, exported = f"{MLP} --init {first.path}", "--model first.pt"
    for words, message in [
        (f"{init} --data more.csv --data.standardize false", "was trained with data.standardize"),
        (
            f"{init} --data renamed.csv --data.standardize",
            "'pear' is class 0 here, but was class 1",
        ),
        (f"{exported} --data more.csv --data.standardize", "standardises its inputs itself"),
        (f"{exported} --data renamed.csv", "'pear' is class 0 here, but was class 1"),
        (f"{exported} --data turned.csv", "another order"),
    ]:
        assert message in refusal(tmp_path, "run --out new.h5", words)
    assert "standardised" in parasol("check --data more.csv", init, cwd=tmp_path).stdout
    parasol("check --data more.csv", exported, cwd=tmp_path)
