"""Rules that keep running sums, with enough workers for those to be used."""

import numpy as np

FLAGS = "--problem quadratic --noise 0.1 --workers 40 --cluster heterogeneous --max-commits 300"


def test_the_centre_of_an_ensemble_is_the_mean_of_its_members(train):
    run = train(FLAGS, "--rule ensemble --lr 0.1 --window 1 --max-commits 299")
    members = run["weights/members"].reshape(-1, 2)
    np.testing.assert_allclose(run["weights/final"], members.mean(0), rtol=1e-12)


def test_dana_zero_trains_where_dana_slim_does(train):
    zero, slim = (train(FLAGS, "--rule dana --lr 1e-4", flag) for flag in ("", "--rule.slim"))
    np.testing.assert_allclose(zero["steps/loss"], slim["steps/loss"], rtol=1e-9)


def test_many_peers_log_every_few_points_of_their_mean(train):
    run = train("--problem beale --rule gossip --workers 250 --max-commits 30")
    assert run["trajectory/version"].tolist() == list(range(0, 31, 10))
    np.testing.assert_allclose(run["trajectory/center"][-1], run["weights/final"])


def test_ringleader_waits_for_a_worker_that_is_recalled_as_another_retires(train, images):
    """Worker 0 returns while its data are lent, and gets them back with the borrower's commit."""
    cluster = (
        "--cluster.speeds 0.3,0.37,4,0.23 --cluster.crash 0@0.035..0.036 --on-failure continue"
    )
    flags = "--rule ringleader --model mlp:2 --batch-size 10 --epochs 1 --retire --seed 1 --data"
    run = train(cluster, flags, images(320).folder)
    workers, updated = run["commits/worker"], np.diff(run["commits/version"]) > 0
    assert 0 in workers[: updated.argmax() + 1]
