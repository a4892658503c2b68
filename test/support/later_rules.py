"""The rules published since the thesis, in NumPy, from their formulas, on a cluster of their own.

w is the server's point, x[i] the point that worker i last got, and t a staleness. A rule's
`arrive(i, t)` handles the end of a window, and returns the workers that begin one now.
"""

import numpy as np

from support.reference import tridiagonal

MATRIX, RIGHT = tridiagonal(5)
START = np.array([2.0, -1.0, 0.5, 3.0, -2.0])
# No two windows end together.
SPEEDS = [1.0, 0.7310585, 0.4142135, 0.1234567]
N, LR = len(SPEEDS), 0.11


def g(point):
    return MATRIX @ point - RIGHT


class Asgd:
    def __init__(self, window=1, **settings):
        self.__dict__.update(settings)
        self.window, self.w, self.version = window, START, 0
        self.x, self.pulled = [START] * N, [0] * N
        self.v, self.own, self.held = 0, [0] * N, []
        self.clock = [0] * N

    def step(self, change):
        self.w, self.version = self.w + change, self.version + 1

    def reply(self, *workers):
        for i in workers:
            self.x[i], self.pulled[i] = self.w, self.version
        return workers

    def descent(self, i):
        """D: start minus end of a window of local SGD."""
        point = self.x[i]
        for _ in range(self.window):
            point = point - LR * g(point)
        return self.x[i] - point

    def arrive(self, i, t):
        self.step(-self.descent(i))
        return self.reply(i)

    def run(self, commits):
        """The final point, and who committed in what order."""
        due, order = {i: self.window / SPEEDS[i] for i in range(N)}, []
        for _ in range(commits):
            order.append(i := min(due, key=due.get))
            now = due.pop(i)
            self.clock[i] += 1
            for j in self.arrive(i, self.version - self.pulled[i]):
                due[j] = now + self.window / SPEEDS[j]
        self.finish()
        return self.w, order

    def finish(self):
        pass


class Buffered(Asgd):
    def collect(self, change, size):
        self.held.append(change / size)
        if len(self.held) == size:
            self.finish()

    def finish(self):
        if self.held:
            self.step(sum(self.held))
        self.held = []


class Softsync(Buffered):
    def arrive(self, i, t):
        self.collect(-LR * g(self.x[i]) / max(t, 1), N // self.n)
        return self.reply(i)


class Rennala(Buffered):
    def arrive(self, i, t):
        if t == 0:
            self.collect(-LR * g(self.x[i]), self.batch)
        return self.reply(i)


class FedBuff(Buffered):
    def arrive(self, i, t):
        self.collect(-self.outer_lr * self.descent(i) * (1 + t) ** -self.power, self.buffer)
        return self.reply(i)


class Backups(Asgd):
    def arrive(self, i, t):
        if t > 0:
            return self.reply(i)
        self.held.append(i)
        if len(self.held) < N - self.backups:
            return []
        first = self.held
        self.finish()
        return self.reply(*first)

    def finish(self):
        if self.held:
            self.step(-LR * np.mean([g(self.x[i]) for i in self.held], axis=0))
        self.held = []


class Ssp(Asgd):
    def arrive(self, i, t):
        self.step(-self.descent(i))
        self.held.append(i)
        ready = [j for j in self.held if min(self.clock) >= self.clock[j] - self.bound]
        self.held = [j for j in self.held if j not in ready]
        return self.reply(*ready)


class DcAsgd(Asgd):
    decay = None

    def arrive(self, i, t):
        slope, strength = g(self.x[i]), getattr(self, "lambda")
        if self.decay:
            self.own[i] = self.decay * self.own[i] + (1 - self.decay) * slope**2
            strength = strength / np.sqrt(self.own[i] + 1e-7)
        self.step(-LR * (slope + strength * slope**2 * (self.w - self.x[i])))
        return self.reply(i)


class DelayAdaptive(Asgd):
    def arrive(self, i, t):
        self.step(-LR * N / max(N, t) * g(self.x[i]))
        return self.reply(i)


class Ringmaster(Asgd):
    restart = False

    def arrive(self, i, t):
        if t < self.threshold:
            self.step(-LR * g(self.x[i]))
        stale = [j for j in range(N) if self.version - self.pulled[j] >= self.threshold]
        return self.reply(i, *(stale if self.restart else []))


class Ringleader(Asgd):
    def __init__(self):
        super().__init__()
        self.table, self.next = [[] for _ in range(N)], [[] for _ in range(N)]
        self.unanswered = set(range(N))

    def arrive(self, i, t):
        (self.table if i in self.unanswered else self.next)[i].append(g(self.x[i]))
        if i in self.unanswered and all(self.table):
            self.step(-LR * np.mean([np.mean(row, axis=0) for row in self.table], axis=0))
            self.reply(i)
            self.unanswered.remove(i)
        if not self.unanswered:
            self.table, self.next = self.next, [[] for _ in range(N)]
            self.unanswered = set(range(N))
        return [i]


class Dana(Asgd):
    slim = False

    def arrive(self, i, t):
        slope = g(self.x[i])
        self.own[i] = self.momentum * self.own[i] + slope
        self.step(-LR * (self.momentum * self.own[i] + slope if self.slim else self.own[i]))
        self.reply(i)
        if not self.slim:
            self.x[i] = self.w - LR * self.momentum * sum(self.own)
        return [i]


class Gem(Asgd):
    unclipped = keep_own = False

    def __init__(self, **settings):
        super().__init__(**settings)
        self.s = [START] * N

    def arrive(self, i, t):
        d = -LR * g(self.x[i])
        self.own[i] = self.momentum * self.own[i] + d
        p = (self.kappa * abs(self.own[i]) - abs(self.w - self.s[i])) / (abs(d) + 1e-16)
        self.s[i] = self.w
        self.step((p if self.unclipped else p.clip(0, 5)) * d)
        self.x[i] = self.w if self.keep_own else self.s[i]
        return [i]


class Eamsgd(Asgd):
    alpha = 0.9 / N

    def __init__(self, **settings):
        super().__init__(**settings)
        self.y = [START] * N

    def arrive(self, i, t):
        for _ in range(self.window):
            v = self.momentum * self.own[i] - LR * g(self.y[i] + self.momentum * self.own[i])
            self.own[i], self.x[i] = v, self.x[i] + v
            self.y[i] = self.x[i]
        e = self.alpha * (self.y[i] - self.w)
        self.x[i] = self.x[i] - e
        self.step(e)
        return [i]


class Ensemble(Asgd):
    def arrive(self, i, t):
        self.x[i] = self.x[i] - self.descent(i)
        self.w = np.mean([self.x[j] for j in range(N) if self.clock[j]], axis=0)
        return [i]


class Rounds(Asgd):
    def arrive(self, i, t):
        self.held.append(self.descent(i))
        if len(self.held) < N:
            return []
        self.outer(np.mean(self.held, axis=0))
        self.held = []
        return self.reply(*range(N))


class SlowMo(Rounds):
    def outer(self, mean):
        self.v = self.momentum * self.v + mean / LR
        self.step(-self.outer_lr * LR * self.v)


class Bmuf(Rounds):
    def outer(self, mean):
        self.v = self.momentum * self.v + self.outer_lr * mean
        self.step(-self.v)


class DiLoCo(Rounds):
    def outer(self, mean):
        self.v = self.momentum * self.v + mean
        self.step(-self.outer_lr * (self.momentum * self.v + mean))


class DelayedNesterov(Asgd):
    def arrive(self, i, t):
        b, c, size = self.momentum, self.activation, self.buffer
        self.held.append(descent := self.descent(i))
        if len(self.held) == size:
            self.v, self.held = b * self.v + sum(self.held) / size, []
            self.step(-self.outer_lr * ((1 - c * size + c) * b * self.v + descent / size))
        else:
            self.step(-self.outer_lr * (c * b * self.v + descent / size))
        return self.reply(i)
