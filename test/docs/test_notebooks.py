"""The notebooks in a real kernel, on data of our own and with fewer steps."""

import re

import nbformat
import pytest
from nbclient import NotebookClient

import parasol
from support.cli import PARASOL, ROOT, Images

pytestmark = pytest.mark.needs_plain_build

SMALL = {
    "slow_links": "TEXT, STEPS, RATES, SEEDS = 'text.txt', 24, [0.003, 0.01], [1]",
    "federated": "DATA, CLIENTS, ROUNDS, RATES, SEEDS = 'images', 30, 3, [0.02, 0.2], [1]",
    "own_rule": "TEXT, STEPS = 'text.txt', 4\n"
    "CHANGES = dict(steps=48, workers=2, lr=[0.001, 0.01], seed=1)",
}


def execute(book, folder):
    """Returns the outputs of each cell of code."""
    NotebookClient(book, timeout=600, resources={"metadata": {"path": folder}}).execute()
    return [cell.outputs for cell in book.cells if cell.cell_type == "code"]


@pytest.fixture(autouse=True)
def _kernel(tmp_path, monkeypatch):
    monkeypatch.setenv("PARASOL_BINARY", PARASOL)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "jupyter"))


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("docs/notebooks/*.ipynb")))
def test_a_notebook_ends_in_a_figure_and_a_table(tmp_path, name):
    (tmp_path / "text.txt").write_text("".join(f"{n} squared is {n * n}. " for n in range(900)))
    Images(tmp_path / "images", 400)
    book = nbformat.read(ROOT / f"docs/notebooks/{name}.ipynb", as_version=4)
    (parameters,) = (cell for cell in book.cells if "parameters" in cell.metadata.get("tags", ()))
    parameters.source += "\n" + SMALL[name]
    book.cells.append(nbformat.v4.new_code_cell("len(figure.axes)"))
    *outputs, (panels,) = execute(book, tmp_path)

    assert panels.data["text/plain"] == "2"
    shown = [output.get("data", {}) for cell in outputs for output in cell]
    assert any("image/png" in data for data in shown)
    for part in ("<table>", '<progress value="1.000"'):
        assert any(part in data.get("text/html", "") for data in shown)
    assert not any("FAILED" in data.get("text/plain", "") for data in shown)
    assert b"/FontFile2" in (tmp_path / f"{name}.pdf").read_bytes()
    runs = parasol.load(tmp_path / name)
    rows = re.search(r"midrule\n(.*)\\bottomrule", (tmp_path / f"{name}.tex").read_text(), re.S)[1]
    assert len(rows.splitlines()) == len(runs.groups) > 2
    for run in runs if name != "federated" else ():
        assert run.column("test_loss")[-1] < 0.8 * run.column("test_loss")[0]
    if name == "own_rule":
        first = parasol.Run(tmp_path / "first.h5")
        assert first.column("commits/bytes")[0] == pytest.approx(first.model_bytes / 32, rel=0.03)


def test_a_job_shows_a_live_curve_while_other_cells_run(tmp_path):
    start = (
        "import parasol, time\n"
        "job = parasol.run(problem='beale', clock='real', max_time=1000, log_every=1000,\n"
        "                  eval_seconds=0.2, name='<b>', out='a.h5', wait=False)\n"
        "job"
    )
    stop = "assert job.status == 'running'\njob.stop()\ntime.sleep(5)"
    book = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, (start, stop))))
    (shown,), _ = execute(book, tmp_path)
    assert shown.data["text/html"].count("<b>") == 1
    assert re.search('<b>stopped</b>.*<img alt="live curve"', shown.data["text/html"])
