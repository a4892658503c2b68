"""Tables with categories, holes and no header, against pandas' own encoding."""

import numpy as np
import pandas as pd
import pytest
import torch

import parasol as package
from support.cli import parasol, refusal

ROWS = 60
RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "length": RANDOM.normal(size=ROWS).round(3),
        "colour": RANDOM.choice(["red", "green", "blue"], ROWS),
        "weight": np.where(RANDOM.random(ROWS) < 0.2, np.nan, RANDOM.normal(3, 1, ROWS).round(2)),
        "shape": RANDOM.choice(np.array(["flat", "round", None]), ROWS),
        "label": RANDOM.choice(["oak", "elm"], ROWS),
    }
)
LINEAR = "--model mlp: --workers 1 --data"


def encoded(frame, training):
    columns = []
    for name in training.columns.drop("label"):
        own, known = frame[name], training[name]
        if pd.api.types.is_numeric_dtype(known):
            columns.append(own.fillna(known.mean()))
        else:
            columns += [own == word for word in sorted(known.dropna().unique())]
            columns += [own.isna()] * bool(known.isna().any())
    return np.stack([column.to_numpy(float) for column in columns], 1)


def scores(run, inputs):
    weights = run["weights/final"]
    return inputs @ weights[:-2].reshape(2, -1).T + weights[-2:]


WRITERS = {
    "t.csv": lambda path: FRAME.to_csv(path, index=False),
    "t.csv.gz": lambda path: FRAME.to_csv(path, index=False, na_rep="NA"),
    "t.data": lambda path: FRAME.to_csv(path, index=False, header=False, na_rep=" ?"),
    "spaces.data": lambda path: path.write_text(FRAME.to_string(index=False, header=False)),
    "t.parquet": lambda path: FRAME.to_parquet(path),
    "t.xlsx": lambda path: FRAME.to_excel(path, index=False, startrow=2),
}


@pytest.mark.parametrize("name", WRITERS)
def test_encoding_is_learned_from_the_training_rows(train, tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    run = train(LINEAR, path)
    parasol("predict", run.path, "--data", path, "--out", tmp_path / "y.csv")
    found = pd.read_csv(tmp_path / "y.csv")
    inputs = encoded(FRAME, FRAME[found.split == "train"])
    assert inputs.shape == (ROWS, 8)
    np.testing.assert_allclose(found[["y_elm", "y_oak"]], scores(run, inputs), atol=1e-5)
    assert ("has no header" in run.stderr) == name.endswith(".data")


def test_check_tells_what_becomes_of_each_column(tmp_path):
    names = [f"Tree {row}a" for row in range(ROWS)]
    frame = FRAME.assign(name=names, kind=FRAME.label.str[0], zip=[10, 20] * 30, blank=None)
    frame.to_csv(tmp_path / "t.csv")
    done = parasol("check --data.categories zip --data", tmp_path / "t.csv")
    for line in (
        "length: numbers\n",
        "weight: numbers; their mean",
        "shape: 3 categories, an input for each: flat, round, (missing)",
        "zip: 2 categories",
        "name: left out",
        "blank: left out",
    ):
        assert line in done.stdout
    assert "'kind' is the label in other words" in done.stderr


def test_a_model_is_used_without_its_training_data(train, tmp_path):
    frame = FRAME.assign(length=1000 * FRAME.length)
    (data := tmp_path / "data").mkdir()
    frame.to_csv(data / "train.csv", index=False)
    new = frame.drop(columns="label").assign(colour=["pink", "red"] * 30)
    new.to_csv(data / "test.csv", index=False)
    run = train(LINEAR, data)
    assert "test.csv has no labels" in run.stderr
    predict = "predict", run.path, "--data", data / "test.csv", "--force --out", tmp_path / "y.npy"
    assert "in 30 rows, column 'colour' has a category" in parasol(*predict).stderr
    before = np.load(tmp_path / "y.npy")

    FRAME.assign(length=FRAME.length + 1e6).to_csv(data / "train.csv", index=False)
    parasol(*predict)
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), before)
    (data / "train.csv").unlink()
    parasol(*predict)
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), before)
    done = package.load_weights(module := torch.nn.Linear(8, 2), run.path)
    assert done.features[:3] == ["length", "colour=blue", "colour=green"]
    assert done.std["x"].ravel()[:2].tolist() == [pytest.approx(1000, rel=0.3), 1]
    inputs = torch.tensor(encoded(new.fillna(done.fills), frame))
    with torch.no_grad():
        ours = module(((inputs - done.mean["x"]) / done.std["x"]).float())
    np.testing.assert_allclose(ours, before, atol=1e-5)


def test_init_prepares_new_data_as_its_run_did(train, tmp_path):
    frame = FRAME.assign(length=1000 * FRAME.length, label=[1, 2, 3] * 20)
    frame.to_csv(tmp_path / "all.csv")
    frame.query("colour == 'red' and label == 2").to_csv(tmp_path / "some.csv")
    first = train(LINEAR, tmp_path / "all.csv")
    second = train(LINEAR, tmp_path / "some.csv", "--lr 0 --init-unchecked --init", first.path)
    for run in (first, second):
        parasol("predict", run.path, "--data all.csv --out", f"{run.path.stem}.npy", cwd=tmp_path)
    ours, theirs = (np.load(run.path.with_suffix(".npy")) for run in (first, second))
    np.testing.assert_array_equal(ours, theirs)
    parasol("export", first.path, "--out first.pt", cwd=tmp_path)
    parasol("check --model first.pt --data all.csv", cwd=tmp_path)


def test_numbers_that_name_columns_are_not_taken_for_data(tmp_path):
    frame = pd.DataFrame(RANDOM.integers(0, 5, (50, 4)), columns=["1", "2", "3", "4"])
    frame.to_parquet(tmp_path / "t.parquet")
    assert (
        "40 training, 10 test"
        in parasol("check --data.labels 3 --data", tmp_path / "t.parquet").stdout
    )
    frame.to_csv(tmp_path / "t.csv", index=False)
    assert "add --data.header" in refusal(tmp_path, "check --data t.csv")


@pytest.mark.parametrize("cells", [[f"${n}" for n in range(1, 60)] + ["Free"], ["<5", "7"] * 30])
def test_amounts_are_no_categories(tmp_path, cells):
    FRAME.assign(price=cells).to_csv(tmp_path / "t.csv")
    assert "column 'price' holds" in refusal(tmp_path, "check --data t.csv")


@pytest.mark.parametrize(
    ("scale", "flags", "standardised"),
    [(1, "", False), (50, "", True), (50, "--data.standardize false", False)],
)
def test_unlike_scales_are_standardised(tmp_path, scale, flags, standardised):
    FRAME.assign(length=scale * FRAME.length).to_csv(tmp_path / "t.csv")
    done = parasol("check --data", tmp_path / "t.csv", flags)
    assert (", standardised" in done.stdout) == standardised


@pytest.mark.parametrize("labels", [(1, 2), (-1, 1), (3, 8)])
def test_an_empty_class_has_no_output(train, npz, labels):
    x, y = FRAME[["length"]].to_numpy(), np.arange(ROWS) % 2
    run = train(LINEAR, npz({"x": x, "y": np.take(labels, y)}))
    run.assert_same_bits(train(LINEAR, npz({"x": x, "y": y})))


def test_a_full_stop_ends_the_rows_of_a_test_file(train, tmp_path):
    text = FRAME.to_csv(index=False, header=False)
    (tmp_path / "train.data").write_text(text)
    (tmp_path / "test.data").write_text(text.replace("\n", ".\n"))
    assert "classes            elm, oak\n" in parasol("check --data", tmp_path).stdout


def test_all_faults_are_listed_at_once(tmp_path):
    rows = "1,2,$3,x\n1.2o,inf,$4,y\n3,4\n5,6,$7,\nTotal,1,$2,z\n"
    (tmp_path / "t.csv").write_text("a,b,c,label\n" + rows)
    message = refusal(tmp_path, "check --data t.csv")
    for fault in (
        "line 3, column 'a' holds '1.2o', which is no number (and 1 more)",
        "line 3, column 'b' has no finite value",
        "line 2, column 'c' holds '$3'",
        "line 4 has 2 cells",
        "line 5, column 'label' has no finite value",
        "line 6 sums the table up",
    ):
        assert fault in message


def test_one_of_several_sheets_must_be_named(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        FRAME[:20].to_excel(book, sheet_name="few")
        FRAME.to_excel(book, sheet_name="all")
        FRAME.label.to_excel(book, sheet_name="notes", index=False)
    assert "['few', 'all']: name one with --data.sheet" in refusal(tmp_path, "check --data t.xlsx")
    assert "48 training" in parasol("check --data.sheet all --data", tmp_path / "t.xlsx").stdout
    (tmp_path / "t.parquet").write_text("a,label")
    assert "cannot be read as parquet" in refusal(tmp_path, "check --data t.parquet")
