"""The rule that the event loop plays, in Python."""

from torch import Tensor

import parasol
from parasol.hosts import WorkerHost


class Agn(parasol.Rule):
    def commit(self, worker: WorkerHost) -> Tensor:
        return (worker.replica - worker.pulled) / worker.steps
