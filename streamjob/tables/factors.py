"""Factor rows for users and items, and the search for items with a high dot product."""

from typing import NamedTuple

import numpy as np

from streamjob.engine.bar import Bar, is_closed, offer
from streamjob.engine.compiler import inline
from streamjob.engine.hashing import random_fraction
from streamjob.engine.query import Query
from streamjob.engine.state import Array, Sizes, grown, zeros
from streamjob.tables.vectors import LANES, Vector, dot, load, row_type, select, store

_FIRST_RANGE = 0.01
_STRETCH = 64  # items scored between two looks at the bar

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
    peaks: Array  # for each block of LANES items, at least the largest of their squared norms

    @classmethod
    def empty(cls, factors: int) -> "ItemFactors":
        return cls(zeros(0, row_type(factors)), zeros(0, np.float32), zeros(0, np.float32))

    def reserve(self, sizes: Sizes) -> "ItemFactors":
        # A scan reads whole blocks, and whole groups of LANES blocks.
        blocks = (sizes.items // LANES**2 + 1) * LANES
        rows, squared_norms = (grown(array, blocks * LANES) for array in (self.rows, self.squared_norms))
        return ItemFactors(rows, squared_norms, grown(self.peaks, blocks))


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
    items.squared_norms[np.uint32(item)] = squared_norm
    block = np.uint32(item) // LANES
    items.peaks[block] = max(items.peaks[block], squared_norm)
    return squared_norm


@inline
def score(items: ItemFactors, taste: Vector, item: int) -> float:
    return np.float64(dot(taste, load(items.rows, item)))


@inline
def tighten(items: ItemFactors, query: Query, turn: int) -> None:
    """Bring one block's peak down to its longest item. Call it for each event, so that all get a turn."""
    block = turn % ((query.candidates - 1) // LANES + 1)
    peak = np.float32(0)
    for squared_norm in items.squared_norms[block * LANES : (block + 1) * LANES]:
        peak = max(peak, squared_norm)
    items.peaks[block] = peak


@inline
def scan(items: ItemFactors, taste: Vector, query: Query, bar: Bar) -> Bar:
    """A score is at most the product of two norms, so most items are too short to clear the bar.

    Blocks are filtered by their peaks, their items by norm, and those by score. No filter branches on
    an element, since which of them pass cannot be predicted.
    """
    reach = _RELATIVE_SLACK / (dot(taste, taste) + _ABSOLUTE_SLACK)
    work = query.context.scratch.work
    blocks, long_items = work[: _STRETCH + LANES], work[_STRETCH + LANES :]
    # Newest first: they tend to score best, which raises or closes the bar soonest.
    group = (query.candidates - 1) // LANES**2
    block_count = next_block = 0
    stretch = LANES
    while (group >= 0 or next_block < block_count) and not is_closed(bar):
        shortest = _shortest(bar, reach)
        if next_block == block_count:
            block_count = next_block = 0
            while group >= 0 and block_count < stretch:
                block_count += select(items.peaks, group * LANES, shortest, blocks, block_count)
                group -= 1
        item_count = 0
        while next_block < block_count and item_count < stretch:
            item_count += select(
                items.squared_norms, blocks[next_block] * LANES, shortest, long_items, item_count
            )
            next_block += 1
        bar = _offer_all(items, taste, long_items[:item_count], query, bar)
        stretch = _STRETCH
    return bar


@inline
def _offer_all(items: ItemFactors, taste: Vector, chosen: Array, query: Query, bar: Bar) -> Bar:
    high = 0
    for item in chosen:
        chosen[np.uint32(high)] = item
        high += score(items, taste, item) >= bar.score
    for item in chosen[:high]:
        bar = offer(query, bar, item, score(items, taste, item))
    return bar


@inline
def _shortest(bar: Bar, reach: float) -> np.float32:
    """The least squared norm with which an item could clear the bar."""
    if bar.score < _ABSOLUTE_SLACK:
        return np.float32(0)
    return np.float32(bar.score * bar.score * reach - _ABSOLUTE_SLACK)
