import os
import pty
import subprocess

import h5py
import numpy as np
import pytest

from support.cli import parasol
from support.reference import beale

COLUMNS = {
    "commits": "worker version pulled staleness distance steps norm bytes applied time wall_time",
    "steps": "worker step loss accuracy lr time",
    "evals": "version samples time wall_time test_loss test_accuracy",
}


def test_file_has_the_documented_columns_each_with_a_description(train, images):
    run = train("--rule adag --model mlp:8 --batch-size 5 --window 2 --data", images(60).folder)
    run.assert_whole()
    for group, names in COLUMNS.items():
        assert set(names.split()) <= set(run.table(group))
    with h5py.File(run.path) as file:
        assert all(file[name].attrs["description"] for name in run.data)
        assert "trajectory" not in file
    assert (run.attrs["format_version"], run.status, run.attrs["samples"]) == (2, "finished", 60)
    assert run.attrs["train_seconds"] == run["commits/wall_time"][-1]
    assert set(run["commits/bytes"]) == {4 * (17 * 8 + 9 * 3)}
    assert sorted(path.name for path in run.path.parent.iterdir()) == ["images60", "run0.h5"]


def test_hashes_follow_the_contents(train, images):
    def hashes(flags, **options):
        folder = images(30, **options).folder
        attrs = train(flags, "--data", folder).attrs
        for file in folder.iterdir():
            file.unlink()
        return attrs["data_hash"], attrs["model_hash"]

    data, model = hashes("--model mlp:4")
    assert hashes("--model mlp:4 --seed 1", suffix=".gz") == (data, model)
    other_data, other_model = hashes("--model mlp:5", seed=1)
    assert other_data != data
    assert other_model != model


def test_trajectory_holds_the_centre_and_the_workers_paths(train):
    run = train("--problem beale --workers 1 --window 4 --steps 8")
    path = run.table("trajectory/workers")[["x", "y"]].to_numpy()
    np.testing.assert_allclose(run["trajectory/center"], [[1, 1], path[3], path[7]], atol=1e-15)
    np.testing.assert_allclose(run["steps/loss"][1:], beale(path[:-1].T), rtol=1e-12)


def test_log_every_keeps_every_kth_row(train):
    flags = "--problem beale --window 2 --steps 50"
    whole, thinned = train(flags), train(flags, "--log-every 7")
    for name in ("commits/norm", "steps/loss", "trajectory/center", "trajectory/workers/x"):
        np.testing.assert_array_equal(thinned[name], whole[name][::7])
    thinned.assert_same_bits(whole, ["weights", "evals", "order"])


def test_flags_win_over_toml_and_the_stored_config_runs_again(train, tmp_path):
    config = tmp_path / "run.toml"
    text = 'problem = "beale"\nstart = [-1, 0.5]\nsteps = 1e2\n[rule]\nname = "ADAG"\ngamma = 1\n'
    config.write_text(text.replace("\n", "\r\n"), encoding="utf-8-sig")
    run = train("--keep-checkpoint", config, "--rule.gamma 0.5")
    run.assert_same_bits(
        train("--problem beale --start -1,0.5 --steps 100 --rule adag --rule.gamma 0.5")
    )
    config.write_text(run.attrs["config"])
    run.assert_same_bits(train(config))


@pytest.mark.parametrize("clock", ["sim", "real"])
@pytest.mark.parametrize("rule", ["downpour", "aeasgd", "sync"])
def test_divergence_exits_3_with_step_and_staleness(train, images, clock, rule):
    for task in (["--problem beale --lr 10"], ["--lr 1e30 --epochs 9 --data", images(30).folder]):
        run = train(*task, f"--optimizer sgd --rule {rule} --clock {clock}", code=3)
        assert run.status == "diverged"
        assert "step" in run.stderr
        assert run.attrs["reason"] in run.stderr


def test_a_last_step_into_overflow_is_no_finished_run(train):
    flags = "--problem beale --optimizer sgd --lr 1e200 --workers 1 --steps 1"
    assert train(flags, code=3).status == "diverged"


def test_progress_is_a_bar_on_a_terminal_and_plain_lines_elsewhere(start, tmp_path):
    flags = ("run --clock real --max-time 0.5 --force --out", tmp_path / "run.h5")
    plain = parasol(*flags)
    assert "\r" not in plain.stderr
    assert "test_accuracy" in plain.stdout

    reader, writer = pty.openpty()
    start(*flags, stderr=writer).wait()
    shown = os.read(reader, 100_000).decode(errors="replace")
    os.close(reader)
    os.close(writer)
    assert "\r[" in shown
    for word in ("loss", "accuracy", "staleness", "left"):
        assert word in shown
        assert word in plain.stderr


def test_a_closed_pipe_does_not_stop_the_run(start, tmp_path):
    process = start("run --problem beale --out", tmp_path / "run.h5", stderr=subprocess.PIPE)
    process.stderr.close()
    assert process.wait() == 0


def test_help_is_grouped_and_shows_defaults():
    text = " ".join(parasol("run --help").stdout.split())
    for part in ("Budget:", "Settings of rule adag: --rule.gamma", "in a batch (default 128)"):
        assert part in text
