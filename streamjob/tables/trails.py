"""Each user's latest items, repeats included, with a weight for each step back."""

from collections.abc import Iterable
from itertools import accumulate, repeat, takewhile
from operator import mul
from typing import NamedTuple

import numpy as np

from streamjob.engine.compiler import inline, view
from streamjob.engine.forgetting import Sweep
from streamjob.engine.histories import Event
from streamjob.engine.lists import Lists, extend_within, values_of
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

    def sweep(self, sweep: Sweep) -> "Trails":
        return self._replace(lists=self.lists.keeping(sweep.users, sweep.items)[0])


@inline
def add(trails: Trails, event: Event) -> None:
    trails.lists.values[extend_within(trails.lists, event.user, len(trails.weights))] = event.item


@view
def latest(trails: Trails, query: Query) -> Array:
    """An item for each weight, or fewer; the latest first. A known user may have none."""
    items = query.context.guest if query.user < 0 else values_of(trails.lists, query.user)
    return items[::-1][: len(trails.weights)]
