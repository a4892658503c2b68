"""Rules and compressors as objects of a notebook."""

import random
import runpy
from typing import Literal

import numpy as np
import pytest
import torch

import parasol
from support.cli import parasol as program
from support.cli import refusal
from support.tasks import points, small_net

pytestmark = pytest.mark.loads_engine

BOWL = {"problem": "quadratic", "optimizer": "sgd", "lr": 0.05, "steps": 12, "quiet": True}


class Damped(parasol.Rule):
    """Damps by a power of the staleness."""

    power: float = 1.0
    way: Literal["plain", "other"] = "plain"

    def on_commit(self, server, commit):
        server.add(commit.tensor, (commit.staleness + 1) ** -self.power)


class Half(parasol.Compressor):
    def pack(self, values, random):
        return values.bfloat16()

    def unpack(self, packed, like):
        return packed.to(like.dtype)


def final(run):
    return run.column("weights/final")


def test_fields_are_axes_and_only_changed_code_is_run_again():
    def sweep(rule):
        rules = [rule, "downpour", "dynsgd"]
        return parasol.sweep(rule=rules, rule__power=[0, 1], out="all", **BOWL)

    runs = sweep(Damped(power=0.5))
    assert len(runs) == 4
    for power, rule in enumerate(("downpour", "dynsgd")):
        mine = runs.where({"rule": "damped", "rule.power": power}).one()
        np.testing.assert_allclose(final(mine), final(runs.where(rule=rule).one()), rtol=1e-12)
    assert "rule-file" not in parasol.table(runs)

    class Changed(Damped):
        name = "damped"

        def on_commit(self, server, commit):
            server.add(commit.tensor, 0.5 * self.power)

    first = {run.path for run in runs}
    assert {run.path for run in sweep(Damped)} == first
    assert {run.settings["rule"] for run in sweep(Changed()) if run.path not in first} == {"damped"}


def test_a_resume_takes_the_same_object_again(tmp_path):
    half = parasol.run(rule=Damped(power=2), out="a.h5", keep_checkpoint=True, **BOWL)
    assert "give it again, as rule=" in refusal(tmp_path, "resume a.h5 --steps 20")
    with pytest.raises(parasol.InputError, match=r"rule\.power 2\.0, and this rule 1\.0"):
        parasol.resume(half, rule=Damped(power=1), steps=20)

    class Other(Damped):
        def on_change(self, server):
            pass

    with pytest.raises(parasol.InputError, match="differ in their code"):
        parasol.resume(half, rule=Other(), steps=20)
    longer = parasol.resume(half, rule=Damped(), steps=20, quiet=True)
    assert longer.column("commits/steps").sum() == 80
    assert (final(parasol.replay(longer, rule=Damped, out="b.h5")) == final(longer)).all()


def test_a_compressor_and_a_task_work_with_it():
    task = parasol.Task(small_net, points())
    plan = {"grid": {"compression": [Half(), "bf16"]}}
    runs = parasol.sweep(plan, task=task, rule=Damped(), batch_size=5, out="both", quiet=True)
    ours, theirs = (runs.where(compression=name).one() for name in ("half", "bf16"))
    assert (final(ours) == final(theirs)).all()
    assert set(ours.column("commits/bytes")) == {2 * len(final(ours))}


def test_a_model_of_its_run_can_be_exported_without_the_rule(images):
    run = parasol.run(rule=Damped(), data=images(40).folder, model="mlp:4", out="a.h5", quiet=True)
    weights = torch.cat([p.flatten() for p in parasol.load_model(run).parameters()])
    assert (weights.detach().numpy() == final(run)).all()


class Careless(parasol.Rule):
    """Keeps and sends what others hold, and then changes it in place."""

    def commit(self, worker):
        worker.store["before"] = worker.pulled
        worker.store["before"] -= worker.replica
        return parasol.Payload(worker.replica, more_tensors={"back": worker.store["before"]})

    def on_commit(self, server, commit):
        server.store.setdefault("centre", server.centre)
        server.store["centre"] -= commit.more_tensors["back"]
        server.store["count"] = server.store.get("count", 0) + 1
        server.set_centre(server.store["centre"])


def test_what_is_stored_or_sent_is_copied_where_it_must_be(train):
    run = parasol.run(rule=Careless(), out="a.h5", **BOWL)
    plain = train("--problem quadratic --optimizer sgd --lr 0.05 --steps 12")
    assert (run.column("trajectory/center") == plain["trajectory/center"]).all()
    parasol.check_rule(Careless())


class Counts(parasol.Rule):
    def __init__(self):
        self.seen = []

    def on_commit(self, server, commit):
        self.seen.append(commit.worker)
        server.add(commit.tensor)


CALLS = [0]


class CountsGlobally(parasol.Rule):
    def on_change(self, server):
        CALLS[0] += 1


class Scales(parasol.Rule):
    def on_commit(self, server, commit):
        commit.tensor *= 0.5
        server.add(commit.tensor)


class Moves(parasol.Peer):
    def on_gradient(self, peer):
        peer.replica[:1].zero_()
        peer.end_step()


class Draws(parasol.Rule):
    source_of: str = "torch"

    def on_commit(self, server, commit):
        draw = {"torch": lambda: torch.rand(()), "numpy": np.random.rand, "python": random.random}
        server.add(commit.tensor, float(draw[self.source_of]()))


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (Counts(), r"keeps state in self\.seen"),
        (CountsGlobally(), "keeps state in a global variable"),
        (Scales(), r"changes commit\.tensor in place"),
        (Moves(), r"changes peer\.replica in place"),
        (Draws(), r"on_commit\(\) draws unkeyed random numbers"),
        (Draws(source_of="numpy"), "draws unkeyed random numbers"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_check_rule_names_the_fault(rule, message):
    with pytest.raises(parasol.RunError, match=message):
        parasol.check_rule(rule)


def test_a_plain_run_stops_at_such_a_fault_too():
    with pytest.raises(parasol.RunError, match="draws unkeyed random numbers"):
        parasol.run(rule=Draws(source_of="python"), out="a.h5", **BOWL)


@pytest.mark.parametrize("memory", [lambda x: x.data, lambda x: x.numpy()], ids=["data", "numpy"])
def test_a_change_that_pytorch_does_not_count_is_noticed_too(memory):
    class Decays(parasol.Rule):
        def on_commit(self, server, commit):
            memory(server.centre)[:] *= 0.9
            server.add(commit.tensor)

    with pytest.raises(parasol.RunError, match=r"changes server\.centre in place"):
        parasol.run(rule=Decays(), out="a.h5", **BOWL)


def test_an_exception_arrives_with_its_traceback():
    class Fails(parasol.Rule):
        def step(self, worker):
            return 1 / 0

    with pytest.raises(ZeroDivisionError) as caught:
        parasol.run(rule=Fails(), out="a.h5", **BOWL)
    assert caught.traceback[-1].name == "step"


def test_a_delay_needs_a_merge():
    class Overlaps(parasol.Rule):
        def commit(self, worker):
            return parasol.Payload(worker.replica - worker.pulled, delay=1)

    with pytest.raises(parasol.RunError, match="would throw away the steps"):
        parasol.run(rule=Overlaps(), window=3, out="a.h5", **BOWL)


def test_a_rule_reads_the_rate_of_a_tasks_optimizer_and_is_told_what_it_left_out():
    class ByHand(parasol.Rule):
        def step(self, worker):
            assert worker.lr == 0.05
            worker.replica -= worker.lr * worker.gradient(worker.replica)

        def on_commit(self, server, commit):
            return parasol.Verdict.held if commit.worker == 0 else super().on_commit(server, commit)

    def fixed(model, lr):
        return torch.optim.SGD(model.parameters(), 0.05)

    task = parasol.Task(small_net, points(), optimizer=fixed)
    run = parasol.run(task=task, rule=ByHand(), batch_size=5, retire=True, out="a.h5", quiet=True)
    assert run.settings["lr"] == 0.05
    assert "still held 3 commits" in run.warnings[0]
    assert "never stepped with the run's optimizer" in run.warnings[1]


def test_a_misspelt_hook_or_field_is_refused():
    class Misspelt(parasol.Rule):
        def on_comit(self, server, commit):
            pass

    with pytest.raises(parasol.InputError, match="did you mean 'on_commit'"):
        parasol.run(rule=Misspelt(), out="a.h5", **BOWL)
    with pytest.raises(parasol.InputError, match="did you mean 'power'"):
        Damped(powr=1)


@pytest.mark.parametrize("kind", ["", "--peer"])
def test_new_rule_writes_one_that_passes(kind):
    program(f"new-rule mine --python {kind}")
    assert program("check-rule mine/rule.py:Mine").stdout.count("ok  ") == 7
    runpy.run_path("mine/test_trace.py")
