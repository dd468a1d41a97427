from typing import NamedTuple

from streamjob.engine.bar import Bar
from streamjob.engine.compiler import inline
from streamjob.engine.histories import Event
from streamjob.engine.model import Model
from streamjob.engine.query import Query
from streamjob.tables import counts, window
from streamjob.tables.counts import Counts
from streamjob.tables.window import Window
from streamjob.times import Duration


class State(NamedTuple):
    counts: Counts
    recent: Window


class Popularity(Model, frozen=True):
    """Scores an item by its number of events.

    window: count only the events with time >= now - window.
    half_life: count an event of age a as 2 ** (-a / half_life).

    >>> from streamjob import Recommender
    >>> recommender = Recommender("popularity")
    >>> recommender.learn({"user": ["ann", "bob", "cy"], "item": ["tea", "jam", "tea"]})
    >>> recommender.recommend("dee", k=2)
    [('tea', 2.0), ('jam', 1.0)]
    """

    name = "popularity"

    window: Duration | None = None
    half_life: Duration | None = None

    def __post_init__(self) -> None:
        if self.window and self.half_life:
            raise ValueError("give window or half_life, not both")

    def new_state(self, seed: int) -> State:
        return State(Counts.empty(self.half_life), Window.empty(self.window))

    @staticmethod
    @inline
    def advance(state: State, query: Query) -> None:
        while window.has_expired(state.recent, query.time):
            counts.subtract(state.counts, window.pop(state.recent))

    @staticmethod
    @inline
    def learn(state: State, query: Query, event: Event) -> bool:
        counts.add(state.counts, query, event)
        window.add(state.recent, event)
        return True

    @staticmethod
    @inline
    def score(state: State, query: Query, item: int) -> float:
        return counts.score(state.counts, item)

    @staticmethod
    @inline
    def scan(state: State, query: Query, bar: Bar) -> Bar:
        return counts.scan(state.counts, query, bar)
