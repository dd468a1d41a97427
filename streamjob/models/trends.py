from typing import NamedTuple

import numpy as np

from streamjob.engine.bar import UNLISTED, Bar
from streamjob.engine.columns import ByItem
from streamjob.engine.compiler import inline
from streamjob.engine.histories import Event
from streamjob.engine.model import Model
from streamjob.engine.query import Query
from streamjob.engine.state import Array, counter
from streamjob.tables import members, scores, window
from streamjob.tables.members import Members
from streamjob.tables.scores import Scores
from streamjob.tables.window import Window
from streamjob.times import HOUR, Duration


class State(NamedTuple):
    slopes: Scores
    read: Members  # in the complete bins of the window
    bin_sums: ByItem  # of the numbers of the bins of those reads
    recent: Window  # those reads, then the reads of the open bin
    open_bin: Array  # its number
    bin: int


class Trends(Model, frozen=True):
    """Scores an item by the least-squares slope of its reads per bin.

    The slope is over the last window / bin complete bins, which are aligned to the Unix epoch. Any item
    that was read in them is listed.

    >>> from streamjob import Recommender
    >>> recommender = Recommender("trends:window=2s,bin=1s")
    >>> recommender.learn({"user": ["ann", "bob", "cy"], "item": ["tea", "jam", "pie"], "time": [1, 2, 3]})
    >>> recommender.recommend("dee", k=3)
    [('jam', 1.0), ('tea', -1.0)]
    """

    window: Duration = Duration(2 * HOUR)
    bin: Duration = Duration(HOUR)

    def __post_init__(self) -> None:
        if self.window < 2 * self.bin:
            raise ValueError(f"a slope needs two bins; give a longer window, or a bin under {self.bin}")

    def new_state(self, seed: int) -> State:
        recent = Window.empty(self.window // self.bin * self.bin)
        bin_sums, open_bin = ByItem.empty(np.int64), counter()
        return State(Scores.empty(), Members.empty(), bin_sums, recent, open_bin, int(self.bin))

    @staticmethod
    @inline
    def advance(state: State, query: Query) -> bool:
        if query.time // state.bin != state.open_bin[0]:
            _close_bin(state, query)
            _fit(state, query)
        return True

    @staticmethod
    @inline
    def learn(state: State, query: Query, event: Event) -> bool:
        window.add(state.recent, event)
        return True

    @staticmethod
    @inline
    def score(state: State, query: Query, item: int) -> float:
        return scores.score(state.slopes, item)

    @staticmethod
    @inline
    def scan(state: State, query: Query, bar: Bar) -> Bar:
        return scores.scan(state.slopes, query, bar)


@inline
def _close_bin(state: State, query: Query) -> None:
    recent = state.recent
    for read in recent.reads[recent.head[0] : recent.tail[0]][::-1]:
        if read.time < state.open_bin[0] * state.bin:
            break
        members.add(state.read, read.item)
        state.bin_sums.values[read.item] += state.open_bin[0]
    state.open_bin[0] = query.time // state.bin
    while window.has_expired(recent, state.open_bin[0] * state.bin):
        number = recent.reads[recent.head[0]].time // state.bin
        item = window.pop(recent)
        members.subtract(state.read, item)
        state.bin_sums.values[item] -= number
        if not state.read.of[item].reads:
            scores.put(state.slopes, query, item, UNLISTED)


@inline
def _fit(state: State, query: Query) -> None:
    bins = state.recent.duration // state.bin
    twice_middle = 2 * state.open_bin[0] - bins - 1
    twice_spread = bins * (float(bins) * bins - 1) / 6
    for item in state.read.items[: state.read.size[0]]:
        twice_moment = 2 * state.bin_sums.values[item] - state.read.of[item].reads * twice_middle
        scores.put(state.slopes, query, item + 0, twice_moment / twice_spread)
