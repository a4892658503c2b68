"""Scenarios of lost work: stopping, repeating and sharing a sweep."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import h5py
import pytest

from support.archives import unpack
from support.cli import (
    LIBRARIES,
    PATIENCE,
    ROOT,
    Images,
    Run,
    parasol,
    refusal,
    size_limit,
    wait_until,
)
from support.nodes import children_of, is_gone
from support.sweeps import TINY, manifest, runs, stamps, sweep

# Its last run lasts long enough to be stopped.
SIX = """
problem = "quadratic"
noise = 1
log-every = 1000
eval-every = 0
[[paired]]
steps = [5, 6, 7, 8, 9, 60000]
"""
ENDLESS = "--problem quadratic --max-time 1e9 --log-every 1000000 --eval-every 0 --window 1000"


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_sweep_stopped_in_its_sixth_run_finishes_only_that(tmp_path, start, train, how):
    (tmp_path / "sweep.toml").write_text(SIX)
    flags = "--threads 1 --checkpoint-every 0.05 --out"
    process = start("sweep", tmp_path / "sweep.toml", flags, tmp_path / "out")
    wait_until(lambda: list(tmp_path.glob("out/runs/*60000*.checkpoint")))
    (child,) = children_of(process)
    process.send_signal(how)
    assert process.wait(PATIENCE) == (130 if how == signal.SIGINT else -how)
    wait_until(lambda: is_gone(child))
    assert "5 finished, 1 cut" in parasol("status", tmp_path / "out").stdout

    (sixth,) = tmp_path.glob("out/runs/*60000*.h5")
    run_id = Run(sixth).attrs["run_id"]
    five = {path: stamp for path, stamp in stamps(tmp_path).items() if path != sixth}
    sweep(tmp_path, text=SIX)
    assert len(five) == 5
    assert five.items() < stamps(tmp_path).items()
    assert Run(sixth).attrs["run_id"] == run_id
    whole = train("--problem quadratic --noise 1 --log-every 1000 --eval-every 0 --steps 60000")
    Run(sixth).assert_same_bits(whole)
    left = {path.suffix for path in (tmp_path / "out").rglob("*") if path.is_file()}
    assert left == {".h5", ".json"}


@pytest.mark.parametrize("keep", [False, True])
def test_a_repeat_tidies_after_a_kill_that_fell_just_as_a_run_ended(tmp_path, keep):
    sweep(tmp_path, TINY, f"--keep-checkpoint={keep}")
    (run,) = runs(tmp_path)
    checkpoint = Path(f"{run.path}.checkpoint")
    for path in checkpoint, f"{run.path}.lock", tmp_path / f"out/claims/{run.attrs['identity']}.0":
        Path(path).touch()
        os.utime(path, (0, 0))
    before = stamps(tmp_path)
    sweep(tmp_path, TINY)
    assert stamps(tmp_path) == before
    left = {path for path in (tmp_path / "out").glob("*/*") if path != run.path}
    assert left == ({checkpoint} if keep else set())


def test_only_what_decides_a_result_makes_a_new_run(tmp_path):
    folder = Images(tmp_path / "images", 60).folder

    def added(*words):
        before = stamps(tmp_path)
        sweep(tmp_path, "--rule agn,adag", *words)
        assert before.items() <= stamps(tmp_path).items()
        return len(stamps(tmp_path)) - len(before)

    assert added("--data", folder) == 2
    assert added("--data", folder, "--threads 1 --checkpoint-every 9 --lr 1e-3 --seed 0") == 0
    assert added("--data", folder, "--seed 0,1") == 2
    moved = folder.rename(tmp_path / "moved")
    assert added("--data", moved, "--seed 0,1") == 0
    assert added("--data", moved, "--model mlp:7") == 2
    assert added("--data", moved, "--rule.gamma 1") == 1
    Images(moved, 60, seed=1)
    assert added("--data", moved) == 2
    table = parasol("table", tmp_path / "out", "--format csv")
    assert [line.split(",")[:2] for line in table.stdout.splitlines()[1:]] == [
        ["agn", "1"],
        ["adag", "1"],
    ]
    assert "7 run files of earlier settings" in table.stderr


def test_a_rules_hash_follows_its_code(tmp_path, train):
    """The build hashes each rule, and the run's identity includes that."""
    rules = shutil.copytree(ROOT / "optimizers", tmp_path / "optimizers") / "rules"

    def hashes():
        script = ROOT / "cmake/WriteBuildInfo.cmake"
        words = [f"-DSOURCE_DIR={tmp_path}", f"-DOUTPUT={tmp_path}/info", "-P", script]
        subprocess.run(["cmake", *words], check=True)
        return dict(re.findall(r'/(\w+)\.cpp", "(\w+)"', (tmp_path / "info").read_text()))

    def changed_by(path, old, new):
        before = hashes()
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
        return {name for name, value in hashes().items() if value != before[name]}

    assert train(TINY, "--rule adag").attrs["rule_hash"] == hashes()["adag"]
    assert changed_by(rules / "../passes/adag_factor.hpp", "gamma + 1", "gamma + 2") == {"adag"}
    assert changed_by(rules / "agn.hpp", "= 1 /", "= 2 /") == {"agn", "adag"}
    assert changed_by(rules / "agn.hpp", "/// Commits", "/// Sends") == set()
    assert "downpour" in changed_by(rules / "../rule.cpp", "pulled(), 1)", "pulled(), 2)")


FAILING = """
problem = "quadratic"
workers = 1
steps = 3000
[grid]
seed = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
cluster.crash = ["0@1000", "0@1"]
[[exclude]]
cluster.crash = "0@1"
seed = [3, 4, 5, 6, 7, 8, 9, 10]
"""


def test_four_processes_share_a_sweep_with_two_failing_runs(tmp_path, start):
    (tmp_path / "sweep.toml").write_text(FAILING)
    words = ("sweep", tmp_path / "sweep.toml", "--threads 1 --out", tmp_path / "out")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    processes = [start(*words, **pipes) for _ in range(4)]
    outputs = [process.communicate(timeout=PATIENCE) for process in processes]
    assert [process.returncode for process in processes] == [1] * 4
    for _, errors in outputs:
        assert errors.count("failed: every worker has crashed") == 2
    assert sum(int(re.search(r"(\d+) started here", out)[1]) for out, _ in outputs) == 12
    assert sorted(run.status for run in runs(tmp_path)) == ["failed"] * 2 + ["finished"] * 10
    status = parasol("status", tmp_path / "out").stdout
    assert "10 finished, 2 failed" in status
    assert status.count("every worker has crashed") == 2
    assert "2/2 failed" in parasol("table", tmp_path / "out").stdout

    before = stamps(tmp_path)
    parasol(*words, code=1)
    assert stamps(tmp_path) == before
    assert "2 started here" in parasol(*words, "--retry-failed", code=1).stdout


def test_another_machines_claim_holds_until_it_expires(tmp_path):
    sweep(tmp_path, TINY, "--seed 1,2 --slurm")
    first = manifest(tmp_path)["runs"][0]
    claim = tmp_path / f"out/claims/{first['identity']}.0"
    claim.write_text("77 elsewhere 600\n")
    assert "1 finished, 1 running" in sweep(tmp_path, TINY, "--seed 1,2 --no-wait").stdout
    assert "process 77 on elsewhere" in parasol("status", tmp_path / "out").stdout

    os.utime(claim, (time.time() - 598,) * 2)
    (tmp_path / f"out/{first['file']}.lock").write_text("78 elsewhere\n")
    no_locks = {**os.environ, "LD_PRELOAD": str(LIBRARIES / "libparasol_no_locks.so")}
    done = parasol("sweep", TINY, "--seed 1,2 --out", tmp_path / "out", env=no_locks)
    assert "2 finished" in done.stdout
    assert not list(tmp_path.glob("out/claims/*"))


def test_a_frozen_process_keeps_its_run(tmp_path, start):
    words = ("sweep", ENDLESS, "--claim-seconds 2 --out", tmp_path / "out")
    owner = start(*words)
    wait_until(lambda: stamps(tmp_path))
    owner.send_signal(signal.SIGSTOP)
    os.utime(next(tmp_path.glob("out/claims/*")), (0, 0))
    assert "1 running, 0 started" in parasol(*words, "--no-wait").stdout.replace(";", ",")


@pytest.mark.parametrize(
    ("how", "cause", "state"),
    [(signal.SIGSEGV, "crashed: Segmentation", "1 failed"), (signal.SIGKILL, "killed", "1 cut")],
)
def test_a_run_that_dies_takes_no_other_with_it(tmp_path, start, how, cause, state):
    flags = "--problem quadratic --window 1000 --log-every 1000000 --eval-every 0 --threads 1"
    process = start(
        "sweep", flags, "--steps 1e12,5 --out", tmp_path / "out", stderr=subprocess.PIPE, text=True
    )
    wait_until(lambda: stamps(tmp_path))
    os.kill(children_of(process)[0], how)
    assert cause in process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 1
    assert f"1 finished, {state}" in parasol("status", tmp_path / "out").stdout


@pytest.mark.parametrize(
    ("flags", "at_once"), [("", 3), ("--memory 0.07", 2), ("--clock real", 1)], ids=str
)
def test_runs_fill_the_threads_within_the_memory(tmp_path, start, flags, at_once):
    process = start("sweep", ENDLESS, "--seed 1..5 --threads 3", flags, "--out", tmp_path / "out")
    wait_until(lambda: len(stamps(tmp_path)) >= at_once)
    assert len(children_of(process)) == at_once


def test_a_changed_run_file_is_never_served(tmp_path):
    sweep(tmp_path, TINY, "--keep-checkpoint")
    (path,) = stamps(tmp_path)
    parasol("resume", path, "--steps 40")
    assert "holds another run" in sweep(tmp_path, TINY, code=1).stderr
    assert "1/1 failed" in parasol("table", tmp_path / "out").stdout
    with h5py.File(path) as file:
        assert file.attrs["samples"] == 4 * 40
    path.write_bytes(path.read_bytes()[:2000])
    assert "damaged" in parasol("status", tmp_path / "out").stdout
    assert "1/1 failed" in parasol("table", tmp_path / "out").stdout


@pytest.mark.parametrize(
    ("content", "message"), [("{", "is damaged"), ('{"parasol_sweep_format": 2}', "a newer one")]
)
def test_a_strange_manifest_is_left_alone(tmp_path, content, message):
    (tmp_path / "sweep.json").write_text(content)
    for words in (f"sweep {TINY} --out .", "status .", "table ."):
        assert message in refusal(tmp_path, words)


def test_a_full_disk_fails_no_run_for_good(tmp_path):
    words = ("sweep", TINY, "--seed 1..3 --quiet --out", tmp_path / "out")
    assert "repeat the sweep" in parasol(*words, code=1, preexec_fn=size_limit(20_000)).stderr
    assert "3 finished" in parasol(*words).stdout


def test_a_run_that_starts_over_keeps_its_earlier_file(tmp_path):
    sweep(tmp_path, TINY)
    (path,) = stamps(tmp_path)
    with h5py.File(path, "r+") as file:
        file.attrs["status"] = "running"
    before = path.read_bytes()
    assert "1 finished; 1 started" in sweep(tmp_path, TINY).stdout
    assert Path(f"{path}.kept-1").read_bytes() == before


def test_runs_that_are_done_again_are_explained_and_kept(tmp_path):
    flags = (TINY, "--clock real --seed 1,2 --threads")
    assert "done again" not in sweep(tmp_path, *flags, 1).stderr
    before, listing = stamps(tmp_path), (tmp_path / "out/sweep.json").read_text()
    assert "0 started" in sweep(tmp_path, *flags, 1).stdout
    message = sweep(tmp_path, *flags, 3).stderr
    assert re.search(r"2 runs are done again, .* differ in threads\n", message)
    assert before.items() < stamps(tmp_path).items()
    assert (tmp_path / "out/sweep.json.kept-1").read_text() == listing
    assert sorted(run.config["threads"] for run in runs(tmp_path)) == [1, 1, 3, 3]
    assert "0 started" in sweep(tmp_path, *flags, 3).stdout


def test_another_sweeps_runs_are_not_taken_for_earlier_ones(tmp_path):
    sweep(tmp_path, TINY, "--workers 2")
    other = tmp_path / "other"
    (other / "out").mkdir(parents=True)
    (other / "out/runs").symlink_to(tmp_path / "out/runs")
    assert "done again" not in sweep(other, TINY, "--workers 3").stderr
    message = sweep(tmp_path, TINY, "--workers 2 --window 4").stderr
    assert re.search(r"done again, .* differ in window\n", message)


@pytest.mark.parametrize("same_code", [True, False])
def test_a_run_that_other_code_began_passes_for_neither(tmp_path, start, same_code):
    process = start("sweep", ENDLESS, "--out", tmp_path / "out")
    wait_until(lambda: stamps(tmp_path))
    process.terminate()
    process.wait(PATIENCE)
    (path,) = stamps(tmp_path)
    if not same_code:
        with h5py.File(path, "r+") as file:
            file.attrs["deciding"] = file.attrs["deciding"].replace('_hash = "', '_hash = "0')
    process = start("resume", path)
    wait_until(lambda: Run(path).status == "running")
    process.terminate()
    process.wait(PATIENCE)
    assert ("1 cut" if same_code else "another run") in parasol("status", tmp_path / "out").stdout


def test_resume_finishes_the_tuning_of_an_earlier_version(tmp_path):
    unpack("format-1.tar.xz", tmp_path)
    folder = (tmp_path / "sweep").rename(tmp_path / "out")
    results, listing = runs(tmp_path), manifest(tmp_path)
    choices, listing["choices"] = listing["choices"], []
    # As that version left a sweep that was cut during its trials.
    for entry in listing["runs"]:
        if not entry["trial"]:
            del entry["file"], entry["identity"], entry["settings"]["lr"]
    (folder / "sweep.json").write_text(json.dumps(listing))
    for run in *results, runs(tmp_path, "trials")[0]:
        run.path.unlink()
    assert "8 finished, 2 diverged; 5 started" in parasol("resume", folder).stdout
    assert [c["values"] for c in manifest(tmp_path)["choices"]] == [c["values"] for c in choices]
    for old, new in zip(results, runs(tmp_path), strict=True):
        assert new["weights/final"] == pytest.approx(old["weights/final"], rel=1e-9)
    sweep(tmp_path, TINY)
    assert json.loads((folder / "sweep.json.kept-1").read_text())["run_format"] == 1


def test_resume_finishes_a_sweep_of_an_earlier_version(tmp_path):
    unpack("format-1.tar.xz", tmp_path)
    folder = tmp_path / "sweep"
    cut, pending = (Run(path) for path in sorted(folder.glob("runs/*.h5"))[:2])
    pending.path.unlink()
    with h5py.File(cut.path, "r+") as file:
        file.attrs["status"] = "running"
    assert "8 finished, 2 diverged; 2 started" in parasol("resume", folder).stdout
    for run in cut, pending:
        assert Run(run.path)["weights/final"] == pytest.approx(run["weights/final"], rel=1e-9)
    sweep(tmp_path, TINY)
    assert "repeat the sweep" in refusal(tmp_path, "resume out")
