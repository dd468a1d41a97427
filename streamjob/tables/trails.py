"""Each user's latest items, repeats included, with a weight for each step back."""

from collections.abc import Iterable
from itertools import accumulate, repeat, takewhile
from operator import mul
from typing import NamedTuple

import numpy as np

from streamjob.engine.compiler import inline, view
from streamjob.engine.histories import Event
from streamjob.engine.lists import Lists, extend_within
from streamjob.engine.query import Query
from streamjob.engine.state import Array, Sizes

LONGEST = 1000


class Trails(NamedTuple):
    lists: Lists  # by user
    weights: Array  # by steps back from the latest item

    @classmethod
    def empty(cls, weights: Iterable[float]) -> "Trails":
        return cls(Lists.empty(np.int32), np.fromiter(weights, np.float64))

    @classmethod
    def fading(cls, gamma: float, least_weight: float) -> "Trails":
        """With the weights 1, gamma, gamma ** 2 and so on."""
        powers = accumulate(repeat(gamma, LONGEST - 1), mul, initial=1.0)
        return cls.empty(takewhile(lambda weight: weight >= least_weight, powers))

    def reserve(self, sizes: Sizes) -> "Trails":
        return self._replace(lists=self.lists.with_room(sizes.users, sizes.events))


@inline
def add(trails: Trails, event: Event) -> None:
    trails.lists.values[extend_within(trails.lists, event.user, len(trails.weights))] = event.item


@view
def latest(trails: Trails, query: Query) -> Array:
    """An item for each weight, or fewer; the latest first."""
    start = end = 0
    if query.seen_count:
        span = trails.lists.spans[query.user]
        end = span.start + span.length
        start = max(span.start, end - len(trails.weights))
    return trails.lists.values[start:end][::-1]
