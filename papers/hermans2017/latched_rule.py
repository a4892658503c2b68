"""A reading of the thesis' early stopping that gives its pictures."""

from torch import Tensor

import parasol
from parasol.hosts import Commit, ServerHost, WorkerHost


class Latched(parasol.BarrierRule):
    """EASGD whose windows have one step from the first time that equation 2.10 is met."""

    may_end_windows = True

    rho: float = 5
    #: As a share of the learning rate, which is the equation's own threshold.
    threshold: float = 0.5

    def on_pull(self, worker: WorkerHost) -> None:
        pass

    def step(self, worker: WorkerHost) -> None:
        before = worker.replica.clone()
        elastic = worker.store["elastic"] = self.rho * worker.lr * (before - worker.pulled)
        worker.descend()
        if "latched" in worker.store:
            worker.end_window()
        elif worker.replica.dist(before) - elastic.norm() < self.threshold * worker.lr:
            worker.store["latched"] = elastic.new_ones(())
            worker.end_window()
        worker.replica -= elastic

    def commit(self, worker: WorkerHost) -> Tensor:
        return worker.store.pop("elastic")

    def on_round(self, server: ServerHost, commits: list[Commit]) -> None:
        server.add(sum((commit.tensor for commit in commits[1:]), commits[0].tensor))
