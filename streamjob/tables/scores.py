"""A score for each item, kept in list order."""

from typing import NamedTuple

import numpy as np

from streamjob.engine import unseen
from streamjob.engine.bar import UNLISTED, Bar, offer
from streamjob.engine.compiler import inline
from streamjob.engine.forgetting import Sweep, renumbered
from streamjob.engine.query import Query
from streamjob.engine.state import Array, Sizes, copied, counter, grown, zeros
from streamjob.tables import heap


class Scores(NamedTuple):
    entries: Array
    places: Array  # by item
    size: Array
    floor: float  # where each item starts; it is listed once its score is higher

    @classmethod
    def empty(cls, floor: float = UNLISTED) -> "Scores":
        return cls(zeros(0, heap.ENTRY), zeros(0, np.int32), counter(), floor)

    def reserve(self, sizes: Sizes) -> "Scores":
        return self._replace(entries=grown(self.entries, sizes.items), places=grown(self.places, sizes.items))

    def sweep(self, sweep: Sweep) -> "Scores":
        entries = renumbered(self.entries[: self.size[0]], sweep)
        entries["handle"] = entries["item"]
        entries = copied(entries[heap.in_list_order(entries)])
        return Scores(
            entries, np.argsort(entries["item"]).astype(np.int32), counter(len(entries)), self.floor
        )


@inline
def get(scores: Scores, item: int) -> float:
    return scores.entries[scores.places[item]].weight if item < scores.size[0] else scores.floor


@inline
def put(scores: Scores, query: Query, item: int, weight: float) -> None:
    for new in range(scores.size[0], item + 1):
        heap.push(
            scores.entries[: new + 1], scores.places, new, new, query.context.tiebreaks[new], scores.floor
        )
        scores.size[0] += 1
    heap.reweigh(scores.entries[: scores.size[0]], scores.places, item, weight)


@inline
def score(scores: Scores, item: int) -> float:
    weight = get(scores, item)
    return weight if weight > scores.floor else UNLISTED


@inline
def scan(scores: Scores, query: Query, bar: Bar) -> Bar:
    bar, gave_up = heap.scan(scores.entries[: scores.size[0]], scores.floor, query, bar)
    if gave_up:
        for item in unseen.items(query):
            bar = offer(query, bar, item, score(scores, item + 0))
    return bar
