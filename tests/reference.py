"""The protocols and models in plain, slow Python, straight from docs/. It shares no code with streamjob."""

import hashlib
import math
from collections import Counter, defaultdict, deque
from functools import cache

import numpy as np

DAY = 86_400_000


def splitmix(seed, index):
    bits = (seed + (index + 1) * 0x9E3779B97F4A7C15) % 2**64
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
    return (bits ^ bits >> 31) >> 1


def named_seed(seed, name):
    return int(hashlib.sha256(f"{seed}:{name}".encode()).hexdigest()[:16], 16) >> 1


@cache
def tiebreak(seed, item):
    bits = 0xCBF29CE484222325
    for byte in item.encode():
        bits = (bits ^ byte) * 0x100000001B3 % 2**64
    return splitmix(named_seed(seed, "ties"), splitmix(bits, 0))


def weighed(reads, now, half_life):
    """Each item's count among (time, item) pairs."""
    if not half_life:
        return Counter(item for _, item in reads)
    weights = defaultdict(float)
    for time, item in reads:
        weights[item] += 0.5 ** ((now - time) / half_life)
    return weights


class Popularity:
    def __init__(self, window=None, half_life=None):
        self.window, self.half_life, self.reads, self.counts = window, half_life, [], Counter()

    def learn(self, event, history, items, position):
        self.reads.append((event["time"], event["item"]))
        self.counts[event["item"]] += 1

    def scores(self, user, history, now):
        if not self.window and not self.half_life:
            return self.counts
        reads = [read for read in self.reads if not self.window or read[0] >= now - self.window]
        return weighed(reads, now, self.half_life)


class Transitions:
    def __init__(self, half_life=None):
        self.half_life, self.after = half_life, defaultdict(list)

    def learn(self, event, history, items, position):
        if history:
            self.after[history[-1]].append((event["time"], event["item"]))

    def scores(self, user, history, now):
        return weighed(self.after[history[-1]], now, self.half_life) if history else {}


class CircularBuffer:
    def __init__(self, size=100):
        self.ring = deque(maxlen=size)

    def learn(self, event, history, items, position):
        self.ring.append(event["item"])

    def scores(self, user, history, now):
        return {item: place for place, item in enumerate(self.ring)}


class MatrixFactorization:
    """In float32, with the documented order of additions, so that ranks agree exactly."""

    def __init__(self, factors=10, learning_rate=0.2, negatives=99, regularization=0.0, seed=0):
        self.factors, self.negatives, self.seed = factors, negatives, named_seed(seed, "mf")
        self.rate, self.keep = np.float32(learning_rate), np.float32(1 - learning_rate * regularization)
        self.users, self.items = {}, {}

    def random_row(self, seed):
        row = np.zeros(math.ceil(self.factors / 16) * 16, np.float32)
        row[: self.factors] = [
            (2 * (splitmix(seed, f) >> 10) / 2**53 - 1) * 0.01 for f in range(self.factors)
        ]
        return row

    @staticmethod
    def dot(left, right):
        total = sum((left * right).reshape(-1, 16))
        for half in (8, 4, 2, 1):
            total = total[:half] + total[half:]
        return total[0]

    def draw(self, seed, had, items):
        unseen = [item for item in items if item not in had]
        pool, drawn, draws = (items if len(unseen) > self.negatives else unseen), [], 0
        while unseen and len(drawn) < self.negatives:
            item = pool[(splitmix(seed, draws) >> 31) * len(pool) >> 32]
            drawn += [item] * (item not in had)
            draws += 1
        return drawn

    def learn(self, event, history, items, position):
        seed, user = splitmix(self.seed, position), event["user"]
        self.users.setdefault(user, self.random_row(splitmix(seed, 0)))
        self.items.setdefault(event["item"], self.random_row(splitmix(seed, 1)))
        negatives = self.draw(splitmix(seed, 2), {*history, event["item"]}, list(items))
        for item, target in [(event["item"], 1), *((item, 0) for item in negatives)]:
            p, q = self.users[user], self.items[item]
            step = self.rate * (np.float32(target) - self.dot(p, q))
            self.users[user], self.items[item] = self.keep * p + step * q, self.keep * q + step * p

    def scores(self, user, history, now):
        return {item: self.dot(self.users[user], q) for item, q in self.items.items()} if history else {}


def outcomes(model, events, top_k=100, repeats="skip", slots=1, session_gap=1_800_000, seed=0):
    histories, items, sessions, rows = defaultdict(list), {}, {}, []

    def listing(user, now):
        scores = model.scores(user, histories[user], now)
        hidden = set() if repeats == "score" else set(histories[user])
        return sorted(
            scores.keys() - hidden, key=lambda item: (scores[item], tiebreak(seed, item)), reverse=True
        )

    for event in events:
        user, item, now = event["user"], event["item"], event["time"]
        repeat = item in histories[user]
        if repeat and repeats == "drop":
            continue
        ranked = repeats == "score" or not repeat
        head = listing(user, now)[:top_k] if ranked else []

        session = sessions.get(user)
        longest_pause = DAY if event["session"] else session_gap
        new = not session or session["id"] != event["session"] or now - session["last"] > longest_pause
        if new:
            session = sessions[user] = {"id": event["session"], "start": now, "offered": set(), "wins": 0}
        session["last"] = now
        success = item in session["offered"]
        session["wins"] += success

        items.setdefault(item)
        model.learn(event, histories[user], items, len(rows))
        histories[user].append(item)
        picks = [other for other in listing(user, now) if other != item][:slots]
        session["offered"].update(picks)
        picks += [None] * slots
        rows.append(
            {
                "position": len(rows),
                **{name: event[name] for name in ("time", "user", "item")},
                "session_start": session["start"],
                "new_session": new,
                "ranked": ranked,
                "rank": head.index(item) + 1 if item in head else None,
                **{
                    f"recommended_{slot + 1}" if slot else "recommended": picks[slot] for slot in range(slots)
                },
                "success": success,
                "first_success": success and session["wins"] == 1,
            }
        )
    return rows


def figures(rows, start=-math.inf, end=math.inf):
    """The five figures of one model's outcomes, in a window."""

    def mean(total, count):
        return total / count if count else None

    ranks = [row["rank"] for row in rows if row["ranked"] and start <= row["time"] < end]
    hits = [rank for rank in ranks if rank]
    in_sessions = [row for row in rows if start <= row["session_start"] < end]
    sessions = sum(row["new_session"] for row in in_sessions)
    return {
        "dcg": mean(sum(1 / math.log2(rank + 1) for rank in hits), len(ranks)),
        "mrr": mean(sum(1 / rank for rank in hits), len(ranks)),
        "hit_rate": mean(len(hits), len(ranks)),
        "r_y": mean(sum(row["success"] for row in in_sessions), sessions),
        "r_s": mean(sum(row["first_success"] for row in in_sessions), sessions),
    }
