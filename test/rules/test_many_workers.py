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
