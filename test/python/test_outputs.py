import os
import shutil
import subprocess
import sys

import pytest

import parasol
from parasol import earlier_output
from parasol.cli import main
from parasol.plotting import PICTURE_FORMATS, render
from parasol.tables import FORMATS
from support import cli

DATA = "a,label\n" + "".join(f"{i % 7 / 7},{i % 2}\n" for i in range(40))


@pytest.fixture
def command(monkeypatch, tmp_path, capsys):
    """Gives the exit code and the complaints, without the cost of a process."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    return lambda *words: (main([str(word) for word in words]), capsys.readouterr().err)


def test_a_runs_files_are_never_replaced(tmp_path, command):
    folder = tmp_path / "data"
    folder.mkdir()
    (folder / "results.csv").write_text(DATA)
    cli.parasol(
        "run --model mlp:2 --keep-checkpoint --out r.h5 --data",
        folder / "results.csv",
        cwd=tmp_path,
    )
    (tmp_path / "link.csv").symlink_to(folder / "results.csv")
    copies = shutil.copy("r.h5", "run.html"), shutil.copy("r.h5.checkpoint", "state.png")
    for name, out in [
        ("table", folder / "results.csv"),
        ("table", "link.csv"),
        ("report", copies[0]),
        ("plot", copies[1]),
    ]:
        before = (tmp_path / out).read_bytes()
        assert command(name, "r.h5", "--force", "--out", out)[0] == 2
        assert (tmp_path / out).read_bytes() == before


@pytest.mark.parametrize("format", FORMATS)
def test_a_table_replaces_an_earlier_one_but_no_document(tmp_path, write_run, command, format):
    run = write_run([0.5], attrs={"warnings": "odd"})
    words, out = ("table", run, "--format", format, "--out", "t"), tmp_path / "t"
    assert command(*words)[0] == 0
    out.chmod(0o600)
    assert command(*words)[0] == 0
    assert out.stat().st_mode & 0o777 == 0o600
    table = out.read_text()
    out.write_text(table + "\nOur own words.\n")
    code, complaint = command(*words)
    assert (code, "--force" in complaint) == (2, True)
    assert out.read_text().endswith("Our own words.\n")
    assert command(*words, "--force")[0] == 0
    assert out.read_text() == table


@pytest.mark.parametrize("format", PICTURE_FORMATS)
def test_our_figures_are_told_from_other_ones(tmp_path, write_run, format):
    figure, path = parasol.plot(write_run([0, 1])), tmp_path / f"a.{format}"
    path.write_bytes(render(figure, format, dpi=20))
    assert earlier_output.is_figure(path)
    figure.savefig(path, dpi=20)
    assert not earlier_output.is_figure(path)


def test_a_report_replaces_only_a_report(tmp_path, write_run, command, monkeypatch):
    for part in ("_charts", "_cluster"):
        monkeypatch.setattr(f"parasol.reporting.{part}", lambda *_: [])
    facts = dict.fromkeys(parasol.reporting.BUILD_FACTS, "") | {"warnings": "an odd column"}
    words = ("report", write_run([0.5], attrs=facts), "--out", "index.html")
    assert [command(*words)[0] for _ in range(2)] == [0, 0]
    assert "an odd column" in (tmp_path / "index.html").read_text()
    (tmp_path / "index.html").write_text("<!doctype html>\n<p>Mine</p>")
    assert command(*words)[0] == 2


def test_a_reproduction_spares_a_report_that_is_not_its_own(tmp_path, command):
    (tmp_path / "report.md").write_text("Mine")
    assert command("reproduce", "hermans2017", "--figure", "1.5", "--out", ".")[0] == 2
    assert os.listdir() == ["report.md"]


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
def test_lost_output_is_a_failure(write_run, redirection):
    words = [sys.executable, "-m", "parasol", "table", write_run([0.5])]
    done = subprocess.run(
        ["sh", "-c", f'exec "$@" {redirection}', "sh", *words],
        cwd=cli.ROOT / "python",
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert done.stderr.startswith("parasol: cannot write the output")
    assert done.stderr.count("\n") == 1


def test_paths_that_are_not_utf_8_survive(tmp_path, write_run, command):
    data = tmp_path / os.fsdecode(b"caf\xe9.csv")
    data.write_text(DATA)
    stored = f"data = 'percent-encoded:{tmp_path}/caf%E9.csv'"
    run = write_run([0.5], config=stored).rename(tmp_path / os.fsdecode(b"\xe9.h5"))
    other = write_run([0.5], config="data = 'other'")
    assert command("table", run, "--force", "--out", data)[0] == 2
    for format in FORMATS:
        assert b"xe9.csv" in parasol.table(run, other, format=format).encode()
    assert command("plot", run, other, "--out", os.fsdecode(b"\xe9.svg"))[0] == 0
    assert os.path.exists(b"\xe9.svg")
