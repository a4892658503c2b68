"""Training on mock GPUs, and the check for real ones."""

import os
import re
import struct
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest
import torch
from gpu_check import variants
from gpu_check.rig import CheckError, Rig

import parasol as package
from parasol import torchscript
from support.cli import PARASOL, ROOT, Run, parasol, rule_names, wait_until, window_for

HOME = Path(PARASOL).parents[1]


def gpu_check(*words):
    return subprocess.run(
        [sys.executable, "-m", "gpu_check", "--home", HOME, *words],
        env={**os.environ, "PYTHONPATH": str(ROOT / "test/gpu")},
        capture_output=True,
        text=True,
        timeout=1200,
    )


@pytest.mark.loads_engine
def test_real_gpus():
    if "There is no GPU" in parasol("devices").stdout:
        pytest.skip("needs a GPU")
    names = ("kernels", "rules", "federated", "robust", "graphs", "models", "bf16", "replay")
    names += ("resume", "tasks", "python", "two-gpus")
    done = gpu_check(*(f"--only={name}" for name in names))
    assert done.returncode == 0, done.stdout


@pytest.mark.loads_engine
def test_the_check_passes_on_mock_gpus(machine):
    names = ("kernels", "models", "bf16", "replay", "two-gpus")
    done = gpu_check(*(f"--only={name}" for name in names))
    assert f"{len(names)} passed, 0 skipped, 0 failed" in done.stdout, done.stdout + done.stderr


@pytest.mark.loads_engine
def test_without_a_gpu_the_check_skips_and_does_not_pass(machine):
    machine.install()
    done = gpu_check("--only=kernels", "--only=speed")
    assert done.returncode == 77
    assert "0 passed, 2 skipped" in done.stdout


@pytest.mark.loads_engine
def test_the_check_reports_what_it_had_no_time_for(machine):
    done = gpu_check("--seconds=3", "--only=rules", "--only=models")
    assert done.returncode == 1
    assert re.search(r"^models +FAILED +0 s +out of time", done.stdout, re.MULTILINE), done.stdout


def test_the_deadline_ends_a_check_that_has_begun_with_its_processes(tmp_path):
    def hang(_rig):
        subprocess.run(["sh", "-c", f"echo $$ > {tmp_path}/id; exec sleep 1000"])

    with pytest.raises(CheckError, match="out of time"):
        Rig(HOME, tmp_path, 3).apart(hang)
    program = Path("/proc", (tmp_path / "id").read_text().strip(), "exe")
    wait_until(lambda: not program.exists())


@pytest.mark.parametrize("flags", [*variants.FEDERATED, *variants.ROBUST, *variants.GRAPHS])
def test_clients_faults_and_graphs_on_gpus_follow_the_cpu(machine, images, train, flags):
    small = "--workers 4 --batch-size 10 --optimizer sgd --lr 0.05 --epochs 1 --model mlp:8 --data"
    flags = (flags, small, images(240).folder)
    on_cpu = train(*flags)
    run = train(*flags, "--devices cuda:0,2")
    np.testing.assert_allclose(run["weights/final"], on_cpu["weights/final"], atol=2e-5)


@pytest.mark.loads_engine
def test_a_rule_in_python_on_a_gpu_follows_its_twin_on_the_cpu(machine, images, train):
    flags = ("--window 3 --optimizer sgd --lr 0.05 --model mlp:8 --data", images(240).folder)
    rule = ROOT / "python/examples/classic_rules.py:Downpour"
    expected, run = train(*flags, "--rule downpour"), train(*flags, "--devices cuda:0 --rule", rule)
    np.testing.assert_allclose(run["weights/final"], expected["weights/final"], atol=2e-5)


def test_the_module_holds_machine_code_and_ptx_for_both_generations():
    if not (HOME / "lib/libparasol_cuda.so").exists():
        assert not os.environ.get("PARASOL_EXPECT_CUDA"), "the build left CUDA out"
        pytest.skip("built without CUDA")
    content = (HOME / "lib/libparasol_cuda.so").read_bytes()
    found = set()
    # A fat binary: a header of 16 bytes, then entries that begin with their kind and sizes.
    for start in re.finditer(struct.pack("<IHH", 0xBA55ED50, 1, 16), content):
        place = start.start() + 16
        end = place + struct.unpack_from("<Q", content, start.end())[0]
        while place < end:
            kind, header, payload, generation = struct.unpack_from("<H2xIQ12xI", content, place)
            found.add(({1: "ptx", 2: "code"}[kind], generation))
            place += header + payload
    assert found == {("code", 80), ("code", 90), ("ptx", 80), ("ptx", 90)}


def test_the_real_module_loads_without_a_driver(machine, monkeypatch):
    if not (HOME / "lib/libparasol_cuda.so").exists():
        pytest.skip("built without CUDA")
    monkeypatch.delenv("PARASOL_CUDA_MODULE")
    listing = parasol("devices").stdout
    assert "cuda:2" in listing
    assert "cannot use GPUs" not in listing


@pytest.mark.parametrize("rule", rule_names())
def test_a_rule_on_two_gpus_follows_the_cpu_through_a_resume(machine, images, train, rule):
    flags = f"--rule {rule} --window {window_for(rule, 3)} --optimizer sgd --lr 0.05 --threads 3"
    flags = (flags, "--model mlp:8 --batch-size 5 --eval-every 50 --data", images(120).folder)
    expected = train(*flags, "--max-commits 24")
    path = train(*flags, "--devices cuda:0,2 --max-commits 11 --keep-checkpoint").path
    parasol("resume", path, "--max-commits 24")
    run = Run(path)
    for name in ("weights/final", "steps/loss", "commits/norm", "commits/distance"):
        np.testing.assert_allclose(run[name], expected[name], atol=2e-5)
    assert run["evals/test_loss"][-1] == pytest.approx(expected["evals/test_loss"][-1], abs=1e-5)


@pytest.mark.parametrize(
    "flags",
    [
        "--rule easgd --server-device cuda:1 --servers 3",
        "--rule allreduce --local-nodes 2",
        "--rule aeasgd --local-nodes 2 --servers 2 --checkpoint-every 0.02",
        "--rule agn --compression top-k --server-device cpu",
        "--rule downpour --optimizer muon --clip-norm 1 --eval-train",
    ],
)
def test_real_runs_on_gpus_replay(machine, images, train, tmp_path, flags):
    model = "--model mlp:8 --model.dropout 0.2 --batch-size 5 --epochs 3 --data"
    run = train(flags, model, images(120).folder, "--devices cuda:0,1 --clock real")
    parasol("replay", run.path, "--out", tmp_path / "again.h5")
    Run(tmp_path / "again.h5").assert_same_bits(run, ["weights"])


@pytest.mark.parametrize("model", ["mlp:8", "mlp:8 --model.dropout 0.1"])
def test_a_window_waits_for_its_gpu_once(machine, images, train, model):
    def waits(commits):
        flags = f"--model {model} --window 10 --batch-size 2 --max-commits {commits} --workers 1"
        train(flags, "--devices cuda:0 --eval-every 0 --clock real --data", images(60).folder)
        streams = machine.streams()
        return [
            sum(s["waits"] for s in streams if (s["stream"] == 0) == of) for of in (False, True)
        ]

    # For the window's losses, and on the server for the commit's figures.
    assert np.subtract(waits(30), waits(10)) == pytest.approx([20, 20], abs=1)


def test_runs_on_gpus_are_deterministic_unless_told_otherwise(machine, images, train):
    flags = ("--model mlp:8 --devices cuda:0 --data", images(60).folder)
    assert train(*flags).config["deterministic"] is True
    assert "may not repeat" in train(*flags, "--deterministic false").stderr


def test_threads_use_each_gpu_before_the_real_clock_starts(machine, images, train):
    flags = "--model mlp:8 --workers 2 --threads 5 --max-commits 1 --eval-every 0 --clock real"
    train(flags, "--devices cuda:0,1 --data", images(60).folder)
    for slot in (0, 1):
        own = [s for s in machine.streams() if s["slot"] == slot and s["stream"] != 0]
        # A thread for each worker, and one for evaluations.
        assert sum(stream["waits"] > 0 for stream in own) == 3


def test_a_loss_that_is_not_finite_is_logged_at_its_step(machine, images, train):
    flags = ("--optimizer sgd --lr 1e30 --window 10 --batch-size 2 --data", images(120).folder)
    expected, run = train(*flags, code=3), train(*flags, "--devices cuda:0", code=3)
    assert run.attrs["reason"].replace("-nan", "nan") == expected.attrs["reason"].replace("-", "")
    assert len(run["steps/loss"]) == len(expected["steps/loss"]) < 10


class Traced(torch.nn.Module):
    """Tracing writes its constant and the CPU's name into the code."""

    def __init__(self):
        super().__init__()
        self.frozen = torch.nn.Linear(16, 8).requires_grad_(False)
        self.norm = torch.nn.BatchNorm1d(8)
        self.head = torch.nn.Linear(8, 3)
        self.constants = types.SimpleNamespace(offset=torch.rand(8))

    def forward(self, x):
        ramp = torch.arange(8, device=x.device) / 8 + self.constants.offset
        return self.head(self.norm(self.frozen(x)) * ramp)


class Packed(torch.nn.Module):
    """The lengths of a packed sequence must be on the CPU."""

    def __init__(self):
        super().__init__()
        self.convolution = torch.nn.Conv1d(1, 1, 1)
        self.head = torch.nn.Linear(16, 3)

    def forward(self, x):
        rows = self.convolution(x.unsqueeze(1))
        lengths = (x[:, 0] > -1).long().to("cpu")
        return self.head(torch.nn.utils.rnn.pack_padded_sequence(rows, lengths, True).data)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("traced", [False, True])
def test_what_must_stay_on_the_cpu_stays_there(machine, images, train, tmp_path, traced):
    module = (
        torchscript.trace(Packed(), torch.rand(4, 16)) if traced else torchscript.script(Packed())
    )
    module.save(tmp_path / "net.pt")
    flags = ("--optimizer sgd --model", tmp_path / "net.pt", "--data", images(120).folder)
    expected, run = train(*flags), train(*flags, "--devices cuda:0")
    np.testing.assert_allclose(run["weights/final"], expected["weights/final"], atol=1e-5)


@pytest.mark.filterwarnings("ignore")
def test_a_traced_model_takes_its_constants_to_the_gpu(machine, images, train, tmp_path):
    package.save_model(Traced(), tmp_path / "net.pt", torch.rand(4, 16))
    flags = (
        "--optimizer sgd --batch-size 10 --model",
        tmp_path / "net.pt",
        "--data",
        images(120).folder,
    )
    expected, run = train(*flags), train(*flags, "--devices cuda:0,1")
    for name in ("weights/final", "weights/buffers", "evals/test_loss"):
        np.testing.assert_allclose(run[name], expected[name], atol=1e-5)
