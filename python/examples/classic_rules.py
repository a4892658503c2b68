"""Four built-in rules again, in Python: parasol run --rule classic_rules.py:Adag --out adag.h5"""

from torch import Tensor

import parasol
from parasol.hosts import Commit, PeerHost, ServerHost, WorkerHost


class Downpour(parasol.Rule):
    def on_pull(self, worker: WorkerHost) -> None:
        worker.replica = worker.pulled

    def commit(self, worker: WorkerHost) -> Tensor:
        return worker.replica - worker.pulled

    def on_commit(self, server: ServerHost, commit: Commit) -> None:
        server.add(commit.tensor)


class Adag(parasol.Rule):
    gamma: float = 1e-4

    def on_commit(self, server: ServerHost, commit: Commit) -> None:
        # d / steps / (drift^2 / gamma + 1), in the fewest operations.
        drift = server.centre - server.served(commit.worker)
        server.add(commit.tensor / drift.square_().add_(self.gamma), self.gamma / commit.steps)


class DiLoCo(parasol.BarrierRule):
    outer_lr: float = 0.7
    momentum: float = 0.9

    def on_round(self, server: ServerHost, commits: list[Commit]) -> None:
        mean = sum((c.tensor for c in commits[1:]), commits[0].tensor) / len(commits)
        server.outer_step(mean, "sgd", self.outer_lr, momentum=self.momentum, nesterov=True)


class Gossip(parasol.Peer):
    """On a ring. The asked peer answers with their difference, and both move by half of it."""

    takes_window = True

    def on_gradient(self, peer: PeerHost) -> None:
        peer.optimizer_step(peer.gradient)
        if not peer.number("asked") and (workers := peer.workers) > 1:
            to = (peer.worker + (-1 if peer.random.bits(1) % 2 else 1)) % workers
            peer.numbers["asked"] = 1 + to
            peer.send(to, peer.replica)
        peer.end_step()

    def on_letter(self, peer: PeerHost, sender: int, letter: parasol.Letter) -> None:
        assert letter.tensor is not None
        if answer := letter.numbers:
            peer.add(letter.tensor, -answer["share"])
            peer.numbers["asked"] = 0
            return
        # Two peers that ask each other at once would swap places, so one of them stays.
        share = 0 if peer.number("asked") == 1 + sender and peer.worker < sender else 0.5
        difference = letter.tensor - peer.replica
        peer.add(difference, share)
        peer.send(sender, parasol.Letter(difference, {"share": share}))
