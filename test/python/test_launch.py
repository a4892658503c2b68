import os
import signal
import threading

import numpy as np
import pytest

import parasol
from parasol.launch import flags_of
from support import cli


def test_a_run_from_python_is_the_run_from_flags(tmp_path, train):
    run = parasol.run(
        rule={"name": "adag", "gamma": np.float64(0.5)},
        problem="beale",
        start=(-1, 0.5),
        max_commits=30,
        cluster__jitter=0,
        out=tmp_path / "a.h5",
    )
    flags = "--problem beale --start=-1,0.5 --max-commits 30 --cluster.jitter 0"
    cli.Run(run.path).assert_same_bits(train(flags, "--rule adag --rule.gamma 0.5"))
    assert len(run.commits) == 30
    assert run.table("trajectory").loc[0, ["x", "y"]].tolist() == [-1, 0.5]


def test_a_sweep_loads_into_data_frames(tmp_path):
    plan = {"problem": "quadratic", "grid": {"rule": ["agn", {"name": "aeasgd", "alpha": 0.2}]}}
    runs = parasol.sweep(plan, steps=3, lr=np.array([0.1, 0.2]), seed=range(2), out=tmp_path)
    frame = runs.frame
    assert frame.rule.tolist() == ["agn"] * 4 + ["aeasgd"] * 4
    assert frame.lr.tolist() == [0.1, 0.1, 0.2, 0.2] * 2
    assert frame.gap.tolist() == [cli.Run(path)["evals/gap"][-1] for path in frame.path]
    assert runs.commits.groupby(["rule", "lr", "seed"]).size().tolist() == [12] * 8
    assert runs.one(rule="AEASGD", lr=0.2, seed=1).settings["rule.alpha"] == 0.2


def test_a_plan_keeps_the_order_of_its_axes(tmp_path):
    grid = {"lr": {"from": 0.25, "to": 0.5, "count": 2, "log": False}, "workers": [1, 2]}
    frame = parasol.sweep({"grid": grid}, problem="quadratic", steps=1, out=tmp_path).frame
    assert frame[["lr", "workers"]].to_numpy().tolist() == [
        [0.25, 1],
        [0.25, 2],
        [0.5, 1],
        [0.5, 2],
    ]


def test_a_flat_list_is_an_axis_unless_one_value_is_a_list():
    lists = "start cluster.speeds data.shares data.shape data.labels data.features data.ignore"
    for name in (*lists.split(), "model.outputs"):
        assert flags_of({name: [1, 2]}, axes=True) == [f"--{name}=1,2"]
        assert flags_of({name: [[1, 2], [3]]}, axes=True) == [f"--{name}=1,2", f"--{name}=3"]
    for name in ("model", "data", "loss", "loss-weights", "devices", "cluster.crash"):
        assert flags_of({name: ["a", "b"]}, axes=True) == [f"--{name}=a", f"--{name}=b"]


def test_errors_are_raised(tmp_path):
    with pytest.raises(parasol.InputError, match="did you mean '--workers'"):
        parasol.run(wrokers=2, out=tmp_path / "a.h5")
    with pytest.raises(parasol.RunError, match="every worker has crashed"):
        parasol.run(problem="beale", workers=1, cluster={"crash": "0@1"}, out=tmp_path / "a.h5")
    with pytest.raises(parasol.RunError, match="every worker has crashed"):
        parasol.sweep(problem="beale", workers=1, cluster={"crash": "0@1"}, out=tmp_path)
    diverged = parasol.run(problem="beale", optimizer="sgd", lr=9, out=tmp_path / "b.h5")
    assert diverged.status == "diverged"


def test_an_interrupted_notebook_leaves_a_checkpoint_and_no_process(tmp_path):
    def interrupt():
        cli.wait_until(lambda: list(tmp_path.glob("runs/*.h5")))
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        parasol.sweep(problem="quadratic", clock="real", max_time=3, log_every=99, out=tmp_path)
    (stopped,) = parasol.load(tmp_path)
    assert stopped.status == "interrupted"
    assert "1 cut" in cli.parasol("status", tmp_path).stdout
    (run,) = parasol.sweep(
        problem="quadratic", clock="real", max_time=3, log_every=99, out=tmp_path
    )
    assert (run.status, run.attrs["run_id"]) == ("finished", stopped.attrs["run_id"])
