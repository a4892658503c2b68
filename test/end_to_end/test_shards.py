import numpy as np
import pytest

from support.cli import Run, parasol, refusal, window_for

THESIS = ["downpour", "agn", "adag", "dynsgd", "aeasgd", "easgd", "averaging", "sync"]


@pytest.mark.parametrize("rule", THESIS)
def test_shards_change_nothing_that_a_rule_computes(train, rule):
    flags = f"--rule {rule} --window {window_for(rule, 3)} --problem tridiagonal:20 --noise 1"
    one, three = (train(flags, "--steps 40 --lr 0.01 --servers", n) for n in ("1", "3"))
    for name in one.data:
        if not name.endswith(("wall_time", "hash")):
            np.testing.assert_allclose(three[name], one[name], rtol=1e-12, atol=1e-14, err_msg=name)


def test_a_plane_may_be_cut_in_two(train):
    flags = "--problem beale --steps 20"
    train(flags, "--servers 2").assert_same_bits(train(flags), ["weights", "trajectory", "evals"])


def test_each_simulated_shard_has_its_own_link_and_cpu(train):
    run = train(
        "--problem tridiagonal:100 --workers 1 --steps 1 --servers 4 --cluster.jitter 0",
        "--cluster.step-time 1 --cluster.bandwidth 100 --cluster.server-time 2",
    )
    assert run["commits/time"][0] == pytest.approx(25 * 8 / 100 + 1 + 25 * 8 / 100 + 2 / 4)


def test_a_sharded_run_resumes_to_the_same_bits(train):
    flags = "--rule easgd --problem tridiagonal:20 --noise 1 --servers 3 --cluster.latency 0.003"
    cut = train(flags, "--max-commits 30 --keep-checkpoint")
    parasol("resume", cut.path, "--max-commits 70 --quiet")
    Run(cut.path).assert_same_bits(train(flags, "--max-commits 70"), ["weights", "order"])


@pytest.mark.parametrize(
    ("flags", "reason"),
    [("--servers 3", "cannot share 2 weights"), ("--servers 2 --rule sync --clip-norm 1", "whole")],
)
def test_what_cannot_be_sharded_is_refused(tmp_path, flags, reason):
    assert reason in refusal(tmp_path, "run --problem beale --out a.h5", flags)


@pytest.mark.parametrize("rule", ["downpour", "aeasgd", "sync"])
@pytest.mark.parametrize("crashes", ["1@0.05", "1@0.05,2@0.11..0.3", "0@0.02..0.1,3@0.4"])
def test_survivors_take_over_the_data_of_crashed_workers(train, images, tmp_path, rule, crashes):
    flags = f"--rule {rule} --model mlp:5 --batch-size 4 --epochs 6 --retire --servers 2"
    whole = train("--data", images(103).folder, flags)
    run = train(
        "--data", images(103).folder, flags, "--on-failure continue --cluster.crash", crashes
    )
    assert run.attrs["samples"] == whole.attrs["samples"] == run["workers/samples"].sum()
    assert run["workers/samples"].max() > whole["workers/samples"].max()
    parasol("replay", run.path, "--quiet --out", tmp_path / "again.h5")
