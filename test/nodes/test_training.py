import os
import signal
import socket
import time
from pathlib import Path

import numpy as np
import pytest

from support.cli import Run, parasol, refusal, rule_names, window_for
from support.nodes import SLOW, assert_replays, ending

THESIS = ["downpour", "agn", "adag", "dynsgd", "aeasgd", "easgd", "averaging", "sync"]
MODEL = "--model mlp:40 --batch-size 8 --epochs 3 --workers 5 --eval-every 100 --lr 0.01"


def across_three(train, images, rule, *more):
    flags = f"{MODEL} --rule {rule} --window {window_for(rule, 2)} --local-nodes 2 --head-trains"
    run = train("--data", images(203).folder, flags, *more)
    run.assert_whole()
    assert 0 <= run.attrs["samples"] - 3 * 203 < 2 * 8
    assert run.config["clock"] == "real"
    assert_replays(run.path)
    return run


@pytest.mark.parametrize("rule", rule_names())
def test_every_rule_trains_across_three_processes_and_replays_on_one(train, images, rule):
    across_three(train, images, rule)


@pytest.mark.parametrize("rule", THESIS)
def test_the_thesis_rules_train_on_three_shards_and_replay(train, images, rule):
    run = across_three(train, images, rule, "--servers 3")
    assert run.attrs["membership"].count("1 shards") == 2


@pytest.mark.parametrize(
    "flags",
    [
        "ringmaster --rule.restart --rule.threshold 2 --checkpoint-every 0.05",
        "averaging --compression int8",
        "aeasgd --compression top-k",
    ],
)
def test_restarts_and_compression_work_on_shards_across_nodes(train, flags):
    run = train(SLOW, "--steps 200 --local-nodes 2 --servers 3 --rule", flags)
    assert list(run["workers/steps"]) == [200] * 4
    assert_replays(run.path)


def test_a_sweep_gives_each_run_its_local_nodes(tmp_path):
    parasol("sweep --problem beale --steps 9 --seed 1,2 --local-nodes 2 --out sweep", cwd=tmp_path)
    runs = [Run(path) for path in tmp_path.glob("sweep/runs/*.h5")]
    assert [run.attrs["membership"].count("joined") for run in runs] == [2, 2]


@pytest.mark.parametrize("flags", ["sync --servers 5", "easgd --servers 2", "allreduce"])
def test_a_synchronous_rule_gives_the_simulated_bits_on_nodes(train, flags):
    common = f"--problem tridiagonal:70000 --noise 1 --steps 6 --rule {flags}"
    train(common, "--local-nodes 2").assert_same_bits(train(common), ["weights"])


@pytest.mark.parametrize("flags", ["aeasgd --servers 3", "sync --servers 2", "allreduce", "gossip"])
def test_checkpoints_all_the_time_lose_and_repeat_nothing(train, flags):
    run = train(SLOW, "--steps 300 --local-nodes 3 --checkpoint-every 0.01 --rule", flags)
    assert list(run["workers/steps"]) == [300] * 4
    assert_replays(run.path)


@pytest.mark.parametrize("flags", ["", "--servers 2", "--rule allreduce"])
@pytest.mark.parametrize(
    ("problem", "column", "is_odd"),
    [
        ("quadratic --lr 1e3", "steps/loss", np.isinf),
        # The loss is finite there, and its gradient holds zero times infinity.
        ("beale --start=0,1e200", "commits/norm", np.isnan),
    ],
)
def test_infinity_and_nan_cross_the_wire(train, flags, problem, column, is_odd):
    run = train("--optimizer sgd --local-nodes 2 --problem", problem, flags, code=3)
    assert run.status == "diverged"
    assert is_odd(run[column][-1])


@pytest.mark.parametrize("head_first", [True, False])
def test_head_and_nodes_start_in_either_order_and_share_by_threads(team, head_first):
    if head_first:
        team.lead("--problem beale --steps 50 --workers 8")
        team.await_line("listening")
    team.join()
    team.join("--threads 3")
    if not head_first:
        time.sleep(1)
        team.lead("--problem beale --steps 50 --workers 8")
    assert [ending(process)[0] for process in (team.head, *team.nodes)] == [0, 0, 0]
    membership = Run(team.path).attrs["membership"]
    assert "with 2 workers" in membership
    assert "with 6 workers" in membership


@pytest.mark.parametrize("local_copy", ["none", "changed"])
def test_a_node_is_sent_the_data_that_it_lacks_once(team, images, tmp_path, local_copy):
    there, here = tmp_path / "there", tmp_path / "here"
    for home, count in ((there, 60), (here, 61)):
        home.mkdir()
        if home == there or local_copy == "changed":
            images(count).folder.rename(home / "mnist")
    said = []
    for _ in range(2):
        team.lead("--data mnist --model mlp:4", nodes=1, env={**os.environ, "PARASOL_DATA": there})
        code, errors = ending(team.join(env={**os.environ, "PARASOL_DATA": here}))
        assert (code, ending(team.head)[0]) == (0, 0), errors
        said.append(errors.count("receiving"))
    assert said == [4, 0]
    assert Run(team.path).attrs["samples"] == 60


def test_a_node_refuses_a_starting_run_that_has_changed(team, train, images):
    work = ["--model mlp:4 --data", images(60).folder]
    first = train(*work)
    team.lead(*work, "--init", first.path, nodes=1)
    team.await_line("listening")
    # A node that finds another file at the head's path must not start from that.
    other = train(*work, "--seed 1")
    os.replace(other.path, first.path)
    code, errors = ending(team.join())
    assert (code, "init is not the head's" in errors, "receiving" in errors) == (2, True, True)


def test_a_node_with_other_data_of_its_own_is_refused_and_the_head_waits_on(team, images):
    team.lead("--model mlp:4 --data", images(60).folder, nodes=1)
    code, errors = ending(team.join("--data", images(61).folder))
    assert (code, "data is not the head's" in errors) == (2, True)
    assert ending(team.join())[0] == ending(team.head)[0] == 0


def test_ctrl_c_then_the_same_command_at_once_works(team):
    for _ in range(2):
        team.nodes.clear()
        team.path.unlink(missing_ok=True)
        team.begin(SLOW, "--max-time 100 --servers 2")
        team.head.send_signal(signal.SIGINT)
        assert [ending(process)[0] for process in (team.head, *team.nodes)] == [130] * 3


@pytest.mark.parametrize("again", ["--local-nodes 3", "--nodes 0"])
@pytest.mark.parametrize("flags", ["--rule aeasgd --servers 3", "--rule gossip"])
def test_a_run_resumes_on_other_nodes_or_alone(team, flags, again):
    team.lead(SLOW, flags, "--max-commits 500 --keep-checkpoint")
    assert [ending(process)[0] for process in (team.join(), team.join(), team.head)] == [0] * 3
    resume = ("resume", team.path, "--max-commits 1000 --quiet")
    assert "--nodes 2, or give --nodes 0" in parasol(*resume, code=2).stderr
    parasol(*resume, again)
    assert "nodes" not in Run(team.path).config
    assert Run(team.path).attrs["samples"] == 1000
    assert_replays(team.path)


def test_a_signal_to_a_node_interrupts_the_run(team):
    team.begin(SLOW, "--max-time 100")
    team.nodes[0].terminate()
    assert [ending(process)[0] for process in (team.head, *team.nodes)] == [143] * 3
    assert Run(team.path).status == "interrupted"
    assert team.path.with_suffix(".h5.checkpoint").exists()


def test_two_runs_start_together_with_no_port_given(start, tmp_path):
    flags = "run --problem beale --steps 500 --local-nodes 2 --quiet --out"
    runs = [start(flags, tmp_path / name) for name in ("a.h5", "b.h5")]
    assert [run.wait(120) for run in runs] == [0, 0]


def test_a_port_in_use_gets_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        flags = f"run --problem beale --nodes 1 --listen 127.0.0.1:{taken.getsockname()[1]}"
        assert "the port is in use" in refusal(tmp_path, flags, "--out a.h5")


@pytest.mark.parametrize("flags", ["--clock real --servers 2", "--rule gossip"])
def test_a_local_run_opens_no_port(start, tmp_path, flags):
    process = start("run", SLOW, flags, "--max-time 1e6 --quiet --out", tmp_path / "a.h5")
    while not (tmp_path / "a.h5").exists():
        assert process.poll() is None
        time.sleep(0.05)
    time.sleep(0.3)
    opened = [os.readlink(entry) for entry in Path(f"/proc/{process.pid}/fd").iterdir()]
    assert not [name for name in opened[3:] if name.startswith("socket:")]


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("run --problem beale --out a.h5 --listen 127.0.0.1:0", "add --nodes"),
        ("run --problem beale --out a.h5 --nodes 1 --listen 7000", "HOST:PORT"),
        ("run --problem beale --out a.h5 --local-nodes 5", "cannot share 4 workers"),
        ("check --problem beale --local-nodes 4 --head-trains", "cannot share 4 workers"),
        ("run --problem beale --out a.h5 --local-nodes 2 --clock sim", "one process"),
        ("run --problem beale --out a.h5 --node-timeout 3", "without nodes"),
        ("sweep --problem beale --seed 1,2 --nodes 1 --out sweep", "local-nodes"),
        ("join", "HOST:PORT"),
        ("join 127.0.0.1:0", "no head's address"),
        ("join 127.0.0.1:9 --lr 1", "the head's to decide"),
    ],
)
def test_bad_input_is_refused(tmp_path, words, reason):
    assert reason in refusal(tmp_path, words)


def test_nobody_waits_for_ever(team):
    code, errors = ending(team.join("--join-timeout 0.3"))
    assert (code, "found no head" in errors) == (1, True)
    code, errors = ending(team.lead("--problem beale --join-timeout 0.3"))
    assert (code, "only 0 of 2 nodes" in errors) == (1, True)
    assert not team.path.exists()
