"""A compressor, an aggregator and an attack in Python, which the check gives as FILE.py:NAME."""

from torch import Tensor

import parasol


class Halves(parasol.Compressor):
    def pack(self, values: Tensor, random: object) -> Tensor:
        return values.bfloat16()

    def unpack(self, packed: Tensor, like: Tensor) -> Tensor:
        return packed.to(like.dtype)


class Midrange(parasol.Aggregator):
    def aggregate(self, vectors: Tensor, context: object) -> Tensor:
        return (vectors.amin(0) + vectors.amax(0)) / 2


class Shrink(parasol.Attack):
    def forge(self, honest: Tensor, context: object) -> Tensor:
        return honest.mean(0) / 2
