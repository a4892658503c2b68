"""The baselines must do the work that Parasol does. Nothing here depends on a timing."""

import importlib
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from subprocess import PIPE

import h5py
import numpy as np
import pytest
import torch

from parasol import torchscript
from support.cli import PARASOL, ROOT, Run, write_idx

sys.path.append(str(ROOT / "benchmarks"))
harness, networks, processes, workloads = map(
    importlib.import_module, ("harness", "networks", "processes", "workloads")
)

BATCH = 8
# Equal workers commit in turn, as the loop plays them.
WORK = workloads.Work("mlp:8", window=2, rounds=3, workers=3, batch_size=BATCH, cores=1)
IN_TURN = "--cluster.jitter 0"


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    """Its data are one batch, so that everybody's shuffles give the same steps."""
    folder = tmp_path_factory.mktemp("bench")
    pixels = np.random.default_rng(0).integers(0, 256, (BATCH, 28, 28), np.uint8)
    for split in ("train", "t10k"):
        write_idx(folder / f"{split}-images-idx3-ubyte", pixels)
        write_idx(folder / f"{split}-labels-idx1-ubyte", np.arange(BATCH, dtype=np.uint8))
    return harness.Bench(Path(PARASOL), folder, folder, repeats=1)


def saved(bench, module):
    path = bench.folder / "model.pt"
    torchscript.script(module).save(path)
    return str(path)


def parasol_and_twin(bench, work, flags=IN_TURN):
    """A run of the built-in MLP, and the same work on the baselines' MLP from the same weights."""
    run = Run(bench.with_parasol(work, flags).path)
    twin = networks.mlp([28 * 28, *work.hidden, BATCH])
    torch.nn.utils.vector_to_parameters(torch.tensor(run["weights/initial"]), twin.parameters())
    return run, replace(work, model=saved(bench, twin))


def assert_same(result, run, columns, tolerance=1e-4):
    assert result.samples == run.attrs["samples"]
    with h5py.File(result.path) as file:
        for name in columns:
            np.testing.assert_allclose(file[name], run[name], tolerance, tolerance, err_msg=name)


def test_event_loop_logs_what_parasol_does(bench):
    work = workloads.Work("beale", window=1, rounds=50, workers=7, batch_size=1, jitter=0)
    run = Run(bench.with_parasol(work).path)
    result = bench.with_baseline(work, "event_loop")
    logged = {name for name in run.data if name.startswith(("commits/", "steps/", "trajectory/"))}
    assert_same(result, run, logged - {"commits/wall_time"}, tolerance=1e-9)


AGN_COLUMNS = [
    *(f"steps/{name}" for name in ("worker", "loss", "accuracy")),
    *(f"commits/{name}" for name in ("worker", "version", "staleness", "distance", "norm")),
]


def test_loop_trains_as_parasol_does(bench):
    run, work = parasol_and_twin(bench, WORK)
    assert_same(bench.with_baseline(work, "loop"), run, [*AGN_COLUMNS, "weights/final"])


def test_shared_memory_on_one_core_trains_a_scripted_network_as_parasol_does(bench):
    torch.manual_seed(0)
    work = replace(WORK, model=saved(bench, networks.Transformer(width=8, layers=1)))
    run = Run(bench.with_parasol(work, IN_TURN).path)
    # Not the weights: Adam magnifies the rounding noise in the gradient of the keys' bias.
    assert_same(bench.with_baseline(work, "shared_memory"), run, AGN_COLUMNS, tolerance=1e-3)


def test_rpc_server_applies_every_commit(bench):
    # In the first round all start from the same centre, so the order of commits does not matter.
    run, work = parasol_and_twin(bench, replace(WORK, rounds=1, workers=4, cores=2))
    columns = ["commits/version", "commits/staleness", "commits/distance", "commits/norm"]
    assert_same(bench.with_baseline(work, "rpc"), run, [*columns, "weights/final"])


def test_ddp_trains_as_allreduce_does(bench):
    work = replace(WORK, rule="allreduce", window=1, workers=2, cores=2)
    run, work = parasol_and_twin(bench, work)
    assert_same(bench.with_baseline(work, "ddp"), run, ["weights/final"])


def test_memory_of_several_processes_adds_up_and_counts_shared_pages_once():
    program = (
        "import os, sys; shared = b'1' * 100_000_000; child = os.fork(); own = b'2' * 50_000_000;"
        "os.write(1, b'.'); sys.stdin.read(); child and os.wait()"
    )
    with subprocess.Popen([sys.executable, "-S", "-c", program], stdin=PIPE, stdout=PIPE) as parent:
        assert parent.stdout.read(2) == b".."
        assert 200e6 < processes.Gauge().read(processes.family(parent.pid)) < 250e6


def test_table_shows_parasol_its_baseline_and_the_target(bench, capsys, monkeypatch):
    throughput = importlib.import_module("throughput")
    for name, target in (("easy", 0), ("hard", 1e6)):
        row = replace(throughput.ROWS["beale"], of_baseline=target)
        monkeypatch.setitem(throughput.ROWS, name, row)
    throughput.throughput(replace(bench, quick=True), ["easy", "hard"])
    text = capsys.readouterr().out
    ours, theirs = (float(re.search(rf"{who}\D+(\d+) ±", text)[1]) for who in ("Parasol,", "NumPy"))
    easy, hard = (line.split()[-3:] for line in text.splitlines()[-2:])
    assert (easy[1:], hard[1:]) == (["0.00", "met"], ["1000000.00", "MISSED"])
    assert float(easy[0]) == pytest.approx(ours / theirs, rel=0.01, abs=0.01)
