"""Tables as pandas and spreadsheets write them."""

import csv

import numpy as np
import pandas as pd
import pytest
from torch import nn

from support.cli import parasol, refusal

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "width, in cm": RANDOM.normal(size=20).round(4),
        "count": RANDOM.integers(-5, 5, 20),
        "wet": RANDOM.random(20) < 0.5,
        "label": np.array(["y", "n", "größer; später"])[np.arange(20) % 3],
    }
)
CLEAN = FRAME.to_csv(index=False)
EUROPEAN = FRAME.to_csv(index=False, sep=";", decimal=",")
FORMS = {
    "semicolons and decimal commas": EUROPEAN.encode(),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=",").encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16 with tabs": FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
    "windows": FRAME.to_csv(index=False, lineterminator="\r\n").encode("cp1252"),
    "title rows": f"Samples by label, 2024\nlabel;;;\n\n{EUROPEAN}".encode(),
    "empty rows": CLEAN.replace("y\n", "y\n\n,,,\n").encode(),
    "all quoted": FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL).encode(),
    "row numbers": FRAME.to_csv().encode(),
    "label first": FRAME[["label", *FRAME.columns[:3]]].to_csv(index=False).upper().encode(),
}


@pytest.fixture
def run_on(train, tmp_path):
    def run_on(content, *words):
        (tmp_path / "data").mkdir(exist_ok=True)
        for split in ("train", "test"):
            (tmp_path / "data" / f"{split}.csv").write_bytes(content)
        return train("--model mlp: --workers 1 --data", tmp_path / "data", *words)

    return run_on


@pytest.mark.parametrize("form", FORMS)
def test_any_form_trains_as_the_frame_itself_does(train, npz, run_on, form):
    x, y = FRAME.iloc[:, :3].to_numpy(float), pd.factorize(FRAME.label, sort=True)[0]
    arrays = npz({"x_train": x, "y_train": y, "x_test": x, "y_test": y})
    flags = {"utf-16 with tabs": "--data.encoding utf-16", "windows": "--data.encoding cp1252"}
    run_on(FORMS[form], flags.get(form, "")).assert_same_bits(
        train("--model mlp: --workers 1 --data", arrays)
    )


@pytest.mark.parametrize(
    ("stray", "warning"), [("Cat.", "both 'Cat.' and 'cat'"), ("cta", "'cta' only once")]
)
def test_misspelt_class_is_warned_of(train, tmp_path, stray, warning):
    labels = ["cat", "dog"] * 9 + [stray]
    pd.DataFrame({"a": range(19), "class": labels}).to_csv(tmp_path / "pets.csv")
    assert warning in train("--data", tmp_path / "pets.csv").stderr


@pytest.mark.parametrize(
    ("column", "values", "flags", "warning"),
    [
        ("n", np.arange(60)[::-1], "", "'n' seems to number the rows"),
        ("store_id", np.arange(60) // 2, "", None),
        ("n", np.arange(60), "--data.features a,n", None),
        ("age", np.arange(60) // 2, "", None),
        ("income", 7 * np.arange(60) ** 2, "", None),
    ],
)
def test_misleading_feature_is_warned_of(tmp_path, column, values, flags, warning):
    frame = pd.DataFrame({"a": np.linspace(0, 1, 60), column: values, "label": ["no", "yes"] * 30})
    frame.to_csv(tmp_path / "t.csv")
    done = parasol("check --data", tmp_path / "t.csv", flags)
    assert warning in done.stderr if warning else done.stderr == ""
    assert f"features           a, {column}\n" in done.stdout
    assert "classes            no, yes\n" in done.stdout


@pytest.mark.parametrize("name", ["ID", "customerId", "row_id"])
def test_identifier_is_no_feature(run_on, name):
    numbered = FRAME.assign(**{name: 7 * np.arange(20)}).to_csv(index=False)
    run = run_on(numbered.encode())
    run.assert_same_bits(run_on(CLEAN.encode()))
    assert f"'{name}' only identifies the rows" in parasol("table", run.path).stdout


def test_stray_byte_is_refused_and_a_wrong_encoding_warned_of(tmp_path):
    (tmp_path / "train.csv").write_text(CLEAN, "utf-8")
    (tmp_path / "test.csv").write_bytes(CLEAN.encode() + b"1\xb0,2,True,y\n")
    assert "test.csv line 22 is not text in UTF-8" in refusal(tmp_path, "check --data .")
    (tmp_path / "test.csv").write_text(CLEAN, "latin-1")
    done = parasol("check --data.encoding latin-1 --data", tmp_path)
    assert "no 'größer; später' to train on" in done.stderr


def test_prediction_is_held_to_the_decimal_mark_of_training(train, tmp_path):
    (tmp_path / "t.tsv").write_text("größe\ty\n" + "1.000,5\t0,25\n" * 5, "cp1252")
    flags = "--model mlp: --workers 1 --data.encoding cp1252 --data"
    run = train(flags, tmp_path / "t.tsv")
    slope, offset = run["weights/final"]
    words = ["predict", run.path, "--data new.tsv --force --out y.npy"]
    for cell, message in [("5.000", "is ambiguous"), ("2.5", "the training data a decimal comma")]:
        (tmp_path / "new.tsv").write_text(f"größe\tnote\n{cell}\tx\n", "cp1252")
        assert message in refusal(tmp_path, *words)
    for cell, encoding, flags, value in [
        ("5,125", "cp1252", "", 5.125),
        ("5.000", "utf-8", "--data.decimal comma --data.encoding utf-8", 5000),
    ]:
        (tmp_path / "new.tsv").write_text(f"größe\tnote\n{cell}\tx\n", encoding)
        parasol(*words, flags, cwd=tmp_path)
        assert np.load(tmp_path / "y.npy").item() == pytest.approx(slope * value + offset, rel=1e-5)


def test_table_without_a_header_keeps_every_row(run_on, tmp_path):
    bare = FRAME.to_csv(index=False, header=False, sep=";", decimal=",").encode()
    named = run_on(CLEAN.encode())
    run = run_on(bare, "--data.header false --data.labels 3")
    run.assert_same_bits(named)
    (tmp_path / "new.csv").write_text("1;2;3;4;5\n")
    assert "has 5 columns" in refusal(tmp_path, "predict", run.path, "--data new.csv --out y.npy")


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("0.5,1,0\n0.7,0,1\n", "--data.labels 1"),
        ("0.5,1,oak\n0.7,0,elm\n", ""),
        ("0.5,1,oak\n0.7,0,elm\n", "--data.labels oak"),
        ("0.5,1,oak\n0.7,0,elm\n", "--data.labels elm"),
        ("0.5,1,y\n0.7,0,n\n", ""),
        ("0,1,y\n1,0,y\n", ""),
        ("A7,0.5,1\n17,0.7,0\n", "--data.ignore A7 --data.labels 1"),
    ],
)
def test_row_of_data_is_not_taken_for_the_header(tmp_path, text, flags):
    (tmp_path / "t.csv").write_text(text)
    assert "t.csv has no header" in refusal(tmp_path, "check --data t.csv", flags)


@pytest.mark.parametrize(
    ("names", "flags"),
    [("0,1,2,label", ""), ("0,1,2,3", "--data.labels 3"), ("400,410,420,y", "--data.header")],
)
def test_numbers_can_name_columns(run_on, names, flags):
    content = FRAME.to_csv(index=False, header=names.split(",")).encode()
    run_on(content, flags).assert_same_bits(run_on(CLEAN.encode()))


def test_more_outputs_than_named_classes_are_warned_of(tmp_path, script):
    FRAME.to_csv(tmp_path / "t.csv")
    done = parasol(
        "check --workers 1 --data", tmp_path / "t.csv", "--model", script(nn.Linear(3, 5))
    )
    assert "scores 5 classes" in done.stderr
    assert "names only 3" in done.stderr


def test_columns_are_chosen_by_name_and_a_mark_can_be_given(run_on):
    content = b"id;a;b;c\nA1;1.000;2;3\nA2;1,500;5;6\n"
    for mark, a in [("comma", [1000, 1.5]), ("point", [1, 1500])]:
        run = run_on(content, "--data.labels c,a --data.features b --data.decimal", mark)
        outputs = np.outer([2, 5], run["weights/initial"][:2])
        error = ((outputs - np.array([[3, 6], a]).T) ** 2).mean()
        assert run["evals/test_loss"][0] == pytest.approx(error, rel=1e-6)


def test_ignored_columns_might_as_well_be_absent(run_on):
    cluttered = FRAME.assign(ID=range(20), notes=["fine", ""] * 10).to_csv(index=False)
    run_on(cluttered.encode(), "--data.ignore id,notes").assert_same_bits(run_on(CLEAN.encode()))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--data.ignore wett", "no column 'wett' of data.ignore"),
        ("--data.ignore label", "label is a label"),
        ("--data.ignore wet --data.features count", "data.ignore has no effect"),
    ],
)
def test_ignoring_what_cannot_be_is_refused(tmp_path, flags, message):
    (tmp_path / "table.csv").write_text(CLEAN)
    assert message in refusal(tmp_path, f"check --data table.csv {flags}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;label\n1,234;0\n2;1", "line 2, column 'a': '1,234' is ambiguous"),
        ("a;label\n1.234;0\n2;1", "'1.234' is ambiguous"),
        ("a;b;label\n1.234;0,5;0\n2;1;1", "'1.234' is ambiguous"),
        (
            "a;label\n1,5;0\n2.5;1",
            "a decimal point in line 3 ('2.5') and a decimal comma in line 2",
        ),
        ("a,label\n1,5,0", "line 2 has 3 cells and the header 2"),
        ("a,b,label\n1,2,0\n1,2", "line 3 has 2 cells"),
        ("a,label\n1,0\ninf,1", "line 3, column 'a' has no finite value"),
        ("a,label\n1,cat\n2,NA", "line 3, column 'label' has no finite value"),
        ("a,label\n1,0\nred,0", "holds 'red', which is no number"),
        ("a,label\n1,0\n3,total", "holds the word 'total', and line 2 the number 0"),
        ('a,label\n1,"cat\n2,dog', "line 2 opens a quote"),
        ("a,label\n1,cat\na,label\n2,dog", "line 3"),
        ("a,a,label\n1,2,0", "several columns called 'a'"),
        ("a,price\n1,2", "add --data.labels, from a, price"),
        ("1,2\n3,4", "has no header"),
        ("1,0\na,label\n3,1", "line 1 holds data above the header"),
        ("a,label\n", "no rows"),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, text, message):
    (tmp_path / "table.csv").write_text(text)
    refused = refusal(tmp_path, "check --data table.csv")
    assert "table.csv" in refused
    assert message in refused
