"""What a command replaces, extends or cannot write."""

import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from support.cli import PATIENCE, Images, Run, command, parasol, refusal, size_limit, wait_until

# Each step multiplies (1, 1) by 1 - 3 lr, which is -1.1 at a rate of 0.7.
DESCENT = "--problem quadratic --start 1,1 --workers 1 --optimizer sgd --log-every 1000 --lr"
ENDLESS = "--problem beale --steps 1e12 --log-every 100000 --eval-every 0"


def contents(path):
    return [Path(f"{path}{end}").read_bytes() for end in ("", ".checkpoint")]


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_run_without_its_checkpoint_is_kept_each_time(start, tmp_path):
    path = tmp_path / "run.h5"

    def interrupted(*words, other_than=None):
        process = start(*words, "--quiet --checkpoint-every 0.05")
        wait_until(
            lambda: (
                path.exists()
                and (attrs := Run(path).attrs)["run_id"] != other_than
                and attrs["samples"] > 0
            )
        )
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 130
        Path(f"{path}.checkpoint").unlink()
        return Run(path).attrs["run_id"], path.read_bytes()

    run_id, first = interrupted("run", ENDLESS, "--out", path)
    run_id, second = interrupted("resume", path, other_than=run_id)
    interrupted("resume", path, other_than=run_id)
    assert [Path(f"{path}.kept-{n}").read_bytes() for n in (1, 2)] == [first, second]


def test_a_diverging_extension_leaves_the_finished_run(train, tmp_path):
    path = train(DESCENT, "0.7 --steps 5 --keep-checkpoint").path
    before = contents(path)
    assert "finished run again" in parasol("resume", path, "--steps 100000", code=3).stderr
    assert contents(path) == before
    assert Run(f"{path}.kept-1").status == "diverged"
    parasol("resume", path, "--steps 8")
    assert Run(path)["weights/final"] == pytest.approx([1.1**8] * 2)
    assert names(tmp_path) == ["run0.h5", "run0.h5.checkpoint", "run0.h5.kept-1"]


def test_a_failed_or_killed_extension_leaves_the_finished_run(train, start, tmp_path):
    path = train(DESCENT, "0.1 --steps 5 --eval-every 0 --keep-checkpoint").path
    before = contents(path)
    parasol("resume", path, "--steps 9", code=1, preexec_fn=size_limit(1000))
    assert contents(path) == before
    assert len(names(tmp_path)) == 2

    process = start("resume", path, "--steps 1e12 --checkpoint-every 0.01 --quiet")
    wait_until(lambda: contents(path)[1] != before[1])
    process.kill()
    process.wait()
    assert contents(f"{path}.replaced") == before
    parasol("resume", f"{path}.replaced", "--steps 8")
    assert Run(f"{path}.replaced")["weights/final"] == pytest.approx([0.7**8] * 2)


def test_force_keeps_the_old_result_until_a_new_one_has_finished(train, tmp_path):
    path = train("--problem beale --steps 5 --keep-checkpoint").path
    before = contents(path)
    for _ in range(2):
        done = parasol("run", DESCENT, "1e200 --force --out", path, code=3)
        assert f"stays as {path}.replaced" in done.stderr
        assert contents(f"{path}.replaced") == before
    path.unlink()
    assert "holds an earlier result" in refusal(tmp_path, "run --problem beale --out", path)
    parasol("run --problem beale --steps 5 --force --out", path)
    assert names(tmp_path) == ["run0.h5"]


def test_no_output_replaces_an_input(train, images, tmp_path):
    folder = images(30).folder
    labels = folder / "train-labels-idx1-ubyte"
    run = train("--keep-checkpoint --data", folder).path
    (tmp_path / "run.toml").write_text('problem = "beale"')
    for words in (
        ("run --data", folder, "--out", labels),
        ("run run.toml --out run.toml",),
        ("replay", run, "--out", labels),
        ("export", run, "--out run0.h5.checkpoint"),
    ):
        assert "would replace" in refusal(tmp_path, *words, "--force")


def test_a_resume_keeps_permissions(train):
    path = train("--problem beale --steps 5 --keep-checkpoint").path
    files = {path: 0o600, Path(f"{path}.checkpoint"): 0o440}
    for file, mode in files.items():
        file.chmod(mode)
    parasol("resume", path, "--steps 9")
    assert {file: file.stat().st_mode & 0o777 for file in files} == files


@pytest.mark.parametrize("name", [b"caf\xe9 100%", "café %41".encode()])
def test_a_path_is_stored_unchanged(tmp_path, name):
    folder = Images(tmp_path / os.fsdecode(name), 30).folder
    options = {"cwd": folder, "errors": "replace"}
    parasol("run --data . --keep-checkpoint --out run.h5", **options)
    parasol("resume run.h5 --epochs 2", **options)
    assert Run(folder / "run.h5").attrs["samples"] == 60
    (tmp_path / "again.toml").write_text(Run(folder / "run.h5").attrs["config"], "utf-8")
    parasol("run again.toml --out again.h5", cwd=tmp_path, errors="replace")


def test_no_file_takes_the_place_of_a_closed_stream(start, tmp_path):
    path = tmp_path / "run.h5"
    process = start("run", ENDLESS, "--out", path, preexec_fn=lambda: os.closerange(0, 3))
    wait_until(path.exists)
    assert {os.readlink(f"/proc/{process.pid}/fd/{n}") for n in range(3)} == {"/dev/null"}
    process.terminate()
    assert process.wait(PATIENCE) == 143
    Run(path).assert_whole()


@pytest.mark.parametrize(
    "words", ["--version", "settings", "run --problem beale --steps 1 --out run.h5"]
)
def test_output_to_a_full_disk_is_a_failure(tmp_path, words):
    with open("/dev/full", "w") as full:
        done = subprocess.run(command(words), stdout=full, stderr=subprocess.PIPE, cwd=tmp_path)
    assert done.returncode == 1
    assert b"cannot write" in done.stderr


@pytest.mark.needs_plain_build
def test_rows_that_cannot_fit_are_refused(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))

    # 100,000 rows of 10,000 doubles.
    words = "run --problem least-squares:10000 --out run.h5"
    assert "need 8 GB" in refusal(tmp_path, words, preexec_fn=limit)
