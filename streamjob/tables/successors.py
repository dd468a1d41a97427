"""For each item, a count of each item that has followed it, kept in list order."""

from typing import NamedTuple

import numpy as np

from streamjob.engine import pairs
from streamjob.engine.bar import UNLISTED, Bar
from streamjob.engine.compiler import inline
from streamjob.engine.histories import Event
from streamjob.engine.lists import Lists, extend
from streamjob.engine.pairs import ABSENT, Pairs
from streamjob.engine.query import Query
from streamjob.engine.state import Array, Sizes, grown, zeros
from streamjob.tables import heap
from streamjob.tables.decay import Decay, plus_event


class Successors(NamedTuple):
    heaps: Lists  # by source item
    handles: Pairs  # by (source, successor)
    places: Array  # by handle
    decay: Decay

    @classmethod
    def empty(cls, half_life: int | None) -> "Successors":
        return cls(Lists.empty(heap.ENTRY), Pairs.empty(), zeros(0, np.int32), Decay.of(half_life))

    def reserve(self, sizes: Sizes) -> "Successors":
        return Successors(
            self.heaps.with_room(sizes.items, sizes.events),
            self.handles.with_room(sizes.events),
            grown(self.places, int(self.handles.size[0]) + sizes.events),
            self.decay,
        )


@inline
def add(table: Successors, source: int, query: Query, event: Event) -> None:
    """Count the event's item as following `source`."""
    handle = pairs.get(table.handles, source, event.item)
    is_new = handle == ABSENT
    if is_new:
        handle = table.handles.size[0]
        pairs.put(table.handles, source, event.item, handle)
        extend(table.heaps, source)
    span = table.heaps.spans[source]
    entries = table.heaps.values[span.start : span.start + span.length]
    if is_new:
        heap.push(entries, table.places, handle, event.item, query.context.tiebreaks[event.item])
    weight = plus_event(table.decay, entries[table.places[handle]].weight, event)
    heap.reweigh(entries, table.places, handle, weight)


@inline
def score(table: Successors, source: int, item: int) -> float:
    handle = pairs.get(table.handles, source, item)
    if handle == ABSENT:
        return UNLISTED
    return table.heaps.values[table.heaps.spans[source].start + table.places[handle]].weight


@inline
def scan(table: Successors, source: int, query: Query, bar: Bar) -> Bar:
    span = table.heaps.spans[source]
    return heap.scan(table.heaps.values[span.start : span.start + span.length], query, bar)
