"""Generated logs of awkward shapes. Each is a table of time (ms), user and item, in order of time."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamjob.sources.synthetic import NewsStream
from streamjob.times import DAY, SECOND

_START = 800_000_000_000  # in 1995
_GENRES = 20

HUNDRED_MODELS = [
    *(f"popularity:window={minutes}m" for minutes in range(10, 410, 10)),
    *(f"transitions:half_life={hours}h" for hours in range(1, 21)),
    *(f"circular-buffer:size={size}" for size in range(10, 210, 10)),
    *(f"mf:negatives={negatives}" for negatives in range(1, 21)),
]


def news(events: int, users: int, items: int, days: float) -> pa.Table:
    """What `streamjob generate` writes, without its session ids."""
    return pa.concat_tables(NewsStream(users, items, days, seed=0).chunks(events)).drop_columns("session")


def ratings(events: int = 10_000_000, users: int = 70_000, items: int = 10_000, years: int = 14) -> pa.Table:
    """Like MovieLens 10M: no repeats, at least 20 ratings a user, mostly in long bursts.

    Half of the films are there from the start. A user rates the popular ones of their own genres first.
    """
    random, span = np.random.default_rng(0), years * 365 * DAY
    shares = np.minimum(random.lognormal(sigma=1.35, size=users), 140)
    counts = np.minimum(20 + random.multinomial(events - 20 * users, shares / shares.sum()), items)
    joined, released = random.integers(0, span, users), random.integers(-span, span, items)
    appeal, genres = (
        np.minimum(random.lognormal(sigma=2, size=items), 300),
        random.integers(_GENRES, size=items),
    )
    times, chosen = [], []
    for user, count in enumerate(counts):
        weights = appeal * random.lognormal(size=_GENRES)[genres] * np.where(released < joined[user], 1, 1e-6)
        waits = random.standard_exponential(items) / weights
        first = np.argpartition(waits, count - 1)[:count]
        chosen.append(first[np.argsort(waits[first])])
        pauses = np.where(random.random(count) < 1 / 30, 20 * DAY, 20 * SECOND) * random.exponential(
            size=count
        )
        elapsed = np.cumsum(pauses)
        times.append(joined[user] + elapsed * min(1, (span - joined[user]) / elapsed[-1]))
    time = _START + np.concatenate(times).astype(np.int64) // SECOND * SECOND
    table = pa.table(
        {"time": time, "user": np.repeat(np.arange(users), counts), "item": np.concatenate(chosen)}
    )
    return table.sort_by("time")


def catalogue(events: int = 2_000_000, users: int = 200_000, items: int = 1_000_000) -> pa.Table:
    """A shop in which every item sells once, and the other sales follow Zipf's law."""
    random = np.random.default_rng(0)
    item = np.append(np.arange(items), (items ** random.random(events - items)).astype(np.int64) - 1)
    time = _START + np.sort(random.integers(0, 365 * DAY, events))
    return pa.table(
        {"time": time, "user": random.integers(users, size=events), "item": random.permutation(item)}
    )


def one_user(events: int = 100_000) -> pa.Table:
    """A crawler's one session, and 1% more by others. Most items are new; the rest follow Zipf's law."""
    random, number = np.random.default_rng(0), np.arange(events + events // 100)
    again = (events ** random.random(len(number))).astype(np.int64)
    item = np.where(random.random(len(number)) < 0.7, number, again)
    user = np.where(number % 101 == 100, random.integers(1, 100, len(number)), 0)
    return pa.table({"time": _START + 10 * SECOND * number, "user": user, "item": item})


def long_ids(events: int = 500_000) -> pa.Table:
    """Ids of about 200 bytes, which differ only at their ends."""
    table = news(events, events // 10, events // 100, 14)
    prefixes = {"user": "visitor-" * 24, "item": "https://news.example/" + "section/" * 22}
    texts = {
        name: pc.binary_join_element_wise(prefix, table[name].cast(pa.string()), "")
        for name, prefix in prefixes.items()
    }
    return pa.table({"time": table["time"], **texts})


def steady(events: int) -> pa.Table:
    """News at an even pace: 2,000 events and two stories a day, from 70,000 users."""
    return news(events, 70_000, events // 1000, events / 2000)


def categories(events: pa.Table) -> pa.Table:
    items = events["item"].unique()
    return pa.table({"item": items, "category": np.arange(len(items)) % _GENRES})
