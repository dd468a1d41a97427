import json
import random
from collections import Counter
from pathlib import Path
from time import sleep


class Popular:
    """Counts events."""

    def __init__(self, weight=1):
        self.weight, self.counts = weight, Counter()

    def learn(self, user, item, time):
        self.counts[item] += self.weight

    def recommend(self, user, k):
        return self.counts

    def forget(self, users, items):
        for item in items:
            del self.counts[item]

    def save(self):
        return json.dumps(self.counts).encode()

    def load(self, data):
        self.counts = Counter(json.loads(data))


class Newest:
    def __init__(self):
        self.items, self.last = [], {}

    def learn(self, user, item, time):
        self.items = [item, *(other for other in self.items if other != item)]
        self.last[user] = item

    def recommend(self, user, k):
        return self.items[:k]


class Unruly(Newest):
    def recommend(self, user, k):
        future = [f"i{number}" for number in range(99) if f"i{number}" not in self.items]
        return ["unknown", *future, *(item for item in self.items for _ in range(3))]


class Moody(Newest):
    def recommend(self, user, k):
        return random.sample(self.items, len(self.items))


class Broken(Newest):
    def recommend(self, user, k):
        return 1 / 0


class Waiting(Newest):
    """Stops at each gate until a file of its name exists."""

    def __init__(self, folder):
        super().__init__()
        self.folder = Path(folder)

    def learn(self, user, item, time):
        while item.startswith("gate") and not (self.folder / item).exists():
            sleep(0.01)
