"""How scores become a list, or a place in that list.

A model offers items against a bar, and skips those that cannot clear it. To find one item's rank, the
bar is that item and the offers that clear it are counted. To find the best k, the bar rises to the
k-th best so far. The model cannot tell which it is doing, so the rank measured is the rank served.
"""

from typing import NamedTuple

import numpy as np

from streamjob.engine.compiler import inline
from streamjob.engine.query import Query, may_recommend

UNLISTED = -np.inf  # the score of an item that is not on a model's list
_HIGHEST_TIEBREAK = 2**63 - 1


class Bar(NamedTuple):
    score: float
    tiebreak: int
    found: int
    wanted: int
    collects: bool


@inline
def bar_at(query: Query, item: int, score: float, wanted: int) -> Bar:
    """A bar that counts the items ahead of `item`, up to `wanted`."""
    query.context.scratch.cursor[0].round += 1
    return Bar(score, query.context.tiebreaks[item], 0, wanted, False)


@inline
def open_bar(query: Query, wanted: int) -> Bar:
    """A bar that collects the best `wanted` items in the scratch's picks."""
    query.context.scratch.cursor[0].round += 1
    return Bar(UNLISTED, _HIGHEST_TIEBREAK, 0, wanted, True)


@inline
def outranks(score: float, tiebreak: int, other_score: float, other_tiebreak: int) -> bool:
    return (score > other_score) | ((score == other_score) & (tiebreak > other_tiebreak))


@inline
def is_closed(bar: Bar) -> bool:
    """Whether nothing more can clear the bar."""
    return bar.found == bar.wanted and not bar.collects


@inline
def closing_count(query: Query, bar: Bar) -> int:
    """So many items that clear the bar are sure to close one that counts, however many of them are hidden."""
    return bar.wanted + query.seen_count + query.context.withdrawals


@inline
def closed(bar: Bar) -> Bar:
    return Bar(np.inf, _HIGHEST_TIEBREAK, bar.wanted, bar.wanted, False)


@inline
def offer(query: Query, bar: Bar, item: int, score: float) -> Bar:
    """Put an item forward. One that is unknown, hidden from the user or offered before is ignored."""
    if not 0 <= item < query.candidates:
        return bar
    scratch = query.context.scratch
    tiebreak, this_round = query.context.tiebreaks[item], scratch.cursor[0].round
    # No short cuts: each of these is too hard to predict for a branch to pay.
    clears = outranks(score, tiebreak, bar.score, bar.tiebreak)
    clears &= may_recommend(query, item) & (scratch.offered[item] != this_round)
    scratch.offered[item] = this_round

    if not bar.collects:
        if bar.found + clears == bar.wanted:
            return closed(bar)
        return Bar(bar.score, bar.tiebreak, bar.found + clears, bar.wanted, False)
    if not clears:
        return bar
    found = min(bar.found + 1, bar.wanted)
    _insert(query, found - 1, item, score, tiebreak)
    if found < bar.wanted:
        return Bar(bar.score, bar.tiebreak, found, bar.wanted, True)
    last = scratch.picks[found - 1]
    return Bar(last.score, last.tiebreak, found, bar.wanted, True)


@inline
def _insert(query: Query, place: int, item: int, score: float, tiebreak: int) -> None:
    picks = query.context.scratch.picks
    while place and outranks(score, tiebreak, picks[place - 1].score, picks[place - 1].tiebreak):
        picks[place] = picks[place - 1]
        place -= 1
    picks[place].score = score
    picks[place].tiebreak = tiebreak
    picks[place].item = item
