"""The low-communication rules that exchange something at every gradient, in NumPy, from their
formulas. They play `Rounds`."""

import math

import numpy as np

from support.low_communication_rounds import RATE, Rounds, largest, mean, whole_bytes
from support.low_communication_setup import COMPRESSION, SHARED, Stream, joined


class PowerSgd(Rounds):
    """A round is a step, and its bytes are those of its first and of its second exchange."""

    least_ratio, q = 2, None

    def factored(self, shape):
        rank = min(self.rank, *shape)
        return len(shape) == 2 and math.prod(shape) >= self.least_ratio * rank * sum(shape)

    def round(self, workers, r):
        shapes = self.objective.shapes
        if self.q is None:
            draws = iter(Stream.of(SHARED).branch(0).normals(self.size * self.rank))
            self.q = {}
            for place, shape in enumerate(shapes):
                if self.factored(shape):
                    count = shape[1] * min(self.rank, *shape)
                    self.q[place] = np.fromiter(draws, float, count).reshape(shape[1], -1)
        for w in workers:
            w.e = w.e + self.gradient(w)
        own = [self.objective.tensors(w.e) for w in workers]
        g, first, second = [], 0, 0
        for place, tensors in enumerate(zip(*own, strict=True)):
            if place in self.q:
                p = np.linalg.qr(mean(a @ self.q[place] for a in tensors))[0]
                q = self.q[place] = mean(a.T @ p for a in tensors)
                g.append(p @ q.T)
                first, second = first + p.size, second + q.size
            else:
                g.append(mean(tensors))
                first += g[-1].size
            for a in tensors:
                a -= p @ (p.T @ a) if place in self.q else a
        self.v = self.momentum * self.v + joined(g)
        self.move(-self.lr * (joined(g) + self.v))
        return first * self.objective.width, second * self.objective.width


class Tracking(Rounds):
    """The server steps on the mean of the h. A worker without one sends its gradient whole."""

    momentum, compression = 0, "rand-k"

    @property
    def k(self):
        return round(self.compression__fraction * self.size)

    def compressed(self, w, values):
        if self.compression == "top-k":
            return values * largest(values, self.k)
        step = Stream.of(COMPRESSION, w.number).branch(self.commits[w.number])
        seed = step.branch(0).branch(0).bits(0)  # of the first tensor, for the first shard
        places = [Stream.of(COMPRESSION, seed=seed).permuted(i, self.size) for i in range(self.k)]
        return values * np.isin(np.arange(self.size), places) * self.size / self.k

    def round(self, workers, r):
        width = self.objective.width
        small = self.k * (4 + width) if self.compression == "top-k" else 8 + self.k * width
        for w in workers:
            g = self.gradient(w)
            if np.isscalar(w.h) or self.all_whole(r):
                w.h, w.g, size = g, g, self.whole
            else:
                g = self.momentum * w.g + (1 - self.momentum) * g
                w.h, w.g, size = w.h + self.correction(w, g), g, small
        self.move(-self.lr * mean(w.h for w in workers))
        return size, self.whole

    def all_whole(self, r):
        return False


class Ef21(Tracking):
    compression = "top-k"

    def correction(self, w, v):
        shrink = self.k / self.size if self.compression == "rand-k" else 1
        return shrink * self.compressed(w, v - w.h)


class Marina(Tracking):
    chance = None

    def all_whole(self, r):
        return Stream.of(SHARED).branch(r).uniform(0) < (self.chance or self.k / self.size)

    def correction(self, w, g):
        return self.compressed(w, g - w.g)


class Dasha(Tracking):
    a = None

    def correction(self, w, g):
        a = self.a or 1 / (1 + 2 * (self.size / self.k - 1))
        return self.compressed(w, g - w.g - a * (w.h - w.g))


class Signum(Rounds):
    """A gradient may hold a 0 only if `ties` is positive."""

    momentum, ties = 0, "random"

    def round(self, workers, r):
        for w in workers:
            w.v = self.momentum * w.v + (1 - self.momentum) * self.gradient(w)
        votes = sum(np.where(w.v < 0, -1, 1) for w in workers)
        coins = Stream.of(SHARED).branch(r)
        heads = [self.ties == "positive" or coins.bits(i) % 2 for i in range(self.size)]
        self.move(-self.lr * np.where(votes, np.sign(votes), np.where(heads, 1, -1)))
        return whole_bytes(self.size), whole_bytes(self.size) + RATE
