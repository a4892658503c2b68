"""A Task from a notebook and from the command line: errors, interrupts and side effects."""

import contextlib
import copy
import os
import random
import signal
import subprocess
import sys
import threading
import traceback
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader

import parasol
from support import cli
from support.nodes import free_address
from support.tasks import assert_same_bits, points, small_net, usual_loss

pytestmark = pytest.mark.loads_engine

FILE = """
import torch, parasol
from pathlib import Path
Path(__file__).with_name("imported").touch()
x = torch.randn(80, 3)
data = torch.utils.data.TensorDataset(x, (x[:, 0] > 0).long())
task = parasol.Task(lambda: torch.nn.Linear(3, 2), data, test=data)
"""


def test_the_users_exception_arrives_with_its_own_traceback():
    class OwnError(Exception):
        pass

    def fails_in_training(model, batch):
        if len(batch[0]) == 7:
            raise OwnError("seven", 7)
        return usual_loss(model, batch)

    task = parasol.Task(small_net, points(), loss=fails_in_training)
    with pytest.raises(OwnError) as caught:
        parasol.run(task=task, batch_size=7, out="a.h5")
    assert caught.value.args == ("seven", 7)
    assert 'raise OwnError("seven", 7)' in "".join(traceback.format_tb(caught.tb))
    assert "OwnError" in parasol.Run("a.h5").reason

    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        parasol.sweep(task=parasol.Task(nn.Linear(5, 3), points()), out="sweep")
    assert not Path("sweep").exists()


def test_a_run_leaves_the_module_and_the_generators_alone():
    def states():
        numpy = np.random.get_state()
        return [random.getstate(), numpy[1].tobytes(), numpy[2], torch.get_rng_state().tolist()]

    module = nn.Sequential(
        nn.Linear(6, 4).requires_grad_(False), nn.BatchNorm1d(4), nn.Linear(4, 3)
    )
    module.eval()
    other = nn.Sequential(nn.Linear(6, 4), *copy.deepcopy(module[1:]))
    task = parasol.Task(module, points())
    before = copy.deepcopy(module.state_dict()), states(), torch.get_num_threads()
    run = parasol.run(task=task, batch_size=5, out="a.h5")
    trained = parasol.load_model(run, task=task)
    torch.testing.assert_close(module.state_dict(), before[0], atol=0, rtol=0)
    assert (states(), torch.get_num_threads(), module.training) == (*before[1:], False)
    assert not torch.equal(trained[2].weight, module[2].weight)
    with pytest.raises(parasol.InputError, match="untrained weights"):
        parasol.load_weights(other, run)


def test_an_interrupt_leaves_a_checkpoint_that_only_the_same_task_resumes():
    script = """
import parasol
from support.tasks import points, small_net
try:
    parasol.run(task=parasol.Task(small_net, points()), steps=10**8, out="a.h5")
except KeyboardInterrupt:
    raise SystemExit(7)
"""
    paths = f"import sys; sys.path[:0] = {sys.path!r}"
    with subprocess.Popen([sys.executable, "-c", paths + script], process_group=0) as notebook:
        try:
            cli.wait_until(Path("a.h5").exists)
            notebook.send_signal(signal.SIGINT)
            assert notebook.wait(cli.PATIENCE) == 7
        finally:
            # The run would not end by itself.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(notebook.pid, signal.SIGKILL)
    assert parasol.Run("a.h5").status == "interrupted"
    assert Path("a.h5.checkpoint").exists()
    with pytest.raises(parasol.InputError, match="differ in their data"):
        parasol.resume("a.h5", task=parasol.Task(small_net, points(seed=1)))
    assert "task=TASK" in cli.parasol("resume a.h5", code=2).stderr


def test_the_command_line_takes_a_file_and_reading_its_run_executes_nothing(start):
    Path("job.py").write_text(FILE)
    address = free_address()
    node = start("join", address, "--task job.py:task")
    cli.parasol(
        f"run --task job.py:task --clock real --nodes 1 --listen {address} --epochs 9 --out a.h5"
    )
    assert node.wait(cli.PATIENCE) == 0
    cli.parasol("replay a.h5 --out b.h5")
    assert_same_bits(parasol.Run("a.h5"), parasol.Run("b.h5"), ["weights"])

    Path("imported").unlink()
    parasol.load_weights(nn.Linear(3, 2), "a.h5")
    assert "accuracy" in cli.parasol("table a.h5").stdout
    assert "load_weights" in cli.parasol("export a.h5 --out a.pt", code=2).stderr
    assert not Path("imported").exists()


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ({"model": "mlp"}, "model cannot be of type str"),
        ({"train": DataLoader(points())}, "its .dataset"),
        ({"train": points().tensors}, "TensorDataset"),
        ({"test": []}, "test has no examples"),
        ({"loss": nn.CrossEntropyLoss()}, "lambda model, batch"),
        ({"optimizer": torch.optim.SGD}, "lambda model, lr: SGD"),
        ({"optimizer": torch.optim.SGD(small_net().parameters())}, "type SGD"),
        ({"metrics": {"size": len}}, "parasol.Metric"),
    ],
)
def test_a_wrong_part_of_a_task_is_named(parts, words):
    with pytest.raises(parasol.InputError, match=words):
        parasol.Task(**{"model": small_net, "train": points()} | parts)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"model": small_net()}, "model cannot be of type Sequential.*parasol.Task"),
        ({"data": points()}, "data cannot be of type TensorDataset"),
        ({"rule": {"gamma": object()}}, "rule.gamma cannot be of type object"),
        ({"task": small_net}, "task cannot be of type function"),
        (
            {"task": parasol.Task(small_net, points(), collate=threading.Lock().acquire)},
            "collate cannot be sent",
        ),
    ],
)
def test_a_wrong_type_of_setting_is_named(settings, words):
    with pytest.raises(parasol.InputError, match=words):
        parasol.run(out="a.h5", **settings)


def with_scheduler(model, lr):
    return torch.optim.lr_scheduler.LinearLR(torch.optim.SGD(model.parameters(), lr)).optimizer


def fixed_rate(model, _lr):
    return torch.optim.SGD(model.parameters(), 0.1)


@pytest.mark.parametrize(
    ("parts", "settings", "words"),
    [
        ({"optimizer": fixed_rate}, {"lr": 0.5}, "lr has no effect"),
        ({"optimizer": fixed_rate}, {"rule": "dana"}, "has no effect on rule dana"),
        ({"model": nn.Sequential(small_net(), nn.Softmax(1))}, {}, "ends in a softmax"),
        ({"train": [(torch.ones(6), torch.ones(3))] * 9}, {}, "give the task a loss"),
        ({"optimizer": with_scheduler}, {}, "has a scheduler"),
        ({"loss": lambda model, b: usual_loss(model, b) * len(b[0])}, {}, "is a sum"),
        ({"loss": lambda model, b: (usual_loss(model, b), 0.75)}, {}, "no count of labels"),
        ({"loss": lambda _, b: usual_loss(small_net(), b)}, {}, "uses another module"),
        ({}, {"data__flip": True}, "data.flip has no effect on a task"),
    ],
)
def test_what_would_mislead_is_refused(parts, settings, words):
    task = parasol.Task(**{"model": small_net, "train": points()} | parts)
    with pytest.raises(parasol.InputError, match=words):
        parasol.run(task=task, out="a.h5", **settings)
    assert not Path("a.h5").exists()
