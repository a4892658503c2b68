"""Eager steps run in a process for each thread, and nothing but the speed shows it."""

import os
import signal
import threading
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

import parasol
from support.cli import PATIENCE, wait_until
from support.tasks import Noisy, assert_same_bits, grouped_adamw, points, small_net, usual_loss
from support.zoo import ZOO

pytestmark = [pytest.mark.loads_engine, pytest.mark.filterwarnings("ignore")]
LONG = {"workers": 4, "window": 3, "batch_size": 4, "max_commits": 40, "eval_every": 0}


def noting_process(folder, model, batch):
    (folder / str(os.getpid())).touch()
    return usual_loss(model, batch)


def in_step_process():
    return "memfd:parasol" in Path("/proc/self/maps").read_text() and (
        os.getpid() == threading.get_native_id()
    )


def momentum_made_anew(model, lr):
    class Replacing(torch.optim.Optimizer):
        @torch.no_grad()
        def step(self):
            for group in self.param_groups:
                for weights in (p for p in group["params"] if p.grad is not None):
                    state = self.state[weights]
                    state["mean"] = 0.5 * state.get("mean", 0) + weights.grad
                    weights -= group["lr"] * state["mean"]

    return Replacing(model.parameters(), {"lr": lr})


@pytest.mark.parametrize(
    ("name", "optimizer"), [("unusual", grouped_adamw), ("resnet", momentum_made_anew)]
)
def test_they_change_no_bit(tmp_path, name, optimizer):
    model, data = ZOO[name]
    runs, processes = [], []
    (notes := tmp_path / "notes").mkdir()
    loss = partial(noting_process, notes)
    task = parasol.Task(partial(model, 0.2), Noisy(data(64)), loss=loss, optimizer=optimizer)
    for threads in (1, 2):
        before = len(list(notes.iterdir()))
        runs.append(parasol.run(task=task, threads=threads, out=f"{threads}.h5", **LONG))
        processes.append(len(list(notes.iterdir())) - before)
    assert_same_bits(*runs)
    assert processes[1] == processes[0] + 2
    wait_until(lambda: not any(is_running(note.name) for note in notes.iterdir()))


def is_running(process):
    status = Path(f"/proc/{process}/status")
    return status.exists() and "zombie" not in status.read_text()


class OwnError(Exception):
    pass


def failing(fault, model, batch):
    if in_step_process():
        fault()
    return usual_loss(model, batch)


def test_an_exception_in_one_reaches_the_caller():
    def fault():
        raise OwnError("too late")

    task = parasol.Task(small_net, points(), loss=partial(failing, fault))
    with pytest.raises(OwnError, match="too late") as raised:
        parasol.run(task=task, threads=2, out="a.h5", **LONG)
    assert raised.traceback[-1].name == "fault"


def test_a_thread_does_the_work_of_one_that_is_killed():
    def fault():
        Path("killed").touch()
        os.kill(os.getpid(), signal.SIGKILL)

    task = parasol.Task(small_net, points(), loss=partial(failing, fault))
    alone, both = (parasol.run(task=task, threads=n, out=f"{n}.h5", **LONG) for n in (1, 2))
    assert Path("killed").exists()
    assert_same_bits(alone, both)


def test_a_loss_that_counts_its_calls_stays_in_one_process():
    calls = [0]

    def counting(model, batch):
        calls[0] += 1
        return 0 * usual_loss(model, batch) + max(calls[0], 50)

    task = parasol.Task(small_net, points(), loss=counting)
    assert parasol.run(task=task, threads=2, out="a.h5", **LONG).steps.loss.max() >= 115


def test_an_optimizer_whose_moments_overlap_is_refused():
    class Overlapping(torch.optim.Optimizer):
        @torch.no_grad()
        def step(self):
            for weights in self.param_groups[0]["params"]:
                if not (state := self.state[weights]):
                    state["all"] = torch.zeros(2, *weights.shape)
                    state["mean"] = state["all"][0]
                state["all"] *= 0.5
                weights -= self.param_groups[0]["lr"] * state["mean"].add_(weights.grad)

    task = parasol.Task(
        small_net, points(), optimizer=lambda model, lr: Overlapping(model.parameters(), {"lr": lr})
    )
    with pytest.raises(parasol.InputError, match="no views of each other"):
        parasol.run(task=task, out="a.h5")


OPEN_FILE = """
import tempfile, time, numpy as np, parasol, torch

# Its flags cannot open it again.
scratch = tempfile.TemporaryFile()

class Rule(parasol.Rule):
    def on_commit(self, server, commit):
        server.add(commit.tensor, 1.0)

class Rows:
    file = open("rows.bin", "rb", buffering=0)

    def __len__(self):
        return 64

    def __getitem__(self, row):
        self.file.seek(4 * row)
        time.sleep(0.0005)
        return torch.ones(1), int.from_bytes(self.file.read(4), "little") - row

def loss(model, batch):
    return 0 * model(batch[0]).sum() + batch[1].abs().float().mean()

task = parasol.Task(lambda: torch.nn.Linear(1, 1), Rows(), loss=loss)
"""


def test_each_process_has_its_own_place_in_an_open_file():
    np.arange(64, dtype="<u4").tofile("rows.bin")
    Path("job.py").write_text(OPEN_FILE)
    run = parasol.run(task="job.py:task", rule="job.py:Rule", threads=2, out="a.h5", **LONG)
    runs = parasol.sweep(task="job.py:task", seed=[0, 1], threads=2, out="sweep", **LONG)
    assert [each.steps.loss.max() for each in (run, *runs)] == [0, 0, 0]


def test_ctrl_c_in_a_terminal_reaches_all_and_leaves_a_checkpoint(start):
    Path("job.py").write_text(
        "import parasol\nfrom support.tasks import *\ntask = parasol.Task(small_net, points())\n"
    )
    words = "run --task job.py:task --threads 2 --batch-size 4 --epochs 1000000 --out a.h5"
    tests = {"PYTHONPATH": str(Path(__file__).parents[1])}
    process = start(words, env=os.environ | tests, start_new_session=True)
    wait_until(lambda: Path("a.h5").exists() and parasol.Run("a.h5").attrs["samples"] > 1000)
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(PATIENCE) == 130
    assert Path("a.h5.checkpoint").exists()
