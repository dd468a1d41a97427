"""A count for each item, kept in list order."""

from typing import NamedTuple

import numpy as np

from streamjob.engine.bar import Bar
from streamjob.engine.compiler import inline
from streamjob.engine.histories import Event
from streamjob.engine.query import Query
from streamjob.engine.state import Array, Sizes, grown, zeros
from streamjob.tables import heap
from streamjob.tables.decay import Decay, plus_event


class Counts(NamedTuple):
    entries: Array
    places: Array  # by item
    size: Array
    decay: Decay

    @classmethod
    def empty(cls, half_life: int | None) -> "Counts":
        return cls(zeros(0, heap.ENTRY), zeros(0, np.int32), zeros(1, np.int64), Decay.of(half_life))

    def reserve(self, sizes: Sizes) -> "Counts":
        return self._replace(entries=grown(self.entries, sizes.items), places=grown(self.places, sizes.items))


@inline
def add(counts: Counts, query: Query, event: Event) -> None:
    item = event.item
    if item == counts.size[0]:
        counts.size[0] += 1
        heap.push(counts.entries[: item + 1], counts.places, item, item, query.context.tiebreaks[item])
    _set(counts, item, plus_event(counts.decay, _weight(counts, item), event))


@inline
def subtract(counts: Counts, item: int) -> None:
    """Take one event out of a count that does not decay."""
    _set(counts, item, _weight(counts, item) - 1)


@inline
def score(counts: Counts, item: int) -> float:
    return heap.listed(_weight(counts, item))


@inline
def scan(counts: Counts, query: Query, bar: Bar) -> Bar:
    return heap.scan(counts.entries[: counts.size[0]], query, bar)


@inline
def _weight(counts: Counts, item: int) -> float:
    return counts.entries[counts.places[item]].weight


@inline
def _set(counts: Counts, item: int, weight: float) -> None:
    heap.reweigh(counts.entries[: counts.size[0]], counts.places, item, weight)
