from typing import NamedTuple

from streamjob.engine.bar import Bar
from streamjob.engine.compiler import inline
from streamjob.engine.histories import Event
from streamjob.engine.model import Model
from streamjob.engine.query import Query
from streamjob.tables import scores, window
from streamjob.tables.decay import Decay, plus_event
from streamjob.tables.scores import Scores
from streamjob.tables.window import Window
from streamjob.times import Duration


class State(NamedTuple):
    counts: Scores
    decay: Decay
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

    window: Duration | None = None
    half_life: Duration | None = None

    def __post_init__(self) -> None:
        if self.window and self.half_life:
            raise ValueError("give window or half_life, not both")

    def new_state(self, seed: int) -> State:
        return State(Scores.empty(floor=0.0), Decay.of(self.half_life), Window.empty(self.window))

    @staticmethod
    @inline
    def advance(state: State, query: Query) -> bool:
        while window.has_expired(state.recent, query.time):
            item = window.pop(state.recent)
            scores.put(state.counts, query, item, scores.get(state.counts, item) - 1)
        return True

    @staticmethod
    @inline
    def learn(state: State, query: Query, event: Event) -> bool:
        count = plus_event(state.decay, scores.get(state.counts, event.item), event.time)
        scores.put(state.counts, query, event.item, count)
        window.add(state.recent, event)
        return True

    @staticmethod
    @inline
    def score(state: State, query: Query, item: int) -> float:
        return scores.score(state.counts, item)

    @staticmethod
    @inline
    def scan(state: State, query: Query, bar: Bar) -> Bar:
        return scores.scan(state.counts, query, bar)
