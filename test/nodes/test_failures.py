import os
import random
import signal
import time

import numpy as np
import pytest
import torch

from parasol import save_model
from support.cli import PATIENCE, Run, parasol, wait_until
from support.networks import blobs
from support.nodes import SLOW, assert_replays, children_of, ending, is_gone, samples_of

ENDLESS = f"{SLOW} --max-time 1000 --node-timeout 3"
FAULTS = [signal.SIGKILL, signal.SIGSTOP]
# The suite makes a few. docs/measurements.md has the figure for fifty.
RANDOM_FAULTS = int(os.environ.get("PARASOL_RANDOM_FAULTS", "6"))


def resume_briefly(team, *words):
    before = samples_of(team.path)
    process = team.spawn("resume", team.path, "--quiet", *(words or ["--nodes 0"]))
    wait_until(lambda: samples_of(team.path) > before or process.poll() is not None)
    process.send_signal(signal.SIGINT)
    assert ending(process)[0] == 130


@pytest.mark.parametrize("fault", FAULTS)
def test_a_lost_worker_node_is_named_and_the_run_resumes_where_it_was(team, fault):
    team.begin(ENDLESS, "--rule easgd --log-every 1")
    victim, other = team.nodes
    victim.send_signal(fault)
    for process in (team.head, other):
        code, errors = ending(process)
        assert (code, f"process {victim.pid} " in errors) == (1, True), errors
    failed = Run(team.path)
    assert failed.status == "failed"
    resume_briefly(team, "--local-nodes 2")
    order = Run(team.path).table("order")
    assert order[: len(failed["order/kind"])].equals(failed.table("order"))
    assert list(order.kind[order.kind.isin([4, 6])]) == [6, 6, 4, 4]
    parasol("replay", team.path, "--quiet --out", team.path.with_name("again.h5"))


def test_a_frozen_node_is_named_within_the_timeout(team):
    team.begin(SLOW, "--max-time 1000 --node-timeout 12")
    victim = team.nodes[0]
    victim.send_signal(signal.SIGSTOP)
    frozen_at = time.monotonic()
    team.await_line(f"process {victim.pid} ")
    assert 6 < time.monotonic() - frozen_at < 12


@pytest.mark.parametrize("fault", FAULTS)
def test_a_lost_head_makes_every_node_exit(team, fault):
    team.begin(ENDLESS, "--servers 2")
    team.head.send_signal(fault)
    for node in team.nodes:
        code, errors = ending(node)
        assert (code, "lost the head" in errors) == (1, True)


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("victim", ["head", "node"])
def test_local_nodes_leave_no_process_behind(team, fault, victim):
    head = team.spawn("run", ENDLESS, "--local-nodes 2 --quiet --out", team.path)
    wait_until(team.path.exists)
    nodes = children_of(head)
    assert len(nodes) == 2
    os.kill(head.pid if victim == "head" else nodes[0], fault)
    wait_until(lambda: all(map(is_gone, nodes)))
    if victim == "node":
        assert ending(head)[0] == 1


@pytest.mark.parametrize("flags", ["--servers 3 --on-failure continue", "--rule allreduce"])
def test_a_lost_shard_or_peer_leaves_the_last_checkpoint(team, flags):
    team.begin(ENDLESS, flags, "--checkpoint-every 0.3")
    team.nodes[1].kill()
    code, errors = ending(team.head)
    assert (code, "which held" in errors, "from the checkpoint" in errors) == (1, True, True), (
        errors
    )
    assert ending(team.nodes[0])[0] == 1
    resume_briefly(team)
    parasol("replay", team.path, "--quiet --out", team.path.with_name("again.h5"))


class Tiring(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(6, 3)
        self.register_buffer("steps", torch.zeros(()))

    def forward(self, x):
        if self.training:
            self.steps += 1
            assert self.steps < 10, "ten steps are enough"
        return self.layer(x)


@pytest.mark.parametrize("flags", ["--servers 3", "--rule allreduce"])
def test_an_error_on_a_node_ends_the_run_everywhere_with_its_text(team, tmp_path, flags):
    np.savez(tmp_path / "data.npz", **blobs(64))
    model = save_model(Tiring(), tmp_path / "model.pt")
    team.lead("--model", model, "--data", tmp_path / "data.npz", "--epochs 50", flags)
    for code, errors in map(ending, (team.join(), team.join(), team.head)):
        assert (code, "ten steps are enough" in errors, "on node" in errors) == (1, True, True)
    assert Run(team.path).status == "failed"


def test_a_slow_node_is_not_dropped(train):
    run = train("--problem beale --steps 3 --local-nodes 2 --node-timeout 2 --cluster.pause 0@0..5")
    assert run["commits/time"][-1] > 4.9


def test_a_node_whose_cores_are_busy_beyond_the_timeout_is_not_dropped(train):
    one_long_window = "--problem tridiagonal:500000 --noise 1 --steps 100 --window 100 --workers 1"
    assert train(one_long_window, "--local-nodes 1 --node-timeout 1").status == "finished"


def test_a_job_that_is_suspended_as_a_whole_carries_on(team):
    team.begin(ENDLESS)
    for fault, seconds in ((signal.SIGSTOP, 4), (signal.SIGCONT, 0)):
        for process in (team.head, *team.nodes):
            process.send_signal(fault)
        time.sleep(seconds)
    team.await_progress()
    assert team.head.poll() is None


@pytest.mark.parametrize("rule", ["downpour", "aeasgd", "sync", "streaming-diloco", "powersgd"])
def test_survivors_finish_a_lost_nodes_data(team, images, rule):
    # The pause keeps each node from finishing before the fault.
    work = "--model mlp:4 --batch-size 2 --epochs 20 --retire --cluster.pause 0@0.02..4,2@0.02..4"
    team.begin("--data", images(203).folder, work, "--on-failure continue --rule", rule)
    team.nodes[0].kill()
    code, errors = ending(team.head)
    assert (code, ending(team.nodes[1])[0]) == (0, 0), errors
    run = Run(team.path)
    run.assert_whole()
    assert run.attrs["samples"] == 20 * 203
    assert (run["order/kind"] == 5).sum() == 2
    assert "lost node" in run.attrs["membership"]
    assert_replays(team.path)


@pytest.mark.parametrize("flags", ["--rule sync", "--rule aeasgd", "--rule hogwild"])
def test_nodes_return_arrive_and_leave_in_mid_run(team, flags):
    team.begin(ENDLESS, flags, "--on-failure continue")
    team.nodes[0].kill()
    team.await_line("lost node")
    team.join()
    assert "with 2 workers" in team.await_line("joined")
    team.join()
    assert "with 1 workers" in team.await_line("joined")
    team.nodes[1].terminate()
    team.await_line("handed its work over")
    assert ending(team.nodes[1])[0] == 143
    team.await_progress()
    team.head.send_signal(signal.SIGINT)
    assert ending(team.head)[0] == 130
    kinds = list(Run(team.path)["order/kind"])
    assert (kinds.count(5), kinds.count(4)) == (2, 2)
    assert_replays(team.path)


def test_a_shard_moves_when_its_node_is_told_to_leave(team):
    team.begin(ENDLESS, "--servers 3 --on-failure continue")
    team.nodes[0].terminate()
    team.await_line("handed its work over")
    team.await_progress()
    team.head.send_signal(signal.SIGINT)
    assert ending(team.head)[0] == 130
    assert_replays(team.path)


def test_losing_every_node_leaves_a_run_that_resumes(team):
    team.begin(ENDLESS, "--on-failure continue")
    for node in team.nodes:
        node.kill()
    assert ending(team.head)[0] == 1
    resume_briefly(team)


SETUPS = [
    "--rule adag --servers 3",
    "--rule gossip",
    "--rule sync --on-failure continue",
    "--rule easgd",
    "--rule aeasgd --on-failure continue --servers 2",
    "--rule allreduce",
]


@pytest.mark.parametrize("seed", range(RANDOM_FAULTS))
def test_a_fault_at_a_random_moment_hangs_nothing_and_damages_no_file(team, seed):
    dice = random.Random(seed)
    flags = SETUPS[seed % len(SETUPS)]
    # The run never ends by itself, so every fault lands. A fifth do while the nodes may be joining.
    early = seed % 5 == 3
    if early:
        flags = flags.replace("continue", "stop")
    timeout = f"--join-timeout {4 if early else PATIENCE}"
    timing = f"--max-time 1000 --checkpoint-every {dice.choice([0.02, 0.3, 100])}"
    team.lead(SLOW, flags, timing, "--node-timeout 2", timeout, nodes=3)
    team.await_line("listening")
    others = [team.head, *(team.join(timeout) for _ in range(3))]
    if not early:
        wait_until(lambda: samples_of(team.path) > 0 or team.head.poll() is not None)
    time.sleep(dice.uniform(0, 0.8))
    victim = others.pop(dice.randrange(4))
    assert victim.poll() is None, ending(victim)
    victim.send_signal(dice.choice(FAULTS))

    may_go_on = "continue" in flags and victim is not team.head
    goes_on = may_go_on and "which held" not in team.await_line("lost node")
    if goes_on:
        team.await_progress()
        team.head.send_signal(signal.SIGINT)
    assert [ending(process)[0] for process in others] == [130 if goes_on else 1] * 3
    if not early or (team.path.exists() and len(Run(team.path)["order/kind"]) > 0):
        parasol("replay", team.path, "--quiet --out", team.path.with_name("again.h5"))
