"""A result is never served for other defaults or other code."""

import hashlib
import shutil
import subprocess
import tomllib

import pytest

from support import cli
from support.cli import ROOT, copy_program
from support.sweeps import runs, sweep

BEALE = "--problem beale --steps 5"


def code_hashes(root):
    done = subprocess.run(
        ["cmake", f"-DSOURCE_DIR={root}", "-P", ROOT / "cmake/HashCode.cmake"],
        capture_output=True,
        text=True,
        check=True,
    )
    return dict(line.split("=") for line in done.stderr.split())


@pytest.fixture
def sources(tmp_path):
    for folder in ("optimizers", "actors", "data", "experiments"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    return tmp_path


def test_each_part_has_the_hash_of_its_own_code(sources):
    parts_by_file = {
        "optimizers/local/sgd.cpp": {"optimizer:sgd"},
        "optimizers/local/adam.cpp": {"optimizer:adam", "optimizer:adamw", "optimizer:muon"},
        "optimizers/compression/top_k.cpp": {"compression:top-k"},
        "optimizers/robust/krum.cpp": {"robust:krum"},
        "optimizers/rules/agn.hpp": {"optimizers/rules/agn.cpp", "optimizers/rules/adag.cpp"},
        "experiments/models/builtin/built_in.cpp": {"models"},
        "actors/executors/simulator.cpp": {"clock:sim"},
        "optimizers/passes/steps.hpp": {"engine"},
        "experiments/runs/plugin_model.cpp": {"engine"},
        "actors/a_new_file.cpp": {"engine"},
        "experiments/cli/display.cpp": set(),
    }
    before = code_hashes(sources)
    for file, parts in parts_by_file.items():
        with open(sources / file, "a") as code:
            code.write("int changed;\n")
        after = code_hashes(sources)
        assert {part for part in before if after[part] != before[part]} == parts, file
        before = after
    with open(sources / "optimizers/local/sgd.cpp", "a") as code:
        code.write("  // Only a comment.\n")
    assert code_hashes(sources) == before


def test_the_identity_holds_defaults_and_code(train):
    run = train(BEALE, "--compression top-k")
    deciding, hashes = tomllib.loads(run.attrs["deciding"]), code_hashes(ROOT)
    # PyTorch's default, which nobody gave.
    assert deciding["optimizer"]["beta2"] == 0.999
    for name, part in {
        "rule_hash": "optimizers/rules/downpour.cpp",
        "optimizer_hash": "optimizer:adam",
        "compression_hash": "compression:top-k",
        "model_code_hash": "models",
        "simulator_hash": "clock:sim",
        "engine_hash": "engine",
    }.items():
        assert deciding[name] == run.attrs[name] == hashes[part]


# Any change here makes every sweep redo its runs. The defaults are those of docs/settings.md.
DECIDING = """
problem = "beale"
start = [1.0, 2.0]
steps = 5
lr = 0.001
clock = "sim"
devices = "cpu"
log-every = 1
noise = 0.0
precision = "float32"
retire = true
seed = 0
servers = 1
whole-windows = false
window = 1
workers = 4
rule = {name = "adag", gamma = 1e-4}
schedule = {name = "constant", warmup = 0}
optimizer = {name = "adam", beta1 = 0.9, beta2 = 0.999, eps = 1e-8, reset = false, weight-decay = 0}

[cluster]
name = "uniform"
distribution = "constant"
jitter = 0.1
speed-exponent = 0.0
step-time = 0.01
straggler-chance = 0.0
"""


def test_the_identity_of_a_fixed_input_changes_only_with_the_code(train):
    first, second = (train(BEALE, "--start 1,2 --rule adag") for _ in range(2))
    assert first.attrs["identity"] == second.attrs["identity"]
    deciding = tomllib.loads(first.attrs["deciding"])
    for part in ("data", "model", "model_code", "rule", "optimizer", "simulator", "engine"):
        del deciding[f"{part}_hash"]
    assert deciding == tomllib.loads(DECIDING)


def test_threads_count_under_the_real_clock_only(train):
    def identities(clock):
        return {train(BEALE, f"--clock {clock} --threads {n}").attrs["identity"] for n in (1, 2)}

    assert (len(identities("sim")), len(identities("real"))) == (1, 2)


def build_with(folder, old, new):
    """The program as it would be built with one text changed."""
    program, engine = copy_program(folder)
    content = engine.read_bytes()
    assert old in content
    assert len(old) == len(new)
    engine.write_bytes(content.replace(old, new))
    return str(program)


def test_a_changed_optimizer_redoes_its_runs_alone(tmp_path, monkeypatch):
    words = BEALE, "--optimizer sgd,rmsprop"
    sweep(tmp_path, *words)
    old = code_hashes(ROOT)["optimizer:rmsprop"].encode()
    changed = build_with(tmp_path, old, hashlib.sha256(old).hexdigest()[:16].encode())
    monkeypatch.setattr(cli, "PARASOL", changed)
    sweep(tmp_path, *words)
    used = sorted(run.config["optimizer"]["name"] for run in runs(tmp_path))
    assert used == ["rmsprop", "rmsprop", "sgd"]


def test_a_changed_default_is_not_served_from_old_results(tmp_path, monkeypatch):
    words = "--max-commits 2 --data", cli.Images(tmp_path / "data", 30).folder
    sweep(tmp_path, *words)
    sweep(tmp_path, *words, "--model mlp:128")
    assert len(runs(tmp_path)) == 1
    monkeypatch.setattr(cli, "PARASOL", build_with(tmp_path, b"mlp:128\0", b"mlp:127\0"))
    sweep(tmp_path, *words)
    assert sorted(run.config["model"]["name"] for run in runs(tmp_path)) == [
        "mlp:127",
        "mlp:128",
    ]
