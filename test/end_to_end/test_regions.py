"""Routes between regions, links that differ by direction, and step times from the model."""

import numpy as np
import pytest

import parasol
from support.cli import refusal

# 800 bytes, and steps of 10 ms.
WORK = "--problem tridiagonal:100 --cluster.jitter 0"


def test_each_message_takes_its_own_route(train):
    routes = "--cluster.delays 0,0.1,0.2,0.005 --cluster.bandwidths 1e9,8000,4000,80000"
    run = train(
        WORK, routes, "--workers 3 --cluster.regions 0,1,1 --steps 2 --cluster.server-region 1"
    )
    commits = run.table("commits")
    down, up = 0.2 + 800 / 4000, 0.1 + 800 / 8000
    np.testing.assert_allclose(
        commits.time[commits.worker == 0], np.array([1, 2]) * (down + 0.01 + up)
    )
    for near in (1, 2):
        np.testing.assert_allclose(commits.time[commits.worker == near], [0.04, 0.08])
    assert list(commits.total_bytes) == [1600 * n for n in range(1, 7)]


def test_ten_regions_have_their_published_routes(train):
    run = train(WORK, "--cluster ten-regions --workers 10 --steps 1 --cluster.server-region 6")
    times = run.table("commits").set_index("worker").time
    # Sydney to Oregon, to itself, to Frankfurt and to Ireland, in ms and Gbit/s.
    for worker, (delay, rate) in {
        0: (139, 0.36),
        6: (5, 2),
        8: (265, 0.328),
        9: (254, 0.344),
    }.items():
        assert times[worker] == pytest.approx(
            0.01 + 2 * (delay / 1e3 + 6400 / rate / 1e9), abs=1e-8
        )
    assert "Cluster: ten-regions (simulated, 10 ms a step)." in parasol.table(run.path)


def test_a_factor_scales_every_route(train):
    run = train(WORK, "--cluster ten-regions --workers 1 --steps 1 --cluster.bandwidth-factor 1e-4")
    assert run["commits/time"][0] == pytest.approx(0.01 + 2 * (0.005 + 6400 / 2e5))


def test_the_two_directions_of_a_link_may_differ(train):
    run = train(WORK, "--workers 1 --steps 1 --cluster.bandwidth 8000 --cluster.upload 800")
    assert run["commits/time"][0] == pytest.approx(0.1 + 0.01 + 1)


def test_a_step_takes_the_time_of_its_operations(train, images):
    data = images(64)
    flags = "--batch-size 8 --cluster.jitter 0 --cluster.flops 1e6 --max-commits 2 --data"
    narrow, wide = (train(flags, data.folder, f"--model mlp:{width}") for width in (10, 1000))
    for run in (narrow, wide):
        expected = 6 * 8 * len(run["weights/final"]) / 1e6
        assert run["windows/computing"][0] == pytest.approx(expected, rel=0.15)


def test_the_servers_of_regions_answer_from_near_and_exchange_from_afar(train):
    routes = "--cluster.delays 0.001,0.5,0.5,0.001 --workers 2 --rule halos --rule.period 2"
    run = train(WORK, routes, "--window 1 --max-time 1.1")
    commits, order = run.table("commits"), run.table("order")
    np.testing.assert_allclose(np.diff(commits.time[commits.worker == 1]), 0.012)
    assert np.isclose(order.time[order.kind == 10], 0.024 + 0.5).sum() == 1
    assert np.isclose(order.time[order.kind == 10], 0.024 + 1).sum() == 1
    assert run["evals/time"][-1] == pytest.approx(1.1 + 0.5)


def test_what_a_far_region_learns_counts_at_the_end(train):
    work = "--cluster.delays 0,30,30,0 --cluster.regions 1 --workers 1 --rule halos --rule.period 2"
    short, long = (train(WORK, work, f"--steps {steps}") for steps in (24, 240))
    assert long["evals/gap"][-1] < short["evals/gap"][-1]
    assert "the top server had only 1 updates" in long.attrs["warnings"]


def test_a_near_worker_that_outweighs_the_others_is_noted(train, images):
    work = "--cluster.delays 0,1,1,0 --cluster.regions 0,1,1,1,1 --workers 5 --batch-size 4"
    run = train(work, "--steps 100 --model mlp:4 --data", images(200).folder)
    assert "came from worker 0, which has 20% of the data" in run.attrs["warnings"]


def waiting(run):
    windows = run.table("windows")
    later = windows[windows.duplicated("worker")]
    idle = (later.waiting + later.transfer).sum()
    return idle / (idle + later.computing.sum())


def test_streaming_hides_the_link_for_which_diloco_waits(train, images):
    work = "--model mlp:64,64,64 --batch-size 4 --window 48 --steps 480 --cluster.jitter 0 --data"
    work = (work, images(200).folder)
    model_bytes = 4 * len(train(*work, "--max-commits 1")["weights/final"])
    link = f"--cluster.bandwidth {5 * model_bytes / 0.24}"
    assert waiting(train(*work, link, "--rule diloco")) == pytest.approx(1 / 3, abs=0.01)
    assert waiting(train(*work, link, "--rule streaming-diloco --rule.delay 12")) < 0.05


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--cluster.delays 0,1,1", "one for each ordered pair"),
        ("--cluster.delays 0,1,1,0 --cluster.regions 0,1,2,0", "no route to region 2"),
        ("--cluster.delays 0 --cluster.regions 0,0", "2 numbers for 4 workers"),
        ("--cluster.regions 0,0,1,1", "no effect without cluster.delays"),
        ("--cluster ten-regions --cluster.latency 1", "no effect beside routes"),
        ("--cluster slow-link --cluster.delays 0", "no effect beside routes"),
        ("--cluster ten-regions --clock real", "under the real clock"),
        ("--cluster.flops 1e9", "are not counted"),
        ("--cluster.bandwidth-factor 2", "no effect without"),
        ("--rule gossip --cluster.upload 1", "has no server"),
    ],
)
def test_bad_input(tmp_path, flags, message):
    assert message in refusal(tmp_path, "run --problem beale --out a.h5", flags)
