import math
from collections import Counter, defaultdict
from fractions import Fraction

from tests.reference.hashes import named_seed, splitmix, tiebreak
from tests.reference.protocols import Model


def weighed(events, now, half_life=None, window=None):
    """Each item's count among the events."""
    weights = Counter()
    for event in events:
        if not window or event["time"] >= now - window:
            weights[event["item"]] += 0.5 ** ((now - event["time"]) / half_life) if half_life else 1
    return weights


class Popularity(Model):
    def __init__(self, window=None, half_life=None):
        self.window, self.half_life, self.counts = window, half_life, Counter()

    def learn(self, world, event):
        self.counts[event["item"]] += 1

    def scores(self, world, user):
        if not self.window and not self.half_life:
            return self.counts
        return weighed(world.events, world.now, self.half_life, self.window)


class Transitions(Model):
    def __init__(self, half_life=None, crosses_sessions=True):
        self.half_life, self.crosses_sessions, self.after = half_life, crosses_sessions, defaultdict(list)

    def learn(self, world, event):
        if self.crosses_sessions or not world.events[-1]["new_session"]:
            self.after[world.events[-1]["previous"]].append(event)

    def scores(self, world, user):
        history = world.histories[user]
        return weighed(self.after[history[-1]], world.now, self.half_life) if history else {}


class CircularBuffer(Model):
    def __init__(self, size=100):
        self.size = size

    def scores(self, world, user):
        return {event["item"]: place for place, event in enumerate(world.events[-self.size :])}


class Recency(Model):
    def scores(self, world, user):
        return {item: world.facts[item].get("published", first) for item, first in world.arrivals.items()}


class Trends(Model):
    def __init__(self, bins, length):
        self.bins, self.length, self.slopes = bins, length, {}

    def scores(self, world, user):
        end = world.now // self.length
        if end not in self.slopes:
            counts = defaultdict(lambda: [0] * self.bins)
            for event in world.events:
                if 0 <= (place := event["time"] // self.length - end + self.bins) < self.bins:
                    counts[event["item"]][place] += 1
            self.slopes[end] = {item: self.slope(ys) for item, ys in counts.items()}
        return self.slopes[end]

    def slope(self, ys):
        x_mean, y_mean = Fraction(self.bins - 1, 2), Fraction(sum(ys), self.bins)
        spread = sum((x - x_mean) ** 2 for x in range(self.bins))
        return sum((x - x_mean) * (y - y_mean) for x, y in enumerate(ys)) / spread


class Content(Model):
    def __init__(self, window=None):
        self.window = window

    def scores(self, world, user):
        history = world.histories[user]
        if not history or not (category := world.facts[history[-1]].get("category")):
            return {}
        counts = weighed(world.events, world.now, window=self.window)
        return {
            item: count for item, count in counts.items() if world.facts[item].get("category") == category
        }


class MinHash(Model):
    def __init__(self, hashes=2, bands=10, half_life=None):
        self.hashes, self.bands, self.half_life, self.reads = hashes, bands, half_life, defaultdict(list)

    def clusters(self, world, items):
        seeds = {splitmix(named_seed(world.seed, "minhash"), tiebreak(world.seed, item)) for item in items}
        functions = range(self.hashes * self.bands if items else 0)
        minima = [min(splitmix(seed, function) for seed in seeds) for function in functions]
        return [(first, *minima[first : first + self.hashes]) for first in functions[:: self.hashes]]

    def learn(self, world, event):
        for cluster in self.clusters(world, world.histories[event["user"]][:-1]):
            self.reads[cluster].append(event)

    def scores(self, world, user):
        reads = [
            read for cluster in self.clusters(world, world.histories[user]) for read in self.reads[cluster]
        ]
        return weighed(reads, world.now, self.half_life)


class NearestNeighbors(Model):
    """Works all similarities out afresh at each refresh. With gamma 0.5, every sum of weights is exact."""

    def __init__(self, neighbors=100, both_ways=False, refresh=86_400_000):
        self.neighbors, self.both_ways, self.refresh = neighbors, both_ways, refresh
        self.period, self.rows, self.readers = None, {}, {}

    def advance(self, world):
        if self.refresh and world.now // self.refresh != self.period:
            self.period = world.now // self.refresh
            self.compute(world)

    def learn(self, world, event):
        if not self.refresh:
            self.compute(world)

    def compute(self, world):
        totals = defaultdict(Counter)
        for history in world.histories.values():
            for place, source in enumerate(history):
                for distance, item in enumerate(history[place + 1 : place + 10], 1):  # 0.5 ** 10 < 0.001
                    totals[source][item] += 0.5**distance
                    if self.both_ways:
                        totals[item][source] += 0.5**distance
        self.readers = Counter(item for history in world.histories.values() for item in set(history))
        for source, row in totals.items():
            best = sorted(
                row.items(), key=lambda pair: (pair[1], tiebreak(world.seed, pair[0])), reverse=True
            )
            self.rows[source] = best[: self.neighbors]

    def scores(self, world, user):
        scores = Counter()
        for back, source in enumerate(world.histories[user][::-1][:10]):
            for item, total in self.rows.get(source, []):
                scores[item] += 0.5**back / self.readers[source] * total
        return scores


class Rules(Model):
    def __init__(self, steps):
        self.steps, self.sessions, self.weights = steps, {}, defaultdict(Counter)

    def learn(self, world, event):
        if world.events[-1]["new_session"]:
            self.sessions[event["user"]] = []
        for distance, earlier in enumerate(self.sessions[event["user"]][::-1][: self.steps], 1):
            self.weights[earlier][event["item"]] += 1 / distance
        self.sessions[event["user"]].append(event["item"])

    def scores(self, world, user):
        return self.weights[world.histories[user][-1]] if world.histories[user] else {}


class SessionNeighbors(Model):
    def __init__(self, sample, neighbors):
        self.sample, self.neighbors = sample, neighbors
        self.sessions, self.current, self.latest, self.with_item = [], {}, {}, defaultdict(list)

    def learn(self, world, event):
        user, item, is_new = event["user"], event["item"], world.events[-1]["new_session"]
        if is_new or len(self.sessions[self.current[user]]) == 50:
            self.current[user] = len(self.sessions)
            self.sessions.append(set())
        self.latest[user] = [item, *([] if is_new else self.latest[user])][:10]
        if item not in self.sessions[self.current[user]]:
            self.sessions[self.current[user]].add(item)
            self.with_item[item].append(self.current[user])

    def scores(self, world, user):
        latest, scores = self.latest.get(user, []), Counter()
        weights = {item: Fraction(1, latest.index(item) + 1) for item in latest}
        sample = {
            each for item in latest for each in self.with_item[item][-math.ceil(self.sample / len(latest)) :]
        }
        shared = {
            each: [weights.get(item, 0) for item in self.sessions[each]]
            for each in sample - {self.current.get(user)}
        }
        for session in sorted(shared, key=lambda each: (sum(shared[each]), each))[-self.neighbors :]:
            for item in self.sessions[session]:
                scores[item] += sum(shared[session]) * max(shared[session])
        return scores
