"""What the hosts offer beyond a whole commit and a whole pull, through small rules in Python."""

import sys

import numpy as np
import pytest
import torch

import parasol
from support.tasks import points, small_net

pytestmark = pytest.mark.loads_engine

BOWL = {"problem": "quadratic", "optimizer": "sgd", "lr": 0.05, "cluster": "identical"}
HESSIAN = np.array([[2.0, 1.0], [1.0, 2.0]])
START = np.array([-3.0, -2.0])


class Late(parasol.Rule):
    def commit(self, worker):
        worker.store["sent"] = worker.replica
        return parasol.Payload(worker.replica - worker.store.get("from", worker.pulled), delay=2)

    def on_pull(self, worker):
        worker.replica += worker.pulled - worker.store["sent"]
        worker.store["from"] = worker.pulled


def test_an_answer_is_merged_at_its_step_however_late_it_comes():
    latencies = [0, 0.004, 0.03]
    runs = parasol.sweep(
        rule=Late(), workers=1, window=3, steps=12, cluster__latency=latencies, out="all", **BOWL
    )
    x = centre = origin = sent = START
    for step in range(12):
        if step % 3 == 2 and step > 2:
            x, origin = x + centre - sent, centre
        x = x - 0.05 * HESSIAN @ x
        if step % 3 == 2:
            centre, sent = centre + x - origin, x
    for latency in latencies:
        run = runs.where({"cluster.latency": latency}).one()
        np.testing.assert_allclose(run.column("weights/final"), centre, rtol=1e-12)
        # The first pull and the last commit cross once. Two steps hide 20 ms of each exchange.
        wait = max(0, 2 * latency - 0.02)
        assert run.column("commits/time")[-1] == pytest.approx(0.12 + 2 * latency + 3 * wait)
        windows = run.columns("windows")
        np.testing.assert_allclose(windows["computing"], 0.03)
        np.testing.assert_allclose((windows["waiting"] + windows["transfer"])[1:], wait, atol=1e-12)


class Deadline(parasol.Rule):
    """Applies what has come 25 ms after a first commit, with Adam on the server."""

    def window(self, worker):
        return worker.worker + 1

    def on_commit(self, server, commit):
        if server.held_commits == 0:
            server.set_timer(0.025, tag=7)
        return parasol.Verdict.held

    def on_timer(self, server, tag):
        assert tag == 7
        server.outer_step(sum(c.tensor for c in server.take_held()), "adam", 0.1, beta1=0.5)

    def may_read(self, server, worker):
        return not server.holds_commit_of(worker)


def test_timers_windows_and_the_optimizer_on_the_server():
    run = parasol.run(rule=Deadline(), workers=3, max_time=0.11, out="a.h5", **BOWL)
    assert list(run.column("commits/steps")[:6]) == [1, 2, 3] * 2
    order = run.columns("order")
    np.testing.assert_allclose(order["time"][order["kind"] == 10], [0.035, 0.07, 0.105])
    centre = torch.tensor(START)
    adam = torch.optim.Adam([centre], 0.1, betas=(0.5, 0.999))
    step = torch.eye(2) - 0.05 * torch.tensor(HESSIAN)
    for _ in range(3):
        centre.grad = sum(centre - step.matrix_power(n) @ centre for n in (1, 2, 3))
        adam.step()
    np.testing.assert_allclose(run.column("weights/final"), centre, rtol=1e-12)


def test_timers_without_end_are_a_deadlock():
    class Waits(Deadline):
        def on_timer(self, server, tag):
            server.set_timer(1)

    with pytest.raises(parasol.RunError, match="deadlock: the rule sets timer after timer"):
        parasol.run(rule=Waits(), workers=2, out="a.h5", **BOWL)


class Looks(parasol.Rule):
    metrics = {"bias": "", "shared": "", "own": "", "moment": ""}  # noqa: RUF012

    def commit(self, worker):
        names = [(layer.name, layer.shape) for layer in worker.layers]
        assert names == [(n, tuple(p.shape)) for n, p in self.module.named_parameters()]
        draws = (stream.generator() for stream in (worker.shared_random(5), worker.random))
        shared, own = (torch.rand((), generator=generator).item() for generator in draws)
        moment = worker.moments["velocity"].norm().item()
        worker.moments.clear()
        scalars = {"shared": shared, "own": own, "moment": moment}
        return parasol.Payload(worker.replica - worker.pulled, scalars=scalars)

    def on_commit(self, server, commit):
        generator = server.shared_random(5).generator()
        assert commit.scalars["shared"] == torch.rand((), generator=generator).item()
        server.add(commit.tensor)
        server.record("bias", server.layers[-1].of(server.centre)[0])
        for name, value in commit.scalars.items():
            server.record(name, value)


def test_layers_moments_and_random_numbers():
    rule = Looks()
    rule.module = small_net()
    settings = {"optimizer": {"name": "sgd", "momentum": 0.9}, "lr": 0.1, "batch_size": 5}
    run = parasol.run(task=parasol.Task(small_net, points()), rule=rule, out="a.h5", **settings)
    commits = run.columns("commits")
    parasol.load_weights(rule.module, run)
    assert commits["bias"][-1] == list(rule.module.parameters())[-1][0]
    assert len(set(commits["shared"])) == 1
    assert len(set(commits["own"])) == len(commits["own"])
    # After moments are cleared, a step is the rate times the new velocity.
    np.testing.assert_allclose(commits["norm"], 0.1 * commits["moment"], rtol=1e-4)


@pytest.mark.parametrize("kept", ["host", "store"])
def test_what_is_kept_of_a_host_never_stands_for_the_next_worker(kept):
    class Keeps(parasol.Rule):
        def commit(self, worker):
            # Where the check for state does not look.
            parts = vars(sys).setdefault("kept_by_rule", [])
            parts.append(worker if kept == "host" else worker.store)
            _ = parts[0].steps if kept == "host" else len(parts[0])
            return worker.replica - worker.pulled

    with pytest.raises(RuntimeError, match="lasts only as long as its hook"):
        parasol.run(rule=Keeps(), workers=2, steps=5, out="a.h5", **BOWL)


def test_a_host_has_only_the_attributes_that_are_described():
    class Tries(parasol.Rule):
        def commit(self, worker):
            with pytest.raises(AttributeError, match="set_pulled"):
                worker.pulled = worker.replica
            with pytest.raises(AttributeError):
                del worker.replica
            with pytest.raises(ValueError, match=r"shape \[3\], and the old one \[2\]"):
                worker.replica = torch.zeros(3)
            worker.replica = worker.pulled + 1
            return worker.replica - worker.pulled

    run = parasol.run(rule=Tries(), workers=1, window=1, steps=4, out="a.h5", **BOWL)
    np.testing.assert_array_equal(run.column("weights/final"), START + 4)


def test_assigning_to_the_replica_leaves_the_old_tensor_as_it_was():
    class HeavyBall(parasol.Rule):
        def step(self, worker):
            old = worker.replica
            speed = worker.store.state("speed", old)
            worker.replica = old - 0.05 * worker.gradient(old) + 0.5 * speed
            worker.store["speed"] = worker.replica - old

    run = parasol.run(rule=HeavyBall(), workers=1, window=2, steps=8, out="a.h5", **BOWL)
    x = before = START
    for _ in range(8):
        x, before = x - 0.05 * HESSIAN @ x + 0.5 * (x - before), x
    np.testing.assert_allclose(run.column("weights/final"), x, rtol=1e-12)


@pytest.mark.parametrize(
    ("sent", "message"),
    [
        (torch.zeros(3, dtype=torch.float64), "one element per weight, 2 in all, not 3"),
        (torch.zeros(2), "the weights' type, float64, not float32"),
    ],
    ids=["size", "type"],
)
def test_a_commit_of_the_wrong_form_is_described(sent, message):
    class Sends(parasol.Rule):
        def commit(self, worker):
            return sent.clone()

    with pytest.raises(parasol.RunError, match=message):
        parasol.run(rule=Sends(), out="a.h5", **BOWL)
