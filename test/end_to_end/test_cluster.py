"""Simulated time against closed forms."""

import numpy as np
import pytest

from support.cli import refusal

EXACT = "--problem quadratic --cluster.jitter 0"


def windows_of(run, worker):
    return run.table("windows").query("worker == @worker")


def test_a_run_that_met_no_straggler_says_so(train):
    runs = [train(EXACT, "--cluster stragglers --max-time 0.5 --seed", seed) for seed in range(8)]
    spared = [run["windows/slowed"].max() < 1e-6 for run in runs]
    assert ["no worker straggled" in run.stderr for run in runs] == spared
    assert 0 < sum(spared) < len(runs)


def test_synchronous_round_lasts_as_long_as_its_slowest_worker(train):
    flags = "--problem quadratic --rule averaging --window 3 --steps 90 --workers 5"
    run = train(flags, "--cluster.distribution exponential")
    slowest = run["windows/computing"].reshape(-1, 5).max(axis=1)
    np.testing.assert_allclose(run["commits/time"][4::5], slowest.cumsum(), atol=1e-9)

    run = train(EXACT, "--rule sync --steps 10 --cluster.speeds 1,2,0.25,1 --cluster.latency 0.005")
    assert run["commits/time"][-1] == pytest.approx(10 * (0.04 + 2 * 0.005), abs=1e-12)


def test_equal_exponential_steps_give_geometric_staleness(train):
    run = train(EXACT, "--workers 8 --max-commits 60000 --cluster.distribution exponential")
    staleness = run["commits/staleness"][100:]
    assert staleness.mean() == pytest.approx(7, rel=0.01)
    shares = np.bincount(staleness)[:25] / len(staleness)
    np.testing.assert_allclose(shares, (7 / 8) ** np.arange(25) / 8, atol=0.004)


def test_saturated_link_caps_commits_at_bandwidth_over_bytes(train):
    run = train("--problem tridiagonal:500 --workers 16 --max-commits 1000 --cluster.bandwidth 1e5")
    times = run["commits/time"][100:]
    assert set(run["commits/bytes"]) == {4000}
    assert (len(times) - 1) / (times[-1] - times[0]) == pytest.approx(1e5 / 4000, rel=1e-3)


def test_a_shared_server_is_as_fast_but_keeps_slow_workers_behind(train):
    flags = f"{EXACT} --workers 4 --cluster.server-time 1 --max-time 2000"
    shared = "--cluster.server-queue shared"
    assert len(train(flags, shared)["commits/time"]) == pytest.approx(2000, rel=0.01)
    # Each of the four commits that it holds takes 4 s, and the slow worker's 8 s.
    unequal = f"{flags} --cluster.speeds 1,1,1,0.5"
    assert train(unequal, shared)["workers/commits"] == pytest.approx([500] * 3 + [250], rel=0.01)
    assert train(unequal)["workers/commits"] == pytest.approx([500] * 4, rel=0.01)


def test_the_times_of_a_shared_server_are_no_trace(train, tmp_path):
    run = train("--problem quadratic --cluster hermans2017 --steps 5")
    words = ("run --problem quadratic --out again.h5 --cluster.from", run.path)
    assert "had a shared server" in refusal(tmp_path, *words)


def test_server_and_cores_are_queued_for(train):
    flags = f"{EXACT} --workers 8 --steps 50"
    assert train(flags, "--cluster.server-time 0.1")["commits/time"][-1] == pytest.approx(40.01)
    assert train(flags, "--cluster.cores 2")["commits/time"][-1] == pytest.approx(2)


@pytest.mark.parametrize(
    ("distribution", "median"),
    [
        ("constant", 1),
        ("exponential", np.log(2)),
        ("log-normal --cluster.sigma 0.8", np.exp(-0.32)),
        ("half-normal", 0.674490 * np.sqrt(np.pi / 2)),
        ("pareto --cluster.tail-index 3", 2 / 3 * 2 ** (1 / 3)),
    ],
)
def test_distribution_has_the_given_mean_and_its_own_median(train, distribution, median):
    run = train(EXACT, "--steps 10000 --cluster.step-time 2 --cluster.distribution", distribution)
    assert run["windows/computing"].mean() == pytest.approx(2, rel=0.02)
    assert np.median(run["windows/computing"]) == pytest.approx(2 * median, rel=0.02)


def test_jitter_is_a_log_normal_factor_on_each_window(train):
    factors = np.log(
        train("--problem quadratic --window 5 --steps 1e4")["windows/computing"] / 0.05
    )
    assert (factors.mean(), factors.std()) == pytest.approx((0, 0.1), abs=0.004)


def test_time_scales_with_samples_and_speed(train, images):
    flags = "--batch-size 8 --workers 3 --cluster.jitter 0 --cluster.speed-exponent 2 --data"
    run = train(flags, images(30).folder, "--retire")
    np.testing.assert_allclose(run["workers/computing"], 0.0125 * np.array([1, 4, 9]))


def test_every_rule_meets_the_same_stragglers(train):
    flags = f"{EXACT} --max-time 300 --cluster stragglers --cluster.straggler-chance 0.2"
    first, second = train(flags), train(flags, "--rule aeasgd --window 7")
    # A fifth of the time at a tenth of the speed.
    assert first.attrs["samples"] == pytest.approx(4 * 30000 * 0.82, rel=0.04)
    ends = [
        run.table("steps").query("worker == 2").time.to_numpy()[:5000] for run in (first, second)
    ]
    np.testing.assert_allclose(*ends, atol=1e-5)


@pytest.mark.parametrize("rule", ["downpour", "aeasgd", "easgd"])
def test_computing_waiting_and_transfer_add_up_to_each_workers_time(train, rule):
    flags = "--problem tridiagonal:100 --steps 20 --cluster.latency 0.003 --cluster.bandwidth 1e5"
    run = train(flags, "--cluster.server-time 0.002 --rule", rule)
    workers = run.table("workers")
    last_steps = run.table("steps").groupby("worker").time.max()
    np.testing.assert_allclose(workers.computing + workers.waiting + workers.transfer, last_steps)
    assert (workers.transfer >= 19 * (2 * 0.003 + 0.008)).all()
    assert (workers.waiting >= (0.038 - 1e-9 if rule != "aeasgd" else 0)).all()


def test_workers_join_pause_crash_and_return(train):
    events = (
        "--cluster.join 0@0.5 --cluster.pause 1@0.105..0.605 --cluster.crash 2@0.205..0.8,3@0.3"
    )
    run = train(EXACT, "--max-time 1", events)
    commits = run.table("commits")
    assert list(run["workers/commits"]) == [50, 50, 40, 29]
    late = commits.query("worker == 0").iloc[0]
    assert (late.time, late.staleness) == (0.51, 0)
    assert windows_of(run, 1).computing.max() == pytest.approx(0.51)
    assert not commits.query("worker == 2").time.between(0.201, 0.8).any()
    assert list(run.table("steps").query("worker == 2").step) == list(range(40))


def test_barrier_shrinks_at_a_crash_and_losing_everyone_fails(train):
    run = train(EXACT, "--rule sync --steps 10 --cluster.crash 3@0.035")
    assert list(run["workers/commits"]) == [10, 10, 10, 3]
    assert run["evals/version"][-1] == 10
    assert "every worker" in train(EXACT, "--workers 1 --cluster.crash 0@1", code=1).stderr


def test_real_clock_imposes_speeds_and_pauses_by_waiting(train):
    flags = "--clock real --workers 3 --threads 2 --max-time 1 --cluster.speeds 2,2,0.5"
    run = train(flags, "--cluster.pause 1@0..1000")
    fast, slow = windows_of(run, 0), windows_of(run, 2)
    assert not fast.slowed.any()
    assert run["workers/commits"][1] == 0
    # Two threads serve 2.25 full-speed workers, so a turn lasts 1.125 times the computing.
    np.testing.assert_allclose(slow.slowed, 3 * 1.125 * (slow.computing - slow.slowed))
    assert (run.table("commits").query("worker == 2").time >= slow.start + slow.computing).all()


@pytest.mark.needs_plain_build
def test_real_worker_is_slow_also_when_most_of_its_time_is_queueing(train):
    speeds = ",".join(["1"] * 19 + ["0.25"])
    run = train("--clock real --workers 20 --threads 2 --max-commits 2000 --cluster.speeds", speeds)
    assert run["workers/commits"][-1] < 0.5 * np.median(run["workers/commits"])


def test_no_real_step_is_logged_inside_a_pause(train):
    run = train("--problem beale --window 50 --steps 100 --clock real --cluster.pause 1@0..0.3")
    assert run.table("steps").query("worker == 1").time.iloc[25:].min() >= 0.3


def test_a_wait_that_lasts_to_the_end_is_counted(train):
    run = train(EXACT, "--rule sync --cluster.pause 1@1..100 --max-time 10")
    np.testing.assert_allclose(run["workers/waiting"], [8.99, 0, 8.99, 8.99], atol=1e-9)


def test_work_that_never_happened_is_warned_of(train):
    assert "took over their remaining steps" in train(EXACT, "--cluster.crash 1@0.05").stderr
    assert "4 of 4 workers had made no commit" in train(EXACT, "--window 200 --max-time 1").stderr
    assert train(EXACT, "--cluster.crash 1@0.05 --max-time 1").stderr == ""


@pytest.mark.needs_plain_build
def test_cluster_from_a_real_run_takes_its_timings(train):
    measured = train("--clock real --workers 3 --threads 2 --window 4 --cluster.speeds 1,1,0.2")
    run = train("--rule easgd --window 2 --batch-size 256 --cluster.from", measured.path)
    assert (run.config["workers"], run.config["cluster"]["cores"]) == (3, 2)
    assert run.config["cluster"]["server-time"] == measured.attrs["server_seconds_per_commit"]
    assert "measured on mlp:128" in train("--problem beale --cluster.from", measured.path).stderr
    assert "measured on" not in run.stderr
    # Two steps at twice the batch take as long as the first measured window of four.
    for worker in range(3):
        original, simulated = (windows_of(r, worker).computing.to_numpy() for r in (measured, run))
        np.testing.assert_allclose(simulated[:2], original[0], rtol=1e-5)


def test_cluster_from_a_csv_plays_each_workers_steps_in_a_loop(train, tmp_path):
    table = tmp_path / "steps.csv"
    table.write_text("worker,seconds\n0,1\n1,5\n0,2\n")
    run = train("--problem beale --steps 3 --cluster.from", table)
    assert list(run["commits/time"]) == [1, 3, 4, 5, 10, 15]
