"""The setting log, as the tools' own readers see it."""

import json
import signal
import socket

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data

import parasol
from support import cli

FLAGS = "--problem beale --noise 1 --cluster stragglers --steps 300"


def events(folder):
    return EventAccumulator(str(folder), size_guidance={"scalars": 0, "histograms": 0}).Reload()


def assert_same_numbers(folder, file):
    found = events(folder)
    for name in ("evals/gap", "evals/grad_norm"):
        assert [e.value for e in found.Scalars(name)] == file[name].astype(np.float32).tolist()
        assert [e.step for e in found.Scalars(name)] == file["evals/samples"].tolist()
    return found


def test_tensorboard_finds_the_numbers_of_the_run_file(tmp_path, train):
    cli.parasol("run", FLAGS, "--log tensorboard --out a.h5", cwd=tmp_path)
    file = cli.Run(tmp_path / "a.h5")
    file.assert_same_bits(train(FLAGS))
    found = assert_same_numbers(tmp_path / "tensorboard/a", file)
    times = np.array([event.wall_time for event in found.Scalars("evals/gap")])
    assert times - times[0] == pytest.approx(file["evals/time"], abs=1e-5)
    counts = np.zeros(1000, dtype=int)
    for event in found.Histograms("commits/staleness"):
        own = event.histogram_value
        np.add.at(counts, np.floor(own.bucket_limit).astype(int), np.array(own.bucket, dtype=int))
    assert counts.tolist() == np.bincount(file["commits/staleness"], minlength=1000).tolist()
    (content,) = found.PluginTagToContent("hparams").values()
    settings = parse_session_start_info_plugin_data(content).hparams
    assert (settings["rule"].string_value, settings["noise"].number_value) == ("downpour", 1)

    cli.parasol("run", FLAGS, "--seed 5 --log tensorboard --force --out a.h5", cwd=tmp_path)
    assert_same_numbers(tmp_path / "tensorboard/a", cli.Run(tmp_path / "a.h5"))
    cli.parasol("replay a.h5 --out again.h5", cwd=tmp_path)
    assert not (tmp_path / "tensorboard/again").exists()


def test_a_log_grows_while_its_run_lasts_and_outlives_a_kill(tmp_path, start):
    flags = "--clock real --max-time 6 --eval-seconds 0.2 --log-every 1000 --checkpoint-every 0.5"
    process = start("run --problem beale --log tensorboard", flags, "--out", tmp_path / "a.h5")
    folder = tmp_path / "tensorboard/a"
    cli.wait_until(lambda: folder.is_dir() and "steps/loss" in events(folder).Tags()["scalars"])
    process.send_signal(signal.SIGKILL)
    process.communicate()
    cli.parasol("resume", tmp_path / "a.h5")
    assert_same_numbers(folder, cli.Run(tmp_path / "a.h5"))


def test_a_sweep_logs_its_runs_and_trials_once_and_redoes_none(tmp_path):
    plan = {"problem": "beale", "steps": 50, "grid": {"lr": [0.1, 0.2]}, "tune": {"axes": ["lr"]}}
    before = parasol.sweep(plan, out=tmp_path)
    for _ in range(2):
        runs = parasol.sweep(plan, out=tmp_path, log="tensorboard")
    assert runs[0].attrs["run_id"] == before[0].attrs["run_id"]
    for run in (*runs, *runs.trials):
        name = run.path.relative_to(tmp_path).with_suffix("")
        assert_same_numbers(tmp_path / "tensorboard" / name, cli.Run(run.path))


def wandb_history(folder):
    from wandb.proto.wandb_internal_pb2 import Record

    (path,) = folder.glob("wandb/offline-run-*/*.wandb")
    # A LevelDB log: after 7 bytes, blocks of 32 KiB with chunks of checksum, length, kind and data.
    content, place, record, rows = path.read_bytes(), 7, b"", []
    while place + 7 <= len(content):
        if (left := -place % 32768) and left < 7:
            place += left
        length, kind = int.from_bytes(content[place + 4 : place + 6], "little"), content[place + 6]
        record += content[place + 7 : (place := place + 7 + length)]
        if kind in (1, 4):
            items = Record.FromString(record).history.item
            rows.append({i.key or ".".join(i.nested_key): json.loads(i.value_json) for i in items})
            record = b""
    return list(filter(None, rows))


@pytest.fixture
def no_account(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("WANDB_API_KEY", "WANDB_MODE", "NETRC"):
        monkeypatch.delenv(name, raising=False)
    # A port of our own, on which nothing listens.
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{taken.getsockname()[1]}")
        yield


def test_weights_and_biases_offline(tmp_path, monkeypatch, no_account):
    monkeypatch.setenv("WANDB_MODE", "offline")
    cli.parasol("run", FLAGS, "--log wandb --out a.h5", cwd=tmp_path)
    cli.parasol("log a.h5 --to wandb", cwd=tmp_path)
    rows, file = wandb_history(tmp_path), cli.Run(tmp_path / "a.h5")
    assert [row["evals/gap"] for row in rows] == file["evals/gap"].tolist()
    assert [row["time"] for row in rows] == file["evals/time"].tolist()


def test_a_tool_that_cannot_be_used_stops_a_run_before_it_begins(tmp_path, no_account):
    done = cli.parasol("run", FLAGS, "--log wandb --out a.h5", cwd=tmp_path, code=2)
    assert "WANDB_MODE=offline" in done.stderr
    assert not (tmp_path / "a.h5").exists()
