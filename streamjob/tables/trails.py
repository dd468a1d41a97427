"""Each user's latest items, repeats included, with weights that fall by `gamma` for each step back."""

from itertools import accumulate, repeat, takewhile
from operator import mul
from typing import NamedTuple

import numpy as np

from streamjob.engine.compiler import inline, view
from streamjob.engine.histories import Event
from streamjob.engine.lists import Lists, extend
from streamjob.engine.query import Query
from streamjob.engine.state import Array, Sizes

LONGEST = 1000


class Trails(NamedTuple):
    lists: Lists  # by user
    weights: Array  # by steps back from the latest item
    capacity: int

    @classmethod
    def empty(cls, gamma: float, least_weight: float) -> "Trails":
        powers = accumulate(repeat(gamma, LONGEST - 1), mul, initial=1.0)
        weights = np.array(list(takewhile(lambda weight: weight >= least_weight, powers)))
        return cls(Lists.empty(np.int32), weights, max(4, 2 << len(weights).bit_length()))

    def reserve(self, sizes: Sizes) -> "Trails":
        return self._replace(lists=self.lists.with_room(sizes.users, sizes.events))


@inline
def add(trails: Trails, event: Event) -> None:
    lists = trails.lists
    span = lists.spans[event.user]
    if span.length == trails.capacity:
        # Just over half is kept, which is a length at which the list does not move.
        kept = trails.capacity // 2 + 1
        for index in range(span.start, span.start + kept):
            lists.values[index] = lists.values[index + span.length - kept]
        lists.total[0] -= span.length - kept
        span.length = kept
    lists.values[extend(lists, event.user)] = event.item


@view
def latest(trails: Trails, query: Query) -> Array:
    """An item for each weight, or fewer; the latest first."""
    start = end = 0
    if query.seen_count:
        span = trails.lists.spans[query.user]
        end = span.start + span.length
        start = max(span.start, end - len(trails.weights))
    return trails.lists.values[start:end][::-1]
