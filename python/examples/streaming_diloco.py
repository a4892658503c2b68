"""parasol run --rule streaming_diloco.py:Streaming --rule.delay 5 --out streaming.h5"""

import parasol
from parasol.hosts import Commit, RunFacts, ServerHost, WorkerHost


class Streaming(parasol.BarrierRule):
    """Streaming DiLoCo (Douillard et al., 2025), as the built-in streaming-diloco."""

    fragments: int = 4
    delay: int = 1
    mix: float = 0.5
    outer_lr: float = 0.7
    momentum: float = 0.9

    def fit_to(self, run: RunFacts) -> None:
        self.parts = run.layers.fragments(self.fragments)

    def window(self, worker: WorkerHost) -> int:
        following = worker.step * self.fragments // worker.window + 1
        return -(-following * worker.window // self.fragments) - worker.step

    def commit(self, worker: WorkerHost) -> parasol.Payload:
        due = worker.version % self.fragments
        delta = self.parts[due].of(worker.replica) - self.parts[due].of(worker.pulled)
        return parasol.Payload(delta, tag=due, delay=self.delay)

    def on_round(self, server: ServerHost, commits: list[Commit]) -> None:
        due = commits[0].tag
        part = self.parts[due]
        mean = sum((c.tensor for c in commits[1:]), commits[0].tensor) / len(commits)
        velocity = server.store.state(f"velocity {due}", mean).mul_(self.momentum).add_(mean)
        moved = part.of(server.centre) + self.outer_lr * (mean + self.momentum * velocity)
        server.set_centre(part.put(server.centre.clone(), moved))

    def reply(self, server: ServerHost, worker: int) -> parasol.Payload:
        done = (server.version - 1) % self.fragments
        return parasol.Payload(self.parts[done].of(server.centre), tag=done)

    def on_reply(self, worker: WorkerHost, reply: parasol.Payload) -> None:
        part = self.parts[reply.tag]
        worker.set_pulled(part.put(worker.pulled.clone(), reply.tensor))
        part.put(worker.replica, reply.tensor.lerp(part.of(worker.replica), self.mix))
