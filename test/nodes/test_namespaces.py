import re
import signal
import subprocess
import time

import numpy as np
import pytest
from torch import nn

from parasol import save_model
from support.cli import Run, command, wait_until
from support.namespaces import Network, require_namespaces
from support.networks import blobs
from support.nodes import SLOW, assert_replays, ending, samples_of


@pytest.fixture
def network():
    require_namespaces()
    with Network(hosts=4, delay=0.005) as network:
        yield network


@pytest.fixture
def spread(network, tmp_path):
    """Starts a head on host 0, and a node on each other host at the address that it prints."""
    processes = []

    def on(host, *words):
        line = [*network.on(host), *command(*words, "--threads 1")]
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        processes.append(subprocess.Popen(line, **pipes))
        return processes[-1]

    def spread(flags, trust=("--insecure",), on_nodes=()):
        contact = "--listen 0.0.0.0:0 --nodes 3 --quiet --out"
        head = on(0, "run", *flags, *trust, contact, tmp_path / "run.h5")
        address = re.search(r"parasol join (\S+)'", head.stderr.readline())[1]
        assert address.startswith(network.addresses[0] + ":")
        return [head, *(on(host, "join", address, *trust, *on_nodes) for host in (1, 2, 3))]

    yield spread
    for process in processes:
        process.kill()
        process.wait()


@pytest.mark.parametrize("rule", ["adag --servers 4", "allreduce"])
def test_four_hosts_train_over_tls_and_replay(spread, network, certs, images, tmp_path, rule):
    work = ["--data", images(203).folder, "--model mlp:300 --batch-size 8 --epochs 4 --rule", rule]
    endings = [ending(process) for process in spread(work, ["--certs", certs])]
    assert [code for code, _ in endings] == [0] * 4, endings
    for host in (1, 2, 3):
        assert f"reach this one at {network.addresses[host]}:" in endings[host][1]
    windows = Run(tmp_path / "run.h5").table("windows")
    assert (windows.waiting + windows.transfer).median() > 2 * network.delay
    assert_replays(tmp_path / "run.h5")


def test_the_wire_carries_no_more_than_the_logged_bytes(spread, network, tmp_path):
    work = "--problem tridiagonal:100000 --workers 3 --head-trains false --rule signsgd --steps 100"
    assert [ending(process)[0] for process in spread([work])] == [0] * 4
    commits = Run(tmp_path / "run.h5").table("commits")
    head, *nodes = (network.bytes_to[address] for address in network.addresses)
    assert commits.bytes.sum() == 300 * 12_500 < head < 1.15 * commits.bytes.sum()
    assert commits.pulled_bytes.sum() < sum(nodes) < 1.15 * commits.pulled_bytes.sum()


def test_a_partition_is_reported_on_both_sides(spread, network, tmp_path, record_property):
    processes = spread([SLOW, "--max-time 1000"])
    wait_until(lambda: samples_of(tmp_path / "run.h5") > 0)
    network.cut(2, [0, 1, 3])
    cut_at = time.monotonic()
    endings = [ending(process) for process in processes]
    record_property("seconds until all had exited", time.monotonic() - cut_at)
    assert [code for code, _ in endings] == [1] * 4
    assert re.search(rf"at {network.addresses[2]}\): it has been silent for 1[34]\.", endings[0][1])
    assert "lost the head" in endings[2][1]


def test_a_cut_between_two_nodes_costs_only_the_one_without_a_shard(spread, network, tmp_path):
    head, *nodes = spread(
        [SLOW, "--max-time 1000 --servers 2 --node-timeout 3 --on-failure continue"]
    )
    wait_until(lambda: samples_of(tmp_path / "run.h5") > 0)
    # Whichever came first has the shard, so cutting the ring of nodes leaves only that one.
    network.cut(1, [2, 3])
    network.cut(2, [3])
    wait_until(lambda: sum(node.poll() is not None for node in nodes) == 2)
    before = samples_of(tmp_path / "run.h5")
    wait_until(lambda: samples_of(tmp_path / "run.h5") > before)
    head.send_signal(signal.SIGINT)
    code, errors = ending(head)
    assert (code, errors.count("cannot reach")) == (130, 2), errors
    assert_replays(tmp_path / "run.h5")


def test_a_wrong_advertised_address_is_named(spread):
    head, *_ = spread([SLOW, "--rule gossip --node-timeout 2"], on_nodes=["--advertise 172.17.0.1"])
    code, errors = ending(head)
    assert (code, "172.17.0.1" in errors, "--advertise" in errors) == (1, True, True), errors


def test_a_node_runs_a_model_only_from_an_authenticated_head_or_its_own_line(
    spread, certs, tmp_path
):
    model = nn.Sequential(nn.Linear(6, 8), nn.BatchNorm1d(8), nn.Dropout(0.2), nn.Linear(8, 3))
    path = save_model(model, tmp_path / "model.pt")
    np.savez(tmp_path / "data.npz", **blobs(64))
    work = ["--model", path, "--data", tmp_path / "data.npz", "--batch-size 8 --force"]

    head, *nodes = spread(work)
    for code, errors in map(ending, nodes):
        assert (code, "not authenticated" in errors) == (2, True), errors
    head.kill()

    for options in ({"on_nodes": ["--model", path]}, {"trust": ["--certs", certs]}):
        endings = [ending(process) for process in spread(work, **options)]
        assert [code for code, _ in endings] == [0] * 4, endings
        assert ("receiving" in endings[1][1]) == ("trust" in options)
        assert_replays(tmp_path / "run.h5")


def test_the_wire_carries_a_compressed_commit_at_its_smaller_size(spread, network):
    work = "--problem tridiagonal:100000 --noise 1 --steps 3 --compression top-k"
    assert [ending(process)[0] for process in spread([work])] == [0] * 4
    commits, model_bytes = 4 * 3, 800_000
    assert network.bytes_to[network.addresses[0]] < 0.1 * commits * model_bytes
    assert network.bytes_to[network.addresses[1]] > 3 * model_bytes
