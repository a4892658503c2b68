"""The classes that an aggregator, or what simulated faulty workers do, derives from in Python.

An object holds settings only. Whatever changes goes into its context's store. The tensor that a
hook is given is its own copy.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Protocol

from parasol.hosts import RandomStream, Store
from parasol.parts import Part

if TYPE_CHECKING:
    from torch import Tensor


class RoundContext(Protocol):
    """It lasts as long as its hook.

    f: For an aggregator, how many vectors it is to withstand, which is under half of them. For an
        attack, how many commits it replaces.
    workers: Who sent each vector. Empty after bucketing.
    random: A stream of its own for each round or commit.
    store: Kept from call to call, and apart for each tensor and tag of a commit.
    """

    f: int
    workers: list[int]
    random: RandomStream
    store: Store


class Aggregator(Part):
    """Stands in for the mean of a round or a buffer.

    coordinatewise: Whether it gives the same on slices of the vectors, which `servers` needs.
    """

    coordinatewise: ClassVar[bool] = False

    def check(self, n: int, f: int) -> None:
        """Raise parasol.InputError if a whole round of `n` vectors is too few."""

    def aggregate(self, vectors: Tensor, context: RoundContext) -> Tensor:
        """One vector for these, which are finite and a row each."""
        raise NotImplementedError


class Attack(Part):
    """What faulty workers send. Write either corrupt() or forge().

    coordinatewise: As for an Aggregator.
    """

    coordinatewise: ClassVar[bool] = False

    def corrupt(self, own: Tensor, context: RoundContext) -> Tensor:
        """What one sends in place of its own vector. It needs no round."""
        raise NotImplementedError

    def forge(self, honest: Tensor, context: RoundContext) -> Tensor:
        """What all send, given the round's honest vectors, a row each."""
        raise NotImplementedError
