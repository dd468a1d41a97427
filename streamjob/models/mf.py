from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from streamjob.engine.bar import UNLISTED, Bar
from streamjob.engine.compiler import inline
from streamjob.engine.hashing import mix
from streamjob.engine.histories import Event
from streamjob.engine.model import Model
from streamjob.engine.query import Query
from streamjob.engine.state import Array, zeros
from streamjob.tables import factors
from streamjob.tables.factors import ItemFactors, UserFactors
from streamjob.tables.negatives import draw_negatives
from streamjob.tables.vectors import dot, load, store

# Targets are 0 and 1, so squared norms that add up to this are on their way to overflow.
_DIVERGED = 1e12


class State(NamedTuple):
    users: UserFactors
    items: ItemFactors
    samples: Array  # the event's item, then its negatives
    factors: int
    learning_rate: np.float32
    retention: np.float32  # the share of a row that regularisation leaves after a step
    seed: int


class MatrixFactorization(Model, frozen=True):
    """Online matrix factorisation: the score is P[user] . Q[item].

    Each event takes one gradient step towards r = 1, then `negatives` steps towards r = 0 on items
    that the user has not had. With e = r - score, a step adds learning_rate * (e * Q - regularization
    * P) to P, and likewise to Q, both from the old values. A user with no events has no list.

    >>> from streamjob import Recommender
    >>> recommender = Recommender("mf:factors=8")
    >>> recommender.learn({"user": ["ann", "ann", "bob"], "item": ["tea", "jam", "tea"]})
    >>> [item for item, score in recommender.recommend("bob", k=2)]
    ['jam']
    """

    name = "mf"

    factors: Annotated[int, Meta(ge=1, le=512)] = 10
    learning_rate: Annotated[float, Meta(gt=0, le=1e12)] = 0.2
    negatives: Annotated[int, Meta(ge=0, le=100_000)] = 99
    regularization: Annotated[float, Meta(ge=0, le=1e12)] = 0.0

    def new_state(self, seed: int) -> State:
        return State(
            UserFactors.empty(self.factors),
            ItemFactors.empty(self.factors),
            zeros(1 + self.negatives, np.int32),
            self.factors,
            np.float32(self.learning_rate),
            np.float32(1 - self.learning_rate * self.regularization),
            seed,
        )

    @staticmethod
    @inline
    def learn(state: State, query: Query, event: Event) -> bool:
        seed = mix(state.seed, event.position)
        if not event.seen_before:
            factors.randomise(state.users.rows, event.user, state.factors, mix(seed, 0))
        if event.item == event.candidates_before:
            factors.randomise(state.items.rows, event.item, state.factors, mix(seed, 1))
        state.samples[0] = event.item
        negatives = draw_negatives(query, mix(seed, 2), state.samples[1:])

        taste = load(state.users.rows, event.user)
        target, squared_norms = np.float32(1), 0.0
        for item in state.samples[: 1 + negatives]:
            traits = load(state.items.rows, item)
            step = state.learning_rate * (target - dot(taste, traits))
            squared_norms += factors.store_item(state.items, item, state.retention * traits + step * taste)
            taste = state.retention * taste + step * traits
            target = np.float32(0)
        store(state.users.rows, event.user, taste)
        factors.tighten(state.items, query, event.position)
        return squared_norms + dot(taste, taste) < _DIVERGED

    @staticmethod
    @inline
    def score(state: State, query: Query, item: int) -> float:
        if not query.seen_count:
            return UNLISTED
        return factors.score(state.items, load(state.users.rows, query.user), item)

    @staticmethod
    @inline
    def scan(state: State, query: Query, bar: Bar) -> Bar:
        if not query.seen_count:
            return bar
        return factors.scan(state.items, load(state.users.rows, query.user), query, bar)
