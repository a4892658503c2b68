"""The low-communication rules that work in rounds, in NumPy, from their formulas.

c is the centre and x a worker's weights. `round(workers, r)` plays round r, counted from 0, and
returns the bytes of one commit and of the answer to it.
"""

import collections
import itertools
import math

import numpy as np

from support.low_communication_setup import (
    SHARED,
    Method,
    Stream,
    Worker,
    joined,
)

# The bytes of the rate in an answer from which workers take the server's step.
RATE = 8


def mean(values):
    return np.mean(list(values), axis=0)


def whole_bytes(bits):
    return math.ceil(bits / 8)


def binned(values, bits):
    bins = 2**bits
    step = 6 * values.std(ddof=1) / bins if values.size > 1 else 1
    place = np.clip(np.round((values - values.mean()) / step) + bins // 2, 0, bins - 1)
    return np.reshape([values[place == own].mean() for own in place.flat], values.shape)


def largest(values, count):
    return abs(values) >= np.sort(abs(values), axis=None)[-count]


class Rounds(Method):
    def play(self, rounds):
        """`rounds` lists who takes part in each. Whoever missed the last one starts afresh."""
        sizes, self.commits = [], collections.Counter()
        for r, numbers in enumerate(rounds):
            self.workers = {i: self.workers.get(i) or Worker(i, self.c) for i in numbers}
            self.commits.update(numbers)
            sizes.append(self.round(list(self.workers.values()), r))
        return sizes

    def move(self, change):
        self.c = self.c + change
        for worker in self.workers.values():
            worker.x = self.c

    def nesterov(self, velocity, d):
        """The new velocity, and the outer step."""
        velocity = self.momentum * velocity + d
        return velocity, self.outer_lr * (self.momentum * velocity + d)


class Streaming(Rounds):
    delay, mix, pattern = 1, 0.5, "strided"

    def round(self, workers, r):
        f = self.fragment(r % self.fragments)
        for w in workers:
            self.train(w, self.window // self.fragments - w.ahead)
        self.v = self.v + np.zeros(self.size)
        self.v[f], step = self.nesterov(self.v[f], mean(w.x[f] - self.c[f] for w in workers))
        self.c[f] += step
        for w in workers:
            w.ahead = self.delay
            self.train(w, self.delay)
            w.x[f] = self.mix * w.x[f] + (1 - self.mix) * self.c[f]
        return [len(f) * self.objective.width] * 2

    def fragment(self, number):
        """Layers if there are enough, or else tensors, or else equal slices."""
        places = np.arange(self.size)
        tensors = self.objective.tensors(places)
        layers = [joined(tensors[i : i + 2]) for i in range(0, len(tensors), 2)]
        units = layers if len(layers) >= self.fragments else tensors
        if len(units) < self.fragments:
            return np.split(places, self.fragments)[number]
        if self.pattern == "strided":
            return joined(units[number :: self.fragments])
        return joined([units[i] for i in np.array_split(range(len(units)), self.fragments)[number]])


class Eager(Rounds):
    eager, stale = True, 0

    def round(self, workers, r):
        deltas = [self.train(w) for w in workers]
        for w, d in zip(workers, deltas, strict=True):
            w.v, step = self.nesterov(w.v, self.stale + self.eager * (d - w.d) / len(workers))
            w.x, w.d = w.x - d + step, d
        self.stale, self.c = mean(deltas), mean(w.x for w in workers)
        return self.whole, self.whole


class MuLoCo(Rounds):
    def round(self, workers, r):
        bits, sent = self.compression__bits, []
        for w in workers:
            w.e = self.compression__decay * w.e + self.train(w)
            sent.append(joined([binned(e, bits) for e in self.objective.tensors(w.e)]))
            w.e = w.e - sent[-1]
        self.v, step = self.nesterov(self.v, mean(sent))
        self.move(step)
        tables = len(self.objective.shapes) * 2**bits * self.objective.width
        codes = sum(whole_bytes(bits * math.prod(shape)) for shape in self.objective.shapes)
        return tables + codes, self.whole


class Chunked(Rounds):
    """Each worker sends the largest values of each chunk of its e, and gets what all have sent."""

    bits = 0

    def chunks(self, tensor):
        matrix = np.atleast_2d(tensor)
        h, w = (max(s for s in range(1, self.chunk + 1) if n % s == 0) for n in matrix.shape)
        corners = itertools.product(range(0, len(matrix), h), range(0, matrix.shape[1], w))
        return [matrix[i : i + h, j : j + w] for i, j in corners]

    def sparse(self, flat):
        """The values that travel, where they are, and their bytes."""
        q, kept, size = flat.copy(), np.zeros(self.size, bool), 0
        for values, mask in zip(*map(self.objective.tensors, (q, kept)), strict=True):
            for chunk, own in zip(self.chunks(values), self.chunks(mask), strict=True):
                own[:] = largest(chunk, self.kept(chunk.size))
            values *= mask
            size += whole_bytes(mask.sum() * math.ceil(math.log2(chunk.size)))
            if self.bits:
                values[mask] = binned(values[mask], self.bits)
                size += 2**self.bits * self.objective.width + whole_bytes(mask.sum() * self.bits)
            else:
                size += mask.sum() * self.objective.width
        return q, kept, size

    def exchange(self, workers, there=lambda x: x, back=lambda x: x):
        sent, kept, sizes = zip(*(self.sparse(there(w.e)) for w in workers), strict=True)
        for w, q in zip(workers, sent, strict=True):
            w.e = w.e - back(q)
        senders = np.maximum(sum(kept), 1) if self.merge == "senders" else len(workers)
        return back(sum(sent) / senders), (sizes[0], sum(sizes) + RATE)


class SparseLoCo(Chunked):
    bits, merge = 2, "all"

    def kept(self, size):
        return max(1, round(self.keep * size / self.chunk**2))

    def round(self, workers, r):
        for w in workers:
            w.e = self.error_decay * w.e + self.train(w)
        merged, sizes = self.exchange(workers)
        self.move(self.outer_lr * merged)
        return sizes


def cosines(size):
    basis = np.cos(np.pi / size * np.outer(np.arange(size), np.arange(size) + 0.5))
    return basis / np.linalg.norm(basis, axis=1, keepdims=True)


class DeMo(Chunked):
    merge, decay = "senders", 0

    def kept(self, size):
        return min(self.keep, size)

    def dct(self, flat, inverse=False):
        flat = flat.copy()
        for tensor in self.objective.tensors(flat):
            for chunk in self.chunks(tensor):
                left, right = map(cosines, chunk.shape)
                chunk[:] = left.T @ chunk @ right if inverse else left @ chunk @ right.T
        return flat

    def round(self, workers, r):
        for w in workers:
            w.e = self.momentum * w.e + self.lr * self.gradient(w)
        merged, sizes = self.exchange(workers, self.dct, lambda q: self.dct(q, inverse=True))
        self.move(-self.lr * (self.decay * self.c + np.sign(merged)))
        return sizes


class DesLoc(Rounds):
    def round(self, workers, r):
        self.move(mean(self.train(w) for w in workers))
        periods = {"first": self.first_every, "second": self.second_every}
        due = [name for name, period in periods.items() if period and (r + 1) % period == 0]
        for name in due:
            shared = mean(getattr(w, name) for w in workers)
            for w in workers:
                setattr(w, name, shared)
        return [(1 + len(due)) * self.whole] * 2


class Sparta(Rounds):
    budgets = (math.inf,) * 4

    def round(self, workers, r):
        """Returns the number of weights that were averaged."""
        draws = Stream.of(SHARED).branch(r)
        gaps = [math.log(draws.uniform(i), 1 - self.fraction) // 1 + 1 for i in range(self.size)]
        chosen = np.isin(np.arange(self.size), np.cumsum(gaps) - 1)
        for w in workers:
            self.train(w, int(r < self.budgets[w.number]))
        self.c = mean(w.x for w in workers)
        for w in workers:
            w.x[chosen] = self.c[chosen]
        return chosen.sum()
