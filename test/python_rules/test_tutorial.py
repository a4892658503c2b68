"""The tutorial's cells as they are printed, on a text of our own and with fewer steps."""

import pytest

import parasol
from support.cli import ROOT
from support.manual import blocks

pytestmark = pytest.mark.needs_plain_build

SHORTENED = {
    '"steps": 100': '"steps": 4',
    'out="compare"': 'steps=48, workers=2, lr=[0.001, 0.01], seed=1, out="compare"',
}


def test_it_ends_in_a_comparison(tmp_path, monkeypatch):
    monkeypatch.setenv("PARASOL_DATA", str(tmp_path))
    (tmp_path / "tiny-shakespeare").mkdir()
    text = "".join(f"{n} squared is {n * n}. " for n in range(500))
    (tmp_path / "tiny-shakespeare/input.txt").write_text(text)
    cells = "".join(cell for kind, _, cell in blocks(ROOT / "docs/tutorial.md") if kind == "python")
    for long, short in SHORTENED.items():
        assert long in cells
        cells = cells.replace(long, short)
    names = {"__name__": "notebook"}
    exec(cells, names)

    first = names["run"]
    assert first.column("commits/bytes")[0] == pytest.approx(first.model_bytes / 32, rel=0.03)
    runs = parasol.load("compare")
    assert {run.settings["rule"] for run in runs} == {"signs", "diloco", "streaming-diloco"}
    for run in runs:
        assert run.column("evals/test_loss")[-1] < 0.8 * run.column("evals/test_loss")[0]
    assert (tmp_path / "bytes.pdf").read_bytes().startswith(b"%PDF")
