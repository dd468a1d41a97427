from typing import Annotated, NamedTuple

from msgspec import Meta

from streamjob.engine.bar import UNLISTED, Bar
from streamjob.engine.compiler import inline
from streamjob.engine.histories import NO_ITEM, Event
from streamjob.engine.model import Model
from streamjob.engine.query import Query
from streamjob.engine.state import Sizes
from streamjob.tables import successors, trails
from streamjob.tables.successors import Successors
from streamjob.tables.trails import LONGEST, Trails


class State(NamedTuple):
    rules: Successors
    trails: Trails

    def reserve(self, sizes: Sizes) -> "State":
        pairs = sizes._replace(events=sizes.events * len(self.trails.weights))
        return State(self.rules.reserve(pairs), self.trails.reserve(sizes))


class SequentialRules(Model, frozen=True):
    """Scores an item by how often, and how soon, it came after the user's last item within a session.

    Each time that it came d events after, it gains 1 / d (Ludewig and Jannach 2018).

    steps: the largest d that counts.

    >>> from streamjob import Recommender
    >>> recommender = Recommender("rules")
    >>> recommender.learn({"user": ["ann", "ann", "ann", "bob"], "item": ["tea", "jam", "pie", "tea"]})
    >>> recommender.recommend("bob", k=2)
    [('jam', 1.0), ('pie', 0.5)]
    """

    stride = 2048

    steps: Annotated[int, Meta(ge=1, le=LONGEST)] = 20

    def new_state(self, seed: int) -> State:
        return State(Successors.empty(None), Trails.empty(1 / (back + 1) for back in range(self.steps)))

    @staticmethod
    @inline
    def learn(state: State, query: Query, event: Event) -> bool:
        latest = trails.latest(state.trails, query)
        for back in range(min(len(latest), event.nth_of_session - 1)):
            successors.shift(state.rules, latest[back], query, event.item, state.trails.weights[back])
        trails.add(state.trails, event)
        return True

    @staticmethod
    @inline
    def score(state: State, query: Query, item: int) -> float:
        return (
            UNLISTED if query.last_item == NO_ITEM else successors.score(state.rules, query.last_item, item)
        )

    @staticmethod
    @inline
    def scan(state: State, query: Query, bar: Bar) -> Bar:
        return (
            bar if query.last_item == NO_ITEM else successors.scan(state.rules, query.last_item, query, bar)
        )
