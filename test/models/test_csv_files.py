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
    run_on(FORMS[form]).assert_same_bits(train("--model mlp: --workers 1 --data", arrays))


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
        ("customerId", 7 * np.arange(60) ** 2, "--data.standardize", "seems to number the rows"),
        ("n", np.arange(60), "--data.features a,n", None),
        ("age", np.arange(60) // 2, "", None),
        ("income", 7 * np.arange(60) ** 2, "", "from 0 to 24367"),
        ("income", 7 * np.arange(60) ** 2, "--data.standardize", None),
    ],
)
def test_misleading_feature_is_warned_of(tmp_path, column, values, flags, warning):
    frame = pd.DataFrame({"a": np.linspace(0, 1, 60), column: values, "label": ["no", "yes"] * 30})
    frame.to_csv(tmp_path / "t.csv")
    done = parasol("check --data", tmp_path / "t.csv", flags)
    assert warning in done.stderr if warning else done.stderr == ""
    assert f"features           a, {column}\n" in done.stdout
    assert "classes            no, yes\n" in done.stdout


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
        ("a,label\n1,0\n,1", "line 3, column 'a' has no finite value"),
        ("a,label\n1,cat\n2,NA", "line 3, column 'label' has no finite value"),
        ("a,label\nred,0", "holds 'red', which is no number"),
        ("a,b,c,label\nred,1,tall,0", "add to --data.ignore: a, c"),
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
