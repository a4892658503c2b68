"""What hooks are given. The engine makes these objects, and each lasts as long as its hook.

A tensor that is called shared must never be changed in place.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, MutableMapping
from dataclasses import KW_ONLY, dataclass, field
from enum import IntEnum
from typing import TYPE_CHECKING, Literal, Protocol

if TYPE_CHECKING:
    from torch import Generator, Tensor


class Verdict(IntEnum):
    """What on_commit() did. The server keeps a held commit until take_held()."""

    applied = 0
    held = 1
    dropped = 2


@dataclass
class Payload:
    """What travels. Its tensors may have any size and type, and are charged their true bytes.

    Attributes:
        scalars: Each costs eight bytes.
        tag: What it is about, such as a fragment. Error feedback is kept apart for each.
        delay: Of a commit: the worker trains on, and takes the answer in after that many steps, or
            else at the end of its next window. It waits only if the answer is late.
        last: Of a commit: if false, another commit() follows the answer, with no step in between.
        exact: Of a commit: whether it travels as it is, also under `compression`.
    """

    tensor: Tensor
    _: KW_ONLY
    kind: Literal["delta", "gradient", "weights"] = "delta"
    more_tensors: Mapping[str, Tensor] = field(default_factory=dict)
    scalars: Mapping[str, float] = field(default_factory=dict)
    tag: int = 0
    delay: int = 0
    last: bool = True
    exact: bool = False


class Commit(Payload):
    """A payload as the server sees it. Its tensors are shared.

    client: Whose data it was trained on; -1 without a population.
    staleness: Updates by others since the last pull before these steps.
    labels: What the losses of those samples were means over.
    examples: The size of the worker's part of the data.
    seconds: On the run's clock, since the worker was last answered.
    """

    worker: int
    client: int
    steps: int
    samples: int
    staleness: int
    labels: float
    examples: int
    seconds: float


@dataclass
class Letter:
    """A message between peers. Its numbers cost nothing."""

    tensor: Tensor | None = None
    numbers: Mapping[str, float] = field(default_factory=dict)


class Store(MutableMapping[str, "Tensor"]):
    """The only place for state. Change its tensors in place, or replace them. It copies a tensor
    that anything else holds, and takes a number as a tensor."""

    def state(self, name: str, like: Tensor) -> Tensor:
        """That entry, which starts as zeros."""
        if name not in self:
            self[name] = like.new_zeros(like.shape)
        return self[name]


class RandomStream(Protocol):
    """Random numbers as a function of a counter, so that there is no state to save."""

    def branch(self, index: int) -> RandomStream:
        """An independent stream."""

    def generator(self) -> Generator:
        """A new one for torch's functions, on the CPU. It always begins with the same numbers."""

    def uniform(self, counter: int = 0) -> float: ...
    def normal(self, counter: int = 0) -> float: ...
    def bits(self, counter: int = 0) -> int: ...
    def permuted(self, index: int, size: int) -> int: ...


class Layer(Protocol):
    name: str
    shape: tuple[int, ...]

    def of(self, flat: Tensor) -> Tensor:
        """A view of its part of a flat tensor, in its shape."""

    def matrix_of(self, flat: Tensor) -> Tensor:
        """The same with a row for each output. A vector is one row."""


class Fragment(Protocol):
    size: int

    def of(self, flat: Tensor) -> Tensor:
        """Its values in a flat tensor, as a new tensor."""

    def put(self, flat: Tensor, values: Tensor) -> Tensor:
        """Writes the values to their places, and returns `flat`."""


class Layers(Protocol):
    """The model's tensors, by place or by name."""

    weights: int

    def fragments(self, count: int, in_turn: bool = True) -> list[Fragment]:
        """Deals out the model's blocks, or smaller units if there are too few."""

    def __getitem__(self, key: int | str) -> Layer: ...
    def __iter__(self) -> Iterator[Layer]: ...
    def __len__(self) -> int: ...


class RunFacts(Protocol):
    """What fit_to() is told.

    clients: The population; 0 if each worker has data of its own.
    speeds: By worker. The fastest has 1.
    regions: By worker.
    compression_variance: None if the compressor is not right on average.
    """

    workers: int
    clients: int
    window: int
    optimizer: str
    optimizer_settings: Mapping[str, object]
    layers: Layers
    speeds: list[float]
    regions: list[int]
    resets_optimizer: bool
    compression_variance: float | None


class Host(Protocol):
    """What every host has.

    Attributes:
        lr: The scheduled learning rate.
        random: A stream of its own for each worker and step, or on the server for each commit and
            version.
    """

    store: Store
    layers: Layers
    lr: float
    random: RandomStream

    def shared_random(self, round: int) -> RandomStream:
        """The same stream on all workers and on the server, for one round, such as the version."""


class WorkerHost(Host, Protocol):
    """What the worker's half may use.

    client: Whom it trains for in this window, and whose `store` it has; -1 without a population.
    replica: Its own weights, flat. Steps change them in place; assigning leaves the old tensor.
    pulled: The centre that was pulled last, which is shared.
    version: The centre's, as of the last answer that was taken in.
    moments: The local optimizer's. Change them in place, or clear them.
    steps: Completed in this window.
    step: Steps completed in the whole run.
    window: The run's setting, or the steps of its local epochs on this part of the data.
    """

    worker: int
    client: int
    live_workers: int
    replica: Tensor
    pulled: Tensor
    version: int
    moments: Store
    steps: int
    step: int
    window: int

    def gradient(self, weights: Tensor) -> Tensor:
        """On this step's batch."""

    def optimizer_step(self, gradient: Tensor) -> None:
        """One step of the local optimizer on the replica."""

    def descend(self) -> None:
        """Both of those at the replica."""

    def set_pulled(self, weights: Tensor) -> None:
        """Keeps `pulled` up to date under replies of the rule's own."""

    def end_window(self) -> None:
        """Makes this step the window's last, in a rule with may_end_windows."""


class ServerHost(Host, Protocol):
    """What the server's half may use.

    centre: Shared.
    time: Seconds on the run's clock.
    top: For send().
    """

    centre: Tensor
    version: int
    workers: int
    live_workers: int
    time: float
    held_commits: int
    holds_commit_of_every_live_worker: bool
    top: int

    def add(self, delta: Tensor, scale: float = 1) -> None:
        """One update: centre + scale * delta."""

    def set_centre(self, weights: Tensor) -> None:
        """One update, to those weights."""

    def optimizer_step(self, gradient: Tensor) -> None:
        """One update by the run's optimizer."""

    def damped_step(self, gradient: Tensor, factor: float) -> None:
        """The same at `factor` times the scheduled rate."""

    def outer_step(self, delta: Tensor, optimizer: str, lr: float, **settings: object) -> None:
        """One update by a built-in optimizer, which takes -delta for a gradient."""

    def take_held(self) -> list[Commit]:
        """In the order of their workers."""

    def served(self, worker: int) -> Tensor:
        """The weights that it was sent last, which are shared."""

    def set_timer(self, seconds: float, tag: int = 0) -> None:
        """Has on_timer() called after that time."""

    def send(self, sender: int, to: int, payload: Payload | Tensor) -> None:
        """Between the servers of regions and the top one. It ends in on_message()."""

    def record(self, metric: str, value: float) -> None:
        """Sets one of the rule's `metrics` for the commit being handled."""

    def restart(self, worker: int) -> None:
        """Makes it drop its window, its replica and its store, and pull again."""

    def is_live(self, worker: int) -> bool: ...
    def holds_commit_of(self, worker: int) -> bool: ...
    def examples_of(self, worker: int) -> int: ...
    def commits_of(self, worker: int) -> int: ...

    def fewest_commits(self) -> int:
        """Among the live workers."""

    def staleness_of(self, worker: int) -> int: ...


class PeerHost(Host, Protocol):
    """What a peer may use.

    replica: Shared.
    gradient: Shared, and in hand from on_gradient() until end_step(). Otherwise None.
    numbers: State too. It alone outlasts a crash.
    present: False from a crash until the return. Letters still come, and answers have no tensor.
    """

    worker: int
    workers: int
    replica: Tensor
    gradient: Tensor
    computing: bool
    present: bool
    crashes: int
    samples: int
    labels: float
    moments: Store
    numbers: MutableMapping[str, float]

    def number(self, name: str) -> float:
        """One of `numbers`, or 0."""

    def optimizer_step(self, gradient: Tensor, samples: int | None = None) -> None:
        """Peers that step together give the samples of all, so that they take the same rate."""

    def end_step(self) -> None:
        """Logs the step as a commit, and begins the next gradient."""

    def add(self, delta: Tensor, scale: float = 1) -> None:
        """Sets the replica to replica + scale * delta."""

    def pack(self, values: Tensor, random: RandomStream) -> Tensor:
        """A tensor like the replica, as the run's compressor sends it."""

    def unpack(self, packed: Tensor) -> Tensor: ...
    def set_replica(self, weights: Tensor) -> None: ...
    def send(self, to: int, letter: Letter | Tensor) -> None: ...
