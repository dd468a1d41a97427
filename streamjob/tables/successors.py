"""For each source, such as an item, a count of each item that has followed it, kept in list order."""

from typing import Any, NamedTuple

import numpy as np

from streamjob.engine import pairs, unseen
from streamjob.engine.bar import UNLISTED, Bar, offer
from streamjob.engine.compiler import inline
from streamjob.engine.forgetting import Survivors, Sweep
from streamjob.engine.histories import Event
from streamjob.engine.lists import Lists, extend, values_of
from streamjob.engine.pairs import ABSENT, Pairs
from streamjob.engine.prefetching import prefetch
from streamjob.engine.query import Query
from streamjob.engine.state import Array, Sizes, grown, zeros
from streamjob.tables import heap
from streamjob.tables.decay import Decay, plus_event

_TOP = 8  # entries, which nearly every scan reads


class Successors(NamedTuple):
    heaps: Lists  # by source
    handles: Pairs  # by (source, successor)
    places: Array  # by handle
    decay: Decay

    @classmethod
    def empty(cls, half_life: int | None) -> "Successors":
        return cls(Lists.empty(heap.ENTRY), Pairs.empty(), zeros(0, np.int32), Decay.of(half_life))

    def reserve(self, sizes: Sizes) -> "Successors":
        return Successors(
            self.heaps.with_room(max(sizes.items, sizes.categories), sizes.events),
            self.handles.with_room(sizes.events),
            grown(self.places, int(self.handles.size[0]) + sizes.events),
            self.decay,
        )

    def sweep(self, sweep: Sweep, sources: Survivors | None = None) -> "Successors":
        """The sources are items, unless others are given."""
        heaps, owners, places, stored = heap.swept_heaps(self.heaps, sources or sweep.items, sweep.items)
        heaps.values["handle"][stored] = handles = np.arange(len(stored))
        return Successors(heaps, Pairs.of(owners, heaps.values["item"][stored], handles), places, self.decay)


@inline
def expect(table: Successors, soon: Event, later: Event) -> None:
    """For a table whose sources are the users' last items."""
    pairs.expect(table.handles, later.previous, later.item)
    prefetch(table.places, pairs.get(table.handles, max(soon.previous, 0), soon.item))
    for source in (soon.previous, soon.item):
        span = table.heaps.spans[source]
        for place in range(0, _TOP, 2):
            prefetch(table.heaps.values, span.start + place)
        prefetch(table.heaps.values, span.start + span.length)


@inline
def add(table: Successors, source: int, query: Query, item: int) -> None:
    """Count the item as following `source` once more."""
    entry = _entry(table, source, query, item)
    weight = plus_event(table.decay, entry.weight, query.time)
    heap.reweigh(values_of(table.heaps, source), table.places, entry.handle, weight)


@inline
def shift(table: Successors, source: int, query: Query, item: int, change: float) -> None:
    """Change a count that does not decay."""
    entry = _entry(table, source, query, item)
    heap.reweigh(values_of(table.heaps, source), table.places, entry.handle, entry.weight + change)


@inline
def score(table: Successors, source: int, item: int) -> float:
    handle = pairs.get(table.handles, source, item)
    weight = 0.0 if handle == ABSENT else values_of(table.heaps, source)[table.places[handle]].weight
    return weight if weight else UNLISTED


@inline
def scan(table: Successors, source: int, query: Query, bar: Bar) -> Bar:
    bar, gave_up = heap.scan(values_of(table.heaps, source), 0.0, query, bar)
    if gave_up:
        for item in unseen.items(query):
            bar = offer(query, bar, item, score(table, source, item))
    return bar


@inline
def _entry(table: Successors, source: int, query: Query, item: int) -> Any:
    """The pair's entry, which is made if it is new."""
    handle, is_new = pairs.number(table.handles, source, item)
    if is_new:
        extend(table.heaps, source)
        heap.push(
            values_of(table.heaps, source), table.places, handle, item, query.context.tiebreaks[item], 0.0
        )
    return values_of(table.heaps, source)[table.places[handle]]
