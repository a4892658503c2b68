import shutil
import signal

import h5py
import pytest

from support.cli import PATIENCE, Run, parasol, refusal, wait_until

REPLAYED = ["weights", "commits", "order"]


def edit_config(path, old, new):
    with h5py.File(path, "r+") as file:
        assert old in file.attrs["config"]
        file.attrs["config"] = file.attrs["config"].replace(old, new)


@pytest.fixture
def kept(train, images):
    """A finished run with its checkpoint."""
    return train("--batch-size 4 --max-commits 30 --keep-checkpoint --data", images(60).folder)


def test_larger_budget_equals_the_longer_run(kept, train, tmp_path):
    moved = (tmp_path / "images60").rename(tmp_path / "moved")
    parasol("resume", kept.path, "--max-commits 50 --data", moved)
    Run(kept.path).assert_same_bits(train("--batch-size 4 --max-commits 50 --data", moved))
    assert "already finished" in parasol("resume", kept.path).stdout
    assert (tmp_path / "run0.h5.checkpoint").exists()


def test_a_met_target_stays_met_until_it_is_raised(train):
    flags = "--problem quadratic --optimizer sgd --lr 0.01"
    run = train(flags, "--target 0.01 --max-time 10 --keep-checkpoint")
    parasol("resume", run.path, "--max-time 30")
    run.assert_same_bits(Run(run.path))
    parasol("resume", run.path, "--target 1e-4")
    Run(run.path).assert_same_bits(train(flags, "--target 1e-4"))


def test_training_at_a_rate_of_zero_is_refused_or_warned_of(train, tmp_path):
    run = train("--problem beale --schedule cosine --steps 10 --keep-checkpoint")
    assert "rate of 0 at 40 samples" in refusal(tmp_path, "resume", run.path, "--steps 20")
    longer = train("--problem beale --schedule cosine --schedule.samples 40 --steps 20")
    assert "rate was 0 after 40 of the 80" in longer.attrs["warnings"]


def test_resume_refuses_changes_and_touches_nothing(kept, images, tmp_path):
    def refused(flags):
        return refusal(tmp_path, "resume", kept.path, flags)

    assert "lr is fixed" in refused("--lr 1")
    assert "only raise" in refused("--max-commits 20")
    assert "had no epochs" in refused("--epochs 5")
    images(60, seed=1)
    assert "the data differ" in refused("--max-commits 50")
    assert "the data differ" in refusal(tmp_path, "replay", kept.path, "--out again.h5")
    images(60)
    edit_config(kept.path, "mlp:128", "mlp:127")
    assert "the model differs" in refused("--max-commits 50")


def test_resume_refuses_a_checkpoint_that_does_not_fit(kept, train, tmp_path):
    checkpoint = tmp_path / "run0.h5.checkpoint"

    def refused():
        return refusal(tmp_path, "resume", kept.path, "--max-commits 90")

    older = kept.path.read_bytes()
    parasol("resume", kept.path, "--max-commits 50")
    kept.path.write_bytes(older)
    assert "older than its checkpoint" in refused()
    checkpoint.write_bytes(checkpoint.read_bytes()[:-100])
    assert "damaged" in refused()
    other = train("--problem beale --keep-checkpoint")
    shutil.copy(f"{other.path}.checkpoint", checkpoint)
    assert "another run" in refused()
    checkpoint.unlink()
    assert "--keep-checkpoint" in refused()


def test_another_build_resumes_with_a_warning(kept):
    assert "bits may differ" not in parasol("resume", kept.path, "--max-commits 40").stderr
    with h5py.File(kept.path, "r+") as file:
        file.attrs["build_hash"] = "another"
    assert "bits may differ" in parasol("resume", kept.path, "--max-commits 50").stderr


def test_newer_format_is_refused(kept, tmp_path):
    with h5py.File(kept.path, "r+") as file:
        file.attrs["format_version"] += 1
    assert "use a newer one" in refusal(tmp_path, "resume", kept.path)


def test_resume_without_a_checkpoint_starts_over(start, train, tmp_path):
    path, flags = tmp_path / "killed.h5", "--problem tridiagonal:50000 --steps 1500"
    process = start("run", flags, "--quiet --out", path)
    wait_until(path.exists)
    process.kill()
    process.wait()
    assert "lr is fixed" in refusal(tmp_path, "resume", path, "--lr 1")
    assert "starting over" in parasol("resume", path).stderr
    Run(path).assert_same_bits(train(flags))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_run_cut_short_replays_as_far_as_its_log_goes(start, tmp_path, number):
    path, again = tmp_path / "run.h5", tmp_path / "again.h5"
    flags = "--problem tridiagonal:9999 --rule aeasgd --steps 1e9 --checkpoint-every 0.1"
    process = start("run", flags, "--clock real --quiet --out", path)
    wait_until((tmp_path / "run.h5.checkpoint").exists)
    process.send_signal(number)
    process.wait(PATIENCE)
    parasol("replay", path, "--out", again)
    Run(path).assert_same_bits(Run(again), REPLAYED)
    assert Run(again).status == "interrupted"
    assert "is a replay" in parasol("resume", again, code=2).stderr


def test_replay_may_evaluate_and_log_more_often(train, tmp_path):
    flags = "--problem beale --noise 1 --steps 200 --clock real --target 1e-9 --eval-every 400"
    run, again = train(flags, "--log-every 9"), tmp_path / "again.h5"
    parasol("replay", run.path, "--eval-every 10 --log-every 1 --threads 5 --out", again)
    replay = Run(again)
    run.assert_same_bits(replay, ["weights", "order"])
    assert (replay["evals/loss"][::40] == run["evals/loss"]).all()
    assert (replay["commits/norm"][::9] == run["commits/norm"]).all()


def test_replay_of_a_run_with_a_target_needs_no_evaluations(train, tmp_path):
    run, again = train("--problem quadratic --lr 0.1 --target 0.1"), tmp_path / "again.h5"
    parasol("replay", run.path, "--eval-every 0 --out", again)
    run.assert_same_bits(Run(again), REPLAYED)


def test_replay_names_the_first_version_that_differs(train, tmp_path):
    run = train("--problem beale --workers 1 --schedule step --schedule.every 17")
    edit_config(run.path, "factor = 0.1", "factor = 0.2")
    message = parasol("replay", run.path, "--out", tmp_path / "again.h5", code=1).stderr
    assert "version 18 of the centre is the first that differs" in message
    assert Run(tmp_path / "again.h5").status == "failed"


def test_replay_refuses_an_edited_order_and_its_own_file(kept, tmp_path):
    assert "another name" in refusal(tmp_path, "replay", kept.path, "--force --out", kept.path)
    with h5py.File(kept.path, "r+") as file:
        file["commits/worker"][7] += 1
    assert "from row 7" in refusal(tmp_path, "replay", kept.path, "--out again.h5")


@pytest.mark.parametrize("clock", ["sim", "real"])
@pytest.mark.parametrize("steps", [1, 100])
def test_diverged_run_diverges_again_in_replay(train, tmp_path, clock, steps):
    flags = f"--problem beale --optimizer sgd --lr 1e200 --steps {steps} --clock {clock}"
    run, again = train(flags, code=3), tmp_path / "again.h5"
    parasol("replay", run.path, "--out", again, code=3)
    run.assert_same_bits(Run(again), REPLAYED)
    assert Run(again).attrs["reason"] == run.attrs["reason"]
    # As if it had been killed just before it deleted its checkpoint.
    (tmp_path / "run0.h5.checkpoint").touch()
    parasol("resume", run.path, code=3)
    assert not (tmp_path / "run0.h5.checkpoint").exists()
