"""What the traces of the low-communication rules stand on: objectives whose workers differ, the
program's random numbers, and local optimizers."""

import math

import numpy as np

from support.reference import tridiagonal

SEED = 5
# The numbers of `Purpose` in optimizers/random.hpp.
COMPRESSION, PROBLEM, SHARED = 12, 13, 17
WORD = 2**64 - 1


def scramble(word):
    word = (word + 0x9E3779B97F4A7C15) & WORD
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 & WORD
    word = (word ^ word >> 27) * 0x94D049BB133111EB & WORD
    return word ^ word >> 31


class Stream:
    """The counter-based generator of optimizers/random.cpp."""

    def __init__(self, key):
        self.key = key

    @classmethod
    def of(cls, purpose, node=0, seed=SEED):
        return cls(scramble(scramble(seed))).branch(node).branch(purpose)

    def bits(self, counter):
        return scramble(self.key + scramble(counter))

    def branch(self, index):
        return Stream(self.bits(index))

    def uniform(self, counter):
        return ((self.bits(counter) >> 12) + 0.5) / 2**52

    def normals(self, count):
        u, v = np.array([[self.branch(i).uniform(j) for i in range(count)] for j in (0, 1)])
        return np.sqrt(-2 * np.log(u)) * np.cos(2 * np.pi * v)

    def permuted(self, word, size):
        half = max(3, ((size - 1).bit_length() + 1) // 2)
        while True:
            for turn in range(6):
                left, right = divmod(word, 2**half)
                word = right << half | left ^ scramble(self.key + (right << 8) + turn) % 2**half
            if word < size:
                return word


class Objective:
    """`shapes` are those of its tensors, and `width` is the bytes of a weight."""

    @property
    def size(self):
        return sum(map(math.prod, self.shapes))

    def tensors(self, flat):
        """Views."""
        ends = np.cumsum([math.prod(shape) for shape in self.shapes])
        return list(map(np.reshape, np.split(flat, ends[:-1]), self.shapes))


class Bowl(Objective):
    """A quadratic that each worker sees with a tilt of its own."""

    shapes, width, tolerance = ((12,),), 8, 1e-10

    def __init__(self, workers=4):
        self.workers = workers
        self.matrix, self.right = tridiagonal(self.size)
        draws = np.array([Stream.of(PROBLEM, i).branch(-1).normals(12) for i in range(workers)])
        draws -= draws.mean(0)
        self.tilts = 0.5 * draws / np.sqrt(np.mean(draws**2))
        self.words = [
            f"--problem tridiagonal:12 --heterogeneity 0.5 --workers {workers} --seed {SEED}",
            "--start=2,-1,0.5,3,-2,0.25,1.5,-0.75,-3,1,0.125,-1.25",
        ]

    def gradient(self, worker, x):
        return self.matrix @ x - self.right + self.tilts[worker]


class Network(Objective):
    """A 10-8-4 network. A step takes all of a worker's examples, so shuffles play no part.

    With `copies`, each worker has that many of a single example instead, and a step takes one.
    """

    shapes, width, tolerance = ((8, 10), (8,), (4, 8), (4,)), 4, 2e-5

    def __init__(self, folder, workers=4, copies=None):
        random = np.random.default_rng(1)
        x, y = random.normal(size=(48, 10)).astype(np.float32), random.permutation(48) % 4
        self.workers, self.x, self.y = workers, x, y
        parts = f"--batch-size {48 // workers}"
        if copies:
            self.x, self.y = x[:workers], np.arange(workers)
            x, y = self.x.repeat(copies, axis=0), self.y.repeat(copies)
            parts = f"--batch-size 1 --data.shares {','.join(map(str, copies))}"
        path = folder / "examples.npz"
        np.savez(path, x_train=x, y_train=y, x_test=x[:4], y_test=y[:4])
        self.words = [
            f"--model mlp:8 --workers {workers} --seed {SEED} {parts}",
            "--data.partition contiguous --eval-every 0 --data",
            path,
        ]

    def gradient(self, worker, flat):
        x, y = (np.split(column, self.workers)[worker] for column in (self.x, self.y))
        w1, b1, w2, b2 = self.tensors(flat)
        hidden = np.maximum(x @ w1.T + b1, 0)
        odds = np.exp(hidden @ w2.T + b2)
        top = (odds / odds.sum(1, keepdims=True) - np.eye(4)[y]) / len(y)
        below = top @ w2 * (hidden > 0)
        return joined([below.T @ x, below.sum(0), top.T @ hidden, top.sum(0)])


def joined(tensors):
    return np.concatenate([tensor.ravel() for tensor in tensors])


class Worker:
    """A worker's memory. What was never set is 0."""

    def __init__(self, number, x):
        self.number, self.x = number, x.copy()

    def __getattr__(self, name):
        return 0


def sgd(objective, worker, g):
    return g


def adam(objective, worker, g):
    worker.t += 1
    worker.first = 0.9 * worker.first + 0.1 * g
    worker.second = 0.999 * worker.second + 0.001 * g**2
    root = np.sqrt(worker.second / (1 - 0.999**worker.t))
    return worker.first / (1 - 0.9**worker.t) / (root + 1e-8)


def muon(objective, worker, g):
    """With momentum 0.9, and without Nesterov or weight decay. Vectors get Adam."""
    directions = objective.tensors(adam(objective, worker, g))
    for place, x in enumerate(objective.tensors(worker.first)):
        if x.ndim == 2:
            x = x / np.linalg.norm(x)
            for _ in range(5):
                gram = x @ x.T
                x = 3.4445 * x - 4.775 * gram @ x + 2.0315 * gram @ gram @ x
            directions[place] = x * max(1, x.shape[0] / x.shape[1]) ** 0.5
    return joined(directions)


class Method:
    """A rule with its settings, which have the names of the program's flags."""

    lr, window, optimizer = 0.1, 1, "sgd"

    def __init__(self, objective, start, **settings):
        self.__dict__.update(settings)
        self.objective, self.c, self.v = objective, start.astype(float), 0
        self.size, self.whole = objective.size, objective.size * objective.width
        self.workers = {}

    def gradient(self, worker, x=None):
        return self.objective.gradient(worker.number, worker.x if x is None else x)

    def train(self, worker, steps=None):
        """Local steps. Returns how far they went."""
        direction, start = {"sgd": sgd, "adam": adam, "muon": muon}[self.optimizer], worker.x
        for _ in range(self.window if steps is None else steps):
            step = direction(self.objective, worker, self.gradient(worker))
            worker.x = worker.x - self.lr * step
        return worker.x - start


def flags(settings):
    """`mix` is rule.mix, and `compression__bits` is compression.bits."""

    def flag(name):
        general = "__" in name or name in ("lr", "window", "optimizer", "compression")
        return ("" if general else "rule.") + name.replace("__", ".").replace("_", "-")

    return " ".join(f"--{flag(name)}={value}" for name, value in settings.items())
