"""The classes that a rule, a peer or a compressor in Python derives from.

An object holds settings only, and all threads share it. Whatever changes goes into a host's store.
A hook that is not overridden runs in C++. The methods here do the same, for super().
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, Literal

from parasol.hosts import (
    Commit,
    Layers,
    Letter,
    Payload,
    PeerHost,
    RandomStream,
    RunFacts,
    ServerHost,
    Verdict,
    WorkerHost,
)
from parasol.parts import Part

if TYPE_CHECKING:
    from torch import Tensor


class Method(Part):
    """What `parasol rules` shows of a rule or a peer. Its summary is its docstring's first line.

    defaults: For window, optimizer, lr, reset and compression, unless the run gives its own.
    optimizer_use: Where it steps with the run's optimizer. With "none" it has formulas of its own.
    synchronous: Whether every live worker takes one window in each round.
    """

    source: ClassVar[str] = ""
    defaults: ClassVar[Mapping[str, object]] = {}
    optimizer_use: ClassVar[Literal["on_worker", "on_server", "none"]] = "on_worker"
    synchronous: ClassVar[bool] = False


class Rule(Method):
    """A worker half and a server half. The defaults are DOWNPOUR. See parasol.hosts.

    Attributes:
        metrics: More columns of commits/, with their descriptions.
        compression_use: "tracked" turns error feedback off, and calls on_sent(). "none" refuses
            `compression`.
        takes_aggregator: Whether it only averages the tensors of a round, so that an aggregate can
            stand in for each. By default true if compression_use is "usual".
        regional_servers: Whether each worker's link ends at a server in its own region.
        needs_whole_vector: If the server's half cannot work on a slice of the weights, the reason.
        takes_clients: Whether it can run with `clients` and `local-epochs`. That takes one commit
            for each window, and nothing kept by worker outside `worker.store`.
    """

    metrics: ClassVar[Mapping[str, str]] = {}
    exchange: ClassVar[Literal["commit_then_pull", "pull_then_commit"]] = "commit_then_pull"
    takes_window: ClassVar[bool] = True
    gradients_per_step: ClassVar[int] = 1
    may_end_windows: ClassVar[bool] = False
    compression_use: ClassVar[Literal["usual", "tracked", "none"]] = "usual"
    takes_aggregator: ClassVar[bool | None] = None
    regional_servers: ClassVar[bool] = False
    needs_whole_vector: ClassVar[str] = ""
    takes_clients: ClassVar[bool] = False

    def fit_to(self, run: RunFacts) -> None:
        """Once, before the run. Only here may it set attributes. Raise parasol.InputError if the
        settings do not fit."""

    def window(self, worker: WorkerHost) -> int:
        """The steps of the window that is about to begin. Its answer has not yet been taken in."""
        return worker.window

    def on_pull(self, worker: WorkerHost) -> None:
        """Takes in the centre that was pulled. The very first is always copied."""
        worker.replica = worker.pulled

    def on_reply(self, worker: WorkerHost, reply: Payload) -> None:
        """The same for what reply() has sent instead."""
        raise NotImplementedError

    def step(self, worker: WorkerHost) -> None:
        worker.descend()

    def commit(self, worker: WorkerHost) -> Payload | Tensor:
        """What to send after a window."""
        return worker.replica - worker.pulled

    def on_sent(self, worker: WorkerHost, arriving: Payload) -> None:
        """What the server will make of that commit, once it is compressed."""

    def on_commit(self, server: ServerHost, commit: Commit) -> Verdict | None:
        """Returning nothing says that it has applied the commit."""
        server.add(commit.tensor)
        return Verdict.applied

    def on_change(self, server: ServerHost) -> None:
        """Follows every commit, timer and message, and every worker that joins, ends or is lost."""

    def on_timer(self, server: ServerHost, tag: int) -> None:
        """After server.set_timer()."""

    def on_message(self, server: ServerHost, sender: int, to: int, payload: Payload) -> None:
        """After server.send()."""

    def on_finish(self, server: ServerHost) -> None:
        """The budget is spent: flush what is held."""

    def may_read(self, server: ServerHost, worker: int) -> bool:
        """A refused worker waits, and is asked about again after each change."""
        return True

    def read(self, server: ServerHost, worker: int) -> Tensor:
        """The weights that a pull returns."""
        return server.centre

    def reply(self, server: ServerHost, worker: int) -> Payload | Tensor | None:
        """Answers a worker's commit in place of read(). A worker that starts, or has missed a
        reply, gets read() and first_store() instead."""
        return None

    def first_store(self, server: ServerHost, worker: int) -> Mapping[str, Tensor]:
        """Copied into such a worker's store."""
        return {}

    def members(self, server: ServerHost) -> Sequence[Tensor]:
        """The weights of an ensemble, whose predictions are evaluated instead of the centre's."""
        return []

    def round_size(self, workers: int) -> int:
        """How many commits take_held() gives it in a whole round or buffer; 0 if it holds none.
        Under an `aggregator`, each of them has the aggregate for its tensor."""
        return 0


class BarrierRule(Rule):
    """Holds commits, and their workers' answers, until every live worker has sent."""

    synchronous = True

    def on_round(self, server: ServerHost, commits: list[Commit]) -> None:
        """`commits` is short of some workers when the budget ends inside a round."""
        raise NotImplementedError

    def on_commit(self, server: ServerHost, commit: Commit) -> Verdict | None:
        return Verdict.held

    def on_change(self, server: ServerHost) -> None:
        if server.holds_commit_of_every_live_worker:
            self.on_finish(server)

    def on_finish(self, server: ServerHost) -> None:
        if commits := server.take_held():
            self.on_round(server, commits)

    def may_read(self, server: ServerHost, worker: int) -> bool:
        return not server.holds_commit_of(worker)

    def round_size(self, workers: int) -> int:
        return workers


class SendsGradients(Rule):
    """Commits one batch's gradient. For rounds, derive from (SendsGradients, BarrierRule)."""

    takes_window = False
    optimizer_use = "on_server"

    def step(self, worker: WorkerHost) -> None:
        worker.store["gradient"] = worker.gradient(worker.replica)

    def commit(self, worker: WorkerHost) -> Payload | Tensor:
        return Payload(worker.store.pop("gradient"), kind="gradient")


class Peer(Method):
    """An optimizer without a server, whose workers write to each other.

    takes_window: Whether all gradients of a `window` but the last go to local_step().
    takes_crashes: Whether it copes with peers that are not `present`.
    compression_use: "tracked" if it sends what `peer.pack` gives, and so takes `compression`.
    """

    takes_window: ClassVar[bool] = False
    takes_crashes: ClassVar[bool] = False
    compression_use: ClassVar[Literal["tracked", "none"]] = "none"

    def check(self, workers: int) -> None:
        """Raise parasol.InputError if the settings do not fit that many."""

    def local_step(self, peer: PeerHost) -> None:
        peer.optimizer_step(peer.gradient)

    def on_crash(self, peer: PeerHost) -> None:
        """It has lost its store, its moments and the steps since its last commit."""

    def on_gradient(self, peer: PeerHost) -> None:
        """The next gradient begins at peer.end_step()."""
        raise NotImplementedError

    def accepts(self, peer: PeerHost, sender: int, letter: Letter) -> bool:
        """A refused message waits, with later ones from its sender, and is offered again."""
        return True

    def on_letter(self, peer: PeerHost, sender: int, letter: Letter) -> None:
        raise NotImplementedError


class Compressor(Part):
    """Shrinks a commit's tensors for the link. It gets the settings of error feedback too."""

    def fit_to(self, layers: Layers) -> None:
        """Once, before the run. `values` may still be only a part of these weights."""

    def variance(self, size: int) -> float | None:
        """If it is right on average: its variance, as a share of the values' squared norm. It then
        runs without error feedback by default."""
        return None

    def pack(self, values: Tensor, random: RandomStream) -> Tensor:
        """Flat and finite values as one tensor of any type, whose bytes are charged."""
        raise NotImplementedError

    def unpack(self, packed: Tensor, like: Tensor) -> Tensor:
        """What that stands for, in the shape of `like`."""
        raise NotImplementedError
