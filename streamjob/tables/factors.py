"""Factor rows for users and items, and the search for items with a high dot product."""

from typing import NamedTuple

import numpy as np

from streamjob.engine.bar import Bar, is_closed, offer
from streamjob.engine.compiler import inline
from streamjob.engine.hashing import random_fraction
from streamjob.engine.query import Query
from streamjob.engine.state import Array, Sizes, grown, zeros
from streamjob.tables.vectors import LANES, Vector, at_least, dot, load, lowest_bit, row_type, store

_FIRST_RANGE = 0.01

# Room for rounding and underflow, so that an item is never skipped because of either.
_RELATIVE_SLACK = 0.999
_ABSOLUTE_SLACK = 1e-30


class UserFactors(NamedTuple):
    rows: Array

    @classmethod
    def empty(cls, factors: int) -> "UserFactors":
        return cls(zeros(0, row_type(factors)))

    def reserve(self, sizes: Sizes) -> "UserFactors":
        return UserFactors(grown(self.rows, sizes.users))


class ItemFactors(NamedTuple):
    rows: Array
    squared_norms: Array

    @classmethod
    def empty(cls, factors: int) -> "ItemFactors":
        return cls(zeros(0, row_type(factors)), zeros(0, np.float32))

    def reserve(self, sizes: Sizes) -> "ItemFactors":
        return ItemFactors(grown(self.rows, sizes.items), grown(self.squared_norms, sizes.items + LANES))


@inline
def randomise(rows: Array, row: int, factors: int, seed: int) -> None:
    lanes = rows[row].lanes
    for factor in range(factors):
        lanes[factor] = (2 * random_fraction(seed, factor) - 1) * _FIRST_RANGE


@inline
def store_item(items: ItemFactors, item: int, vector: Vector) -> float:
    """Set an item's row, and return its squared norm."""
    squared_norm = dot(vector, vector)
    store(items.rows, item, vector)
    items.squared_norms[item] = squared_norm
    return squared_norm


@inline
def score(items: ItemFactors, taste: Vector, item: int) -> float:
    return np.float64(dot(taste, load(items.rows, item)))


@inline
def scan(items: ItemFactors, taste: Vector, query: Query, bar: Bar) -> Bar:
    """A score is at most the product of two norms, so most items are too short to clear the bar."""
    reach = _RELATIVE_SLACK / (dot(taste, taste) + _ABSOLUTE_SLACK)
    shortest = _shortest(bar, reach)
    # Newest first: they tend to score best, which raises or closes the bar soonest.
    for start in range((query.candidates - 1) // LANES * LANES, -1, -LANES):
        long_enough = at_least(items.squared_norms, start, shortest)
        if long_enough:
            while long_enough:
                item = start + lowest_bit(long_enough)
                long_enough &= long_enough - 1
                if item < query.candidates:
                    bar = offer(query, bar, item, score(items, taste, item))
            if is_closed(bar):
                break
            shortest = _shortest(bar, reach)
    return bar


@inline
def _shortest(bar: Bar, reach: float) -> np.float32:
    """The least squared norm with which an item could clear the bar."""
    if bar.score < _ABSOLUTE_SLACK:
        return np.float32(0)
    return np.float32(bar.score * bar.score * reach - _ABSOLUTE_SLACK)
