"""A changed task is never served from old results, and an unchanged one is never redone."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import parasol
from support.tasks import points, small_net

pytestmark = pytest.mark.loads_engine

NOTEBOOK = """
import json, random, sys
import numpy as np, torch
from torch import nn
import parasol, helper

SLOPE = 0.1
words = {"a", "b", "c"}

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(2, 2)
        self.layer.register_forward_hook(lambda module, inputs, output: output + 0)

    def forward(self, x):
        # Only an input that no trial meets shows the slope.
        return self.layer(nn.functional.leaky_relu(x, SLOPE) if x.max() > 1e9 else x)

class Points:
    def __init__(self, flip):
        self.x, self.flip = np.arange(2000, dtype="f").reshape(-1, 2) / 2000, flip
        self.x[777, 0] = 0.5

    def __len__(self):
        return len(self.x)

    def __getitem__(self, i):
        return self.x[i] * (-1 if random.random() < self.flip else 1), i % 2

class Files:
    def __len__(self):
        return 300

    def __getitem__(self, i):
        return np.load(f"{i}.npy"), i % 2

def loss(model, batch):
    return nn.functional.cross_entropy(model(batch[0]), batch[1]) * helper.weight(len(words))

task = parasol.Task(
    Net, Points(1e-9), test=Files(), loss=loss,
    optimizer=lambda model, lr: torch.optim.Adam(model.parameters(), lr, eps=1e-8),
)
"""
CHANGES = [
    ("SLOPE = 0.1", "SLOPE = 0.2"),
    ("x.max() > 1e9", "x.min() > 1e9"),
    ("self.x[777, 0] = 0.5", "self.x[777, 0] = 0.25"),
    ("Points(1e-9)", "Points(2e-9)"),
    ("eps=1e-8", "eps=1e-7"),
    ("output + 0", "output - 0"),
    ('"a", "b", "c"', '"a", "b", "d"'),
    ("import parasol, helper", "import parasol, other_helper as helper"),
]
# Each variant is a cell in a namespace of its own, as after a restart.
SWEEP = """
import json, sys, parasol
tasks = {}
for number, text in enumerate(json.loads(sys.argv[1])):
    names = {"__name__": "__main__"}
    exec(compile(text, f"cell-{sys.argv[2]}", "exec"), names)
    tasks[f"variant{number}"] = names["task"]
parasol.sweep(task=tasks, steps=1, workers=1, eval_every=0, quiet=True, out="sweep")
"""


def test_a_sweep_redoes_what_has_changed_and_nothing_else():
    def sweep(cells, kernel):
        subprocess.run([sys.executable, "-c", SWEEP, json.dumps(cells), kernel], check=True)
        return {path: path.stat().st_mtime_ns for path in Path("sweep/runs").glob("*.h5")}

    for number in range(300):
        np.save(f"{number}.npy", np.zeros(2, "f"))
    Path("helper.py").write_text("def weight(n):\n    return 1 if n < 99 else 2\n")
    Path("other_helper.py").write_text("def weight(n):\n    return 1 if n < 99 else 3\n")
    first = sweep([NOTEBOOK], "one")
    assert len(first) == 1
    changed = [NOTEBOOK.replace(old, new) for old, new in CHANGES]
    second = sweep(["# A comment moves every line.\n" + NOTEBOOK, *changed], "two")
    assert len(second) == 1 + len(CHANGES)
    assert first.items() <= second.items()
    np.save("123.npy", np.ones(2, "f"))
    assert len(sweep([NOTEBOOK], "three")) == 2 + len(CHANGES)


def test_what_a_notebook_changes_outside_the_task_counts(monkeypatch):
    Path("own_config.py").write_text("FIRST = SECOND = 1\n")
    Path("factor.txt").write_text("1")
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setenv("OWN_FACTOR", "1")
    import own_config

    def schedule(step):
        from own_config import SECOND

        outside = float(Path("factor.txt").read_text()) * float(os.environ["OWN_FACTOR"])
        return own_config.FIRST * SECOND * schedule.factor * outside if step else 1

    def rate():
        task = parasol.Task(small_net, points(), schedule=schedule)
        (run,) = parasol.sweep(task=task, workers=1, steps=2, lr=0.001, out="sweep")
        return round(run.steps.lr[1] * 1000)

    schedule.factor = 1
    own_config.FIRST, own_config.SECOND = 2, 3
    assert rate() == 6
    schedule.factor = 5
    assert rate() == 30
    Path("factor.txt").write_text("7")
    assert rate() == 210
    monkeypatch.setenv("OWN_FACTOR", "2")
    assert rate() == 420


def test_a_factory_starts_each_seed_anew_and_a_module_starts_all_alike():
    module = small_net()
    tasks = {"factory": parasol.Task(small_net, points()), "module": parasol.Task(module, points())}
    for run in parasol.sweep(task=tasks, seed=[1, 2], out="sweep"):
        torch.manual_seed(run.seed)
        start = small_net() if run.settings["task"] == "factory" else module
        expected = torch.nn.utils.parameters_to_vector(start.parameters()).detach()
        np.testing.assert_array_equal(run.column("weights/initial"), expected)


def test_tuning_goes_by_the_tasks_own_metric_on_held_out_examples():
    def size(model, _batches):
        return sum(p.square().sum() for p in model.parameters())

    metrics = {"size": parasol.Metric(size, higher_is_better=False)}
    task = parasol.Task(small_net, points(), test=points(seed=1), metrics=metrics)
    plan = {"grid": {"lr": [1e-4, 1.0]}, "tune": {"axes": ["lr"]}}
    runs = parasol.sweep(plan, task=task, data__partition="dirichlet", workers=2, out="sweep")
    assert [run.settings["lr"] for run in runs] == [1e-4]
    assert "size" in str(parasol.table(runs))
