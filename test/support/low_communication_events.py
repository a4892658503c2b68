"""The asynchronous low-communication rules in NumPy, from their formulas, as timed events.

A step of a worker of speed 1 takes a second.
"""

import heapq
import itertools
import math

import numpy as np

from support.low_communication_setup import Method, Worker

# No two events fall together.
SPEEDS = [1.0, 0.7310585, 0.4142135, 0.2734567]


class DelayedNesterov:
    """Algorithm 3 of Liu et al. (2024), with its default activation of 0."""

    def __init__(self, buffer, rate, momentum):
        self.buffer, self.rate, self.momentum = buffer, rate, momentum
        self.v, self.held = 0, []

    def step(self, d):
        self.held.append(d)
        if len(self.held) < self.buffer:
            return self.rate * d / self.buffer
        self.v, self.held = self.momentum * self.v + np.mean(self.held, axis=0), []
        return self.rate * (self.momentum * self.v + d / self.buffer)


class Events(Method):
    dylu, rounded = False, staticmethod(math.floor)

    def play(self, commits):
        """Returns the worker, steps and time of each commit."""
        self.now, self.queue, self.log, self.ticket = 0, [], [], itertools.count()
        self.prepare()
        for number in range(len(SPEEDS)):
            self.begin(Worker(number, self.c), self.c)
        while len(self.log) < commits:
            self.now, _, action, arguments = heapq.heappop(self.queue)
            action(*arguments)
        self.finish()
        return self.log

    def finish(self):
        pass

    def after(self, seconds, action, *arguments):
        heapq.heappush(self.queue, (self.now + seconds, next(self.ticket), action, arguments))

    def begin(self, w, x):
        speed = SPEEDS[w.number]
        w.x, w.steps = x, max(1, self.rounded(self.window * speed)) if self.dylu else self.window
        w.seconds = w.steps / speed
        self.after(w.seconds, self.arrive, w, self.train(w, w.steps))

    def record(self, w):
        self.log.append((w.number, w.steps, self.now))


class AsyncDiLoCo(Events):
    grace = None

    def prepare(self):
        self.outer, self.waiting = DelayedNesterov(self.buffer, self.outer_lr, self.momentum), []

    def arrive(self, w, d):
        self.record(w)
        self.c = self.c + self.outer.step(d)
        if not self.waiting:
            grace = w.seconds / 10 if self.grace is None else self.grace
            self.after(grace, self.release, self.waiting)
        self.waiting.append(w)
        if len(self.waiting) == len(SPEEDS):
            self.release(self.waiting)

    def release(self, group):
        if group is self.waiting:
            self.waiting = []
            for w in group:
                self.begin(w, self.c)


class Halos(Events):
    """Workers 0 and 2 are beside the top server. The other two are `FAR` seconds from it."""

    FAR, dylu, rounded = 2.345, True, staticmethod(math.ceil)

    def prepare(self):
        self.top = DelayedNesterov(self.top_buffer, self.top_lr, self.top_momentum)
        self.regions = [Worker(number, self.c) for number in range(2)]
        for region in self.regions:
            region.outer = DelayedNesterov(self.buffer, self.outer_lr, self.momentum)
            region.merged = region.x
        self.rising, self.upper_messages = {}, 0

    def arrive(self, w, d):
        self.record(w)
        region = self.regions[w.number % 2]
        region.x, region.updates = region.x + region.outer.step(d), region.updates + 1
        if region.updates == self.period:
            self.rising[region] = region.x - region.merged
            self.upper_messages += 1
            self.after(self.FAR * region.number, self.reach_top, region)
        self.begin(w, region.x)

    def reach_top(self, region):
        region.merged = region.merged + self.rising[region]
        self.c = self.c + self.top.step(self.rising.pop(region))
        self.upper_messages += 1
        self.after(self.FAR * region.number, self.merge, region, self.c)

    def merge(self, region, c):
        region.x = region.merged = (1 - self.mix) * region.x + self.mix * c
        region.updates = 0

    def finish(self):
        """All that has not reached the top server still counts."""
        for region in self.regions:
            if abs(region.x - region.merged).max() > 1e-14:
                self.c = self.c + self.top.step(region.x - region.merged)


class Hogwild(Events):
    """A worker writes its blocks at equal intervals, and then reads them likewise."""

    def prepare(self):
        self.slices, self.unwritten = np.split(np.arange(self.size), self.blocks), {}

    def arrive(self, w, d):
        self.record(w)
        self.unwritten[w], w.x = d, np.empty(self.size)
        self.touch(w, 0)

    def touch(self, w, count):
        block, d = self.slices[count % self.blocks], self.unwritten[w]
        if count < self.blocks:
            self.c = self.c.copy()
            self.c[block] += d[block]
            d[block] = 0
        else:
            w.x[block] = self.c[block]
        if count + 1 < 2 * self.blocks:
            self.after(self.access * w.seconds / self.blocks, self.touch, w, count + 1)
        else:
            self.begin(w, w.x)

    def finish(self):
        self.c = self.c + sum(self.unwritten.values())
