"""The distinct items among the last events, newest first.

It is a move-to-front list, so neither memory nor a scan grows with the number of events it covers.
"""

from typing import NamedTuple

import numpy as np

from streamjob.engine.bar import UNLISTED, Bar, offer
from streamjob.engine.compiler import inline
from streamjob.engine.forgetting import Sweep
from streamjob.engine.histories import NO_ITEM
from streamjob.engine.query import Query
from streamjob.engine.state import Array, Sizes, counter, grown, zeros

# `entered` counts the entries up to the item's latest, so it is 0 for an item that never entered.
_LINK = np.dtype([("entered", "i8"), ("older", "i4"), ("newer", "i4")], align=True)


class Ring(NamedTuple):
    size: int
    links: Array  # by item
    newest: Array
    entries: Array

    @classmethod
    def empty(cls, size: int) -> "Ring":
        return cls(size, zeros(0, _LINK), counter(NO_ITEM), counter())

    def reserve(self, sizes: Sizes) -> "Ring":
        return self._replace(links=grown(self.links, sizes.items))

    def sweep(self, sweep: Sweep) -> "Ring":
        links = sweep.items.rows(self.links)
        chain = np.argsort(links["entered"])[np.count_nonzero(links["entered"] == 0) :]
        links["older"][chain], links["newer"][chain[:-1]] = np.insert(chain, 0, NO_ITEM)[:-1], chain[1:]
        return self._replace(links=links, newest=counter(chain[-1] if len(chain) else NO_ITEM))


@inline
def add(ring: Ring, item: int) -> None:
    link, newest = ring.links[item], ring.newest[0]
    if item != newest:
        if link.entered:
            ring.links[link.newer].older = link.older
            if link.older != NO_ITEM:
                ring.links[link.older].newer = link.newer
        if newest != NO_ITEM:
            ring.links[newest].newer = item
        link.older = newest
        ring.newest[0] = item
    ring.entries[0] += 1
    link.entered = ring.entries[0]


@inline
def score(ring: Ring, item: int) -> float:
    """`size` for the latest entry, down to 1 for the oldest that is still in the ring."""
    entered = ring.links[item].entered
    life = entered - ring.entries[0] + ring.size
    return float(life) if life > 0 and entered else UNLISTED


@inline
def scan(ring: Ring, query: Query, bar: Bar) -> Bar:
    item = ring.newest[0]
    while item != NO_ITEM and score(ring, item) > bar.score:
        bar = offer(query, bar, item, score(ring, item))
        item = ring.links[item].older
    return bar
