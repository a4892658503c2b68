"""A piece of work, described once for Parasol and for its baselines."""

from dataclasses import dataclass

LARGE = "mlp:1000,2000,1000"
SMALL = "mlp:128"
BEALE = "beale"
CLIENT_LR = 0.1
TWO_PROCESSES = "--local-nodes 1 --head-trains"


@dataclass(frozen=True)
class Work:
    """Every worker takes `rounds` windows of steps with Adam."""

    #: `mlp:SIZES`, a TorchScript file, a name in `networks.SCRIPTED`, or `beale`.
    model: str
    window: int
    rounds: int
    workers: int = 20
    batch_size: int = 128
    rule: str = "agn"
    #: Of the simulated durations; Parasol's default.
    jitter: float = 0.1
    #: The work is confined to that many. By default it has all.
    cores: int | None = None
    #: If not 0, each round draws `workers` of them. Each has one window of the examples, which lie
    #: client after client, and trains with SGD.
    clients: int = 0
    #: A run file, whose initial weights a baseline starts from.
    start: str = ""

    @property
    def steps(self) -> int:
        return self.rounds * self.workers * self.window

    @property
    def samples(self) -> int:
        return self.steps * self.batch_size

    @property
    def samples_after_first_round(self) -> int:
        return self.samples // self.rounds * (self.rounds - 1)

    @property
    def hidden(self) -> list[int]:
        """An MLP's hidden sizes."""
        return [int(size) for size in self.model.removeprefix("mlp:").split(",")]
