from typing import Annotated, Literal, NamedTuple

import numpy as np
from msgspec import Meta

from streamjob.engine.bar import UNLISTED, Bar
from streamjob.engine.columns import ByItem
from streamjob.engine.compiler import inline
from streamjob.engine.histories import Event
from streamjob.engine.model import Model
from streamjob.engine.query import Query
from streamjob.engine.state import Array, counter
from streamjob.tables import members, neighbors, sums, trails
from streamjob.tables.members import Members
from streamjob.tables.neighbors import Neighbors
from streamjob.tables.trails import Trails
from streamjob.times import DAY, Interval

_LEAST_WEIGHT = 0.001
_READERS = np.dtype([("now", "i4"), ("at_refresh", "i4")], align=True)


class State(NamedTuple):
    neighbors: Neighbors
    trails: Trails
    readers: ByItem
    newly_read: Members  # since the last refresh
    period: Array  # the number of the current one
    refresh: int
    both_ways: bool


class NearestNeighbors(Model, frozen=True):
    """Scores an item by its similarity to the user's latest items.

    Each time that a user has i some d events after j, sim(j, i) gains gamma ** d / (the number of users
    who had j). The score of i is the sum of gamma ** k * sim(j, i), for the item j that the user had k
    events before their last. Weights under 0.001 are dropped.

    neighbors: how many of its most similar items each item keeps.
    direction: `both` also counts the times that i came before j.
    refresh: how often the similarities are brought up to date; 0 for at every event.

    >>> from streamjob import Recommender
    >>> recommender = Recommender("knn:gamma=0.5,refresh=0")
    >>> recommender.learn({"user": ["ann", "ann", "ann", "bob"], "item": ["tea", "jam", "pie", "tea"]})
    >>> recommender.recommend("bob", k=2)
    [('jam', 0.25), ('pie', 0.125)]
    """

    stride = 1024

    gamma: Annotated[float, Meta(ge=_LEAST_WEIGHT, le=1)] = 0.8
    neighbors: Annotated[int, Meta(ge=1, le=10**9)] = 100
    direction: Literal["forward", "both"] = "forward"
    refresh: Interval = Interval(DAY)

    def new_state(self, seed: int) -> State:
        latest, both_ways = Trails.fading(self.gamma, _LEAST_WEIGHT), self.direction == "both"
        table = Neighbors.empty(self.neighbors, len(latest.weights) * (1 + both_ways))
        readers, period = ByItem.empty(_READERS), counter()
        return State(table, latest, readers, Members.empty(), period, int(self.refresh), both_ways)

    @staticmethod
    @inline
    def advance(state: State, query: Query) -> bool:
        if state.refresh and query.time // state.refresh != state.period[0]:
            state.period[0] = query.time // state.refresh
            _refresh(state, query)
        return True

    @staticmethod
    @inline
    def learn(state: State, query: Query, event: Event) -> bool:
        trails.add(state.trails, event)
        latest = trails.latest(state.trails, query)
        neighbors.expect(state.neighbors, latest[1:], event.item)
        for distance in range(1, len(latest)):
            neighbors.add(state.neighbors, latest[distance], event.item, state.trails.weights[distance])
            if state.both_ways:
                neighbors.add(state.neighbors, event.item, latest[distance], state.trails.weights[distance])
        state.readers.values[event.item].now += not event.repeat
        members.add(state.newly_read, event.item)
        if not state.refresh:
            _refresh(state, query)
        return True

    @staticmethod
    @inline
    def score(state: State, query: Query, item: int) -> float:
        latest, total = trails.latest(state.trails, query), 0.0
        neighbors.expect(state.neighbors, latest, item)
        for back in range(len(latest)):
            total += _factor(state, latest[back], back) * neighbors.total(state.neighbors, latest[back], item)
        return total if total else UNLISTED

    @staticmethod
    @inline
    def scan(state: State, query: Query, bar: Bar) -> Bar:
        latest, touched = trails.latest(state.trails, query), 0
        for back in range(len(latest)):
            factor = -_factor(state, latest[back], back)
            for neighbor in neighbors.row(state.neighbors, latest[back]):
                touched = sums.add(query, touched, neighbor.item, factor * neighbor.weight)
        return sums.offer_all(query, touched, bar)


@inline
def _factor(state: State, source: int, back: int) -> float:
    return state.trails.weights[back] / max(1, state.readers.values[source].at_refresh)


@inline
def _refresh(state: State, query: Query) -> None:
    neighbors.refresh(state.neighbors, query)
    for item in state.newly_read.items[: state.newly_read.size[0]]:
        state.readers.values[item].at_refresh = state.readers.values[item].now
    members.clear(state.newly_read)
