"""In float32, with the documented order of additions, so that ranks agree exactly."""

import math

import numpy as np

from tests.reference.hashes import below, named_seed, splitmix
from tests.reference.protocols import Model


def dot(left, right):
    total = sum((left * right).reshape(-1, 16))
    for half in (8, 4, 2, 1):
        total = total[:half] + total[half:]
    return total[0]


class MatrixFactorization(Model):
    name = "mf"

    def __init__(self, factors=10, learning_rate=0.2, negatives=99, regularization=0.0):
        self.factors, self.negatives, self.seed = factors, negatives, named_seed(0, self.name)
        self.rate, self.keep = np.float32(learning_rate), np.float32(1 - learning_rate * regularization)
        self.p, self.q = {}, {}

    def admit(self, rows, side, ids):
        for number, name in list(enumerate(ids))[len(rows) :]:
            seed = splitmix(named_seed(self.seed, side), number)
            row = rows[name] = np.zeros(math.ceil(self.factors / 16) * 16, np.float32)
            row[: self.factors] = [
                (2 * (splitmix(seed, f) >> 10) / 2**53 - 1) * 0.01 for f in range(self.factors)
            ]

    def samples(self, world, event, seed):
        items, had = list(world.arrivals), set(world.histories[event["user"]])
        allowed = [item for item in items if item not in had and not world.is_withdrawn(item)]
        tries, drawn, allows = self.negatives + len(items), [], set(allowed).__contains__
        if len(had) > max(512, 16 * (len(items) - len(had))):
            tries = 0
        for draw in range(tries):
            if len(drawn) == self.negatives:
                break
            drawn += filter(allows, [items[below(seed, draw, len(items))]])
        while allowed and len(drawn) < self.negatives:
            drawn.append(allowed[below(seed, tries + len(drawn), len(allowed))])
        return [(event["item"], 1), *((item, 0) for item in drawn)]

    def step(self, user, item, target):
        p, q = self.p[user], self.q[item]
        size = self.rate * (np.float32(target) - dot(p, q))
        self.p[user], self.q[item] = self.keep * p + size * q, self.keep * q + size * p

    def advance(self, world):
        self.admit(self.q, "Q", world.arrivals)

    def learn(self, world, event):
        self.admit(self.p, "P", world.histories)
        self.admit(self.q, "Q", world.arrivals)
        for item, target in self.samples(world, event, splitmix(self.seed, len(world.events) - 1)):
            self.step(event["user"], item, target)

    def scores(self, world, user):
        return {item: dot(self.p[user], q) for item, q in self.q.items()} if user in self.p else {}


class Sampling(MatrixFactorization):
    name = "mf-sampling"

    def __init__(self, negatives, positives, capacity):
        super().__init__(learning_rate=0.05, negatives=negatives)
        self.positives, self.capacity, self.pool = positives, capacity, []

    def learn(self, world, event):
        super().learn(world, event)
        seed, full = splitmix(self.seed, -len(world.events)), len(self.pool) >= self.capacity
        for draw in range(min(self.positives, len(self.pool))):
            place = below(seed, draw, len(self.pool))
            self.step(self.pool[place]["user"], self.pool[place]["item"], 1)
            if full:
                self.pool[place] = self.pool[-1]
                self.pool.pop()
        self.pool += [event] * self.positives


class Batch(MatrixFactorization):
    name = "mf-batch"

    def __init__(self, negatives, period, iterations):
        super().__init__(learning_rate=0.05, negatives=negatives)
        self.period, self.iterations, self.past = period, iterations, []

    def learn(self, world, event):
        self.past.append(event)

    def advance(self, world):
        past = self.past
        if not past or world.events[-1]["time"] // self.period == world.now // self.period:
            return
        self.admit(self.p, "P", [user for user, history in world.histories.items() if history])
        self.admit(self.q, "Q", world.arrivals)
        for iteration in range(self.iterations):
            seed = splitmix(splitmix(named_seed(self.seed, "batch"), len(past)), iteration)
            for place in range(len(past)):
                other = place + below(splitmix(seed, -1), place, len(past) - place)
                past[place], past[other] = past[other], past[place]
            for start in range(0, len(past), 8):
                steps = [
                    (sample, turn, event["user"], *step)
                    for turn, event in enumerate(past[start : start + 8])
                    for sample, step in enumerate(
                        self.samples(world, event, splitmix(splitmix(seed, start), turn))
                    )
                ]
                for _, _, user, item, target in sorted(steps):
                    self.step(user, item, target)


class Asymmetric(MatrixFactorization):
    """With gamma 0.5."""

    name = "amf"

    def taste(self, history):
        weights = [0.5**back for back in range(min(len(history), 20))]  # 0.5 ** 20 < 1e-6
        scale, latest = 1 / math.sqrt(sum(weights)), list(zip(weights, history[::-1], strict=False))
        taste = np.float32(scale) * sum(np.float32(weight) * self.p[item] for weight, item in latest)
        return taste, [(np.float32(scale * weight), item) for weight, item in latest]

    def learn(self, world, event):
        self.admit(self.p, "P", world.arrivals)
        self.admit(self.q, "Q", world.arrivals)
        if history := world.histories[event["user"]][:-1]:
            (taste, shares), pull = self.taste(history), 0
            for item, target in self.samples(world, event, splitmix(self.seed, len(world.events) - 1)):
                size = self.rate * (np.float32(target) - dot(taste, self.q[item]))
                pull, self.q[item] = pull + size * self.q[item], self.keep * self.q[item] + size * taste
            for share, item in shares:
                self.p[item] = self.keep * self.p[item] + share * pull

    def scores(self, world, user):
        if not world.histories[user]:
            return {}
        taste, _ = self.taste(world.histories[user])
        return {item: dot(taste, q) for item, q in self.q.items()}
