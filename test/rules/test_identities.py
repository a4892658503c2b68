"""The special cases in which a later rule is a simpler one."""

import numpy as np
import pytest
import torch

from parasol import load
from support.cli import parasol, refusal
from support.reference import beale_gradient, flat, torch_loss, torch_mlp

LR = 2e-3
BEALE = f"--problem beale --optimizer sgd --lr {LR}"
UNEVEN = "--noise 0.5 --cluster.speeds 1,0.8,0.45,0.1 --max-commits 120"
EVEN = "--noise 0.5 --cluster identical --max-commits 120"
ALONE = "--noise 0.5 --workers 1 --steps 50"
NESTEROV = "downpour --optimizer.momentum 0.9 --optimizer.nesterov"


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    ("rule", "simpler", "cluster"),
    [
        ("asgd --window 3", "downpour --window 3", UNEVEN),
        ("local-sgd --window 3", "averaging --window 3", UNEVEN),
        ("fedavg --window 3", "averaging --window 3", UNEVEN),
        ("local-sgd", "sync", UNEVEN),
        ("asgd --server-optimizer sgd", "asgd", UNEVEN),
        ("ssp --server-optimizer sgd", "ssp", UNEVEN),
        ("ssp --rule.bound 1e9", "asgd", UNEVEN),
        ("dcasgd --rule.lambda 0", "asgd", UNEVEN),
        ("dcasgd --rule.lambda 2", "asgd", ALONE),
        ("dana --rule.slim", NESTEROV, ALONE),
        ("slowmo --rule.momentum 0 --rule.outer-lr 1 --window 3", "local-sgd --window 3", UNEVEN),
        ("diloco --rule.momentum 0 --rule.outer-lr 1 --window 3", "local-sgd --window 3", UNEVEN),
        ("fedbuff --rule.buffer 1 --rule.power 0", "asgd", UNEVEN),
        ("ringmaster --rule.threshold 1e9", "asgd", UNEVEN),
        ("ringmaster --rule.threshold 1e9 --rule.restart", "asgd", UNEVEN),
        ("rennala --rule.batch 1", "ringmaster --rule.threshold 1", UNEVEN),
        ("delay-adaptive", "asgd", EVEN),
        ("ensemble --window 3", "asgd --window 3", ALONE),
    ],
)
def test_two_rules_take_the_same_path(train, rule, simpler, cluster):
    ours, theirs = (train(BEALE, cluster, "--rule", name) for name in (rule, simpler))
    assert len(theirs["trajectory/center"]) > 15
    assert_close(ours["trajectory/center"], theirs["trajectory/center"])


def test_a_round_cut_short_moves_diloco_as_it_does_local_sgd(train):
    flags = BEALE, "--noise 1 --window 3 --max-commits 10 --rule"
    ours = train(*flags, "diloco --rule.momentum 0 --rule.outer-lr 1")
    assert_close(ours["weights/final"], train(*flags, "local-sgd")["weights/final"])


def test_eamsgd_without_momentum_takes_its_gradient_before_the_elastic_move(train):
    run = train(BEALE, "--rule eamsgd --rule.momentum 0 --rule.alpha 0.2 --workers 1 --steps 9")
    x = w = np.ones(2)
    for _ in range(9):
        e = 0.2 * (x - w)
        x, w = x - e - LR * beale_gradient(x), w + e
    assert_close(run["weights/final"], w + 0.2 * (x - w))


def test_an_exchange_of_eamsgd_conserves_replica_plus_centre(train):
    run = train("--problem beale --rule eamsgd --lr 0 --start-spread 1 --workers 1 --steps 8")
    replicas = run.table("trajectory/workers")[["x", "y"]].to_numpy()
    sums = replicas + run["trajectory/center"][:-1]
    assert_close(sums, np.broadcast_to(sums[0], sums.shape))
    assert abs(replicas[1] - replicas[0]).min() > 1e-3


def test_the_first_commit_of_gem_is_kappa_steps(train):
    first, second = train(BEALE, "--rule gem --rule.kappa 2 --steps 1")["trajectory/center"][:2]
    assert_close(second - first, -2 * LR * beale_gradient(first))


def test_an_ssp_reader_leads_the_slowest_by_the_bound_at_most(train):
    commits = train(BEALE, UNEVEN, "--rule ssp --rule.bound 2").table("commits")
    clocks = np.cumsum(np.eye(4)[[*commits.worker]], axis=0)
    # Each commit makes a version, and its worker read with one commit fewer than it now has.
    leads = [
        clocks[row.Index, row.worker] - 1 - (clocks[row.pulled - 1].min() if row.pulled else 0)
        for row in commits.itertuples()
    ]
    assert max(leads) == 2
    assert commits.staleness.max() > 2


def test_softsync_with_n_workers_is_asgd_at_a_rate_over_the_staleness(train):
    run = train(BEALE, "--rule softsync --rule.n 4 --cluster heterogeneous --steps 20")
    path = run["trajectory/center"]
    for row in run.table("commits").itertuples():
        step = -LR / max(row.staleness, 1) * beale_gradient(path[row.pulled])
        assert_close(path[row.version + 1] - path[row.version], step)


def test_softsync_with_n_1_is_not_synchronous(train):
    assert train(BEALE, UNEVEN, "--rule softsync --rule.n 1")["commits/staleness"].max() > 1


def test_sync_without_backups_is_sgd_on_all_batches_together(train, images):
    flags = "--model mlp:8 --epochs 20 --optimizer sgd --lr 0.1 --data", images(32).folder
    four = train(*flags, "--rule sync --rule.backups 0 --workers 4 --batch-size 8")
    one = train(*flags, "--workers 1 --batch-size 32")
    np.testing.assert_allclose(four["weights/final"], one["weights/final"], rtol=0, atol=1e-6)


def test_dana_zero_serves_the_centres_of_dana_slim(train):
    zero, slim = (train(BEALE, UNEVEN, "--rule dana", flag) for flag in ("", "--rule.slim"))
    served = zero.table("trajectory/workers")[["x", "y"]].to_numpy()
    assert_close(served, slim["trajectory/center"][zero["commits/pulled"]])


def test_dana_zero_with_one_worker_takes_the_gradients_of_nesterov(train):
    zero, nesterov = (train(BEALE, ALONE, "--rule", rule) for rule in ("dana", NESTEROV))
    assert_close(zero["steps/loss"], nesterov["steps/loss"])


def test_a_buffer_of_deltas_from_one_point_is_one_step_of_diloco(train):
    flags = BEALE, "--noise 1 --window 5 --steps 5 --rule"
    delayed, diloco = (train(*flags, rule) for rule in ("delayed-nesterov", "diloco"))
    assert_close(delayed["weights/final"], diloco["weights/final"])


@pytest.mark.parametrize("rule", ["ringmaster --rule.threshold 1", "rennala --rule.batch 1"])
def test_dropping_all_that_is_stale_is_serial_sgd(train, rule):
    run = train(BEALE, "--steps 30 --rule", rule)
    assert 20 < run["commits/applied"].sum() < 100
    point = np.ones(2)
    for _ in range(run["commits/applied"].sum()):
        point = point - LR * beale_gradient(point)
    assert_close(run["weights/final"], point)


def test_ringmaster_with_restarts_drops_nothing(train):
    run = train(BEALE, UNEVEN, "--rule ringmaster --rule.threshold 3 --rule.restart")
    assert run["commits/applied"].all()
    assert run["commits/staleness"].max() == 2


@pytest.mark.parametrize("workers", [2, 5])
def test_the_delays_of_ringleader_stay_within_2n_minus_2(train, workers):
    cluster = "--cluster heavy-tailed --cluster.speed-exponent 1 --max-commits 2000"
    run = train(BEALE, cluster, f"--rule ringleader --workers {workers}")
    assert workers - 1 <= run["commits/staleness"].max() <= 2 * workers - 2
    # A worker's point moves only with an update of its own.
    commits = run.table("commits")
    updates = commits.version.shift(-1) > commits.version
    points = (
        (commits.version + 1)
        .where(updates)
        .groupby(commits.worker)
        .transform(lambda own: own.ffill().shift(1))
    )
    assert list(commits.pulled) == list(points.fillna(0))


def test_ringleader_finds_the_common_minimum_where_asgd_favours_the_fast(train):
    flags = "--problem quadratic --heterogeneity 1 --optimizer sgd --lr 0.02 --max-commits 8000"
    flags += " --cluster.speed-exponent 1 --rule"
    assert train(flags, "ringleader")["evals/gap"][-1] < 1e-12
    assert train(flags, "asgd")["evals/gap"][-1] > 1e-3


def test_asynchronous_adam_is_torch_adam_on_stale_gradients(train):
    run = train("--problem beale --rule asgd --server-optimizer adam --lr 0.01 --steps 30")
    point = torch.ones(2, dtype=torch.float64, requires_grad=True)
    adam, path = torch.optim.Adam([point], lr=0.01), [np.ones(2)]
    for pulled in run["commits/pulled"]:
        point.grad = torch.tensor(beale_gradient(path[pulled]))
        adam.step()
        path.append(point.detach().numpy().copy())
    assert_close(run["trajectory/center"], path)
    assert run["commits/staleness"].max() >= 3


def test_the_optimizer_of_a_gradient_rule_is_its_server_optimizer(train):
    flags = "--problem beale --rule ringmaster --optimizer.beta1 0.5"
    named = train(flags, "--optimizer sgd --server-optimizer adamw")
    named.assert_same_bits(train(flags, "--optimizer adamw"))


def test_slowmo_keeps_its_velocity_in_scale_during_a_warm_up(train):
    flags = BEALE, "--window 10 --steps 20 --schedule.warmup 200 --rule"
    slow, plain = (train(*flags, rule) for rule in ("slowmo", "local-sgd"))
    first, second = slow["steps/lr"].reshape(2, -1).mean(axis=1)
    moves = np.diff(plain["trajectory/center"], axis=0)
    assert second > 2 * first
    assert_close(slow["weights/final"], plain["weights/final"] + 0.5 * second / first * moves[0])


def test_members_of_an_ensemble_train_alone(train, images):
    data = images(32)
    flags = "--rule ensemble --model mlp:8 --workers 2 --window 3 --batch-size 16 --epochs 20"
    run = train(flags, "--retire --data.partition contiguous --data", data.folder)
    x, y = data.splits["train"]
    members = run["weights/members"].reshape(2, -1)
    for member, part in zip(members, (slice(16), slice(16, 32)), strict=True):
        model = torch_mlp(run["weights/initial"])
        adam = torch.optim.Adam(model.parameters())
        for _ in range(20):
            adam.zero_grad()
            torch_loss(model, (x[part], y[part])).backward()
            adam.step()
        np.testing.assert_allclose(member, flat(model.parameters()), rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--rule sync --rule.backups 4", "fewer than that"),
        ("--rule softsync --rule.n 5", "cannot exceed the 4 workers"),
        ("--rule delayed-nesterov --rule.activation 0.3", "cannot exceed 1/4"),
        ("--rule gem --optimizer adam", "optimizer has no effect on rule gem"),
        ("--rule dana --optimizer.momentum 0.9", "optimizer.momentum has no effect"),
        ("--rule eamsgd --clip-norm 1", "clip-norm has no effect"),
        ("--rule agn --server-optimizer adam", "server-optimizer has no effect"),
        ("--rule asgd --server-optimizer adam --window 2", "under a server-optimizer"),
        ("--rule rennala --server-optimizer adam --optimizer rmsprop", "beside server-optimizer"),
        ("--rule rennala --optimizer muon --servers 2", "whole vector"),
        ("--rule ensemble --servers 2", "cannot be sharded"),
    ],
)
def test_a_setting_that_does_not_fit_the_rule_is_refused(tmp_path, flags, message):
    assert message in refusal(tmp_path, "run --problem beale --out run.h5", flags)


def test_a_sweep_gives_each_rule_only_what_it_takes(tmp_path):
    parasol(
        "sweep --problem beale --steps 4 --rule asgd,downpour,gem,agn --window 2 --optimizer adam",
        "--server-optimizer adam --optimizer.beta1 0.5 --quiet --out",
        tmp_path,
    )
    names = ("rule", "window", "optimizer", "server-optimizer", "optimizer.beta1")
    assert [tuple(map(run.settings.get, names)) for run in load(tmp_path)] == [
        ("downpour", 1, "adam", "adam", 0.5),
        ("gem", 1, "sgd", None, None),
        ("agn", 2, "adam", None, 0.5),
    ]
