from typing import Annotated

from msgspec import Meta

from streamjob.engine.bar import Bar
from streamjob.engine.compiler import inline
from streamjob.engine.histories import Event
from streamjob.engine.model import Model
from streamjob.engine.query import Query
from streamjob.tables import ring
from streamjob.tables.ring import Ring


class CircularBuffer(Model, frozen=True):
    """Scores an item by how lately it entered a ring of the last events of all users.

    size: the number of events in the ring.

    >>> from streamjob import Recommender
    >>> recommender = Recommender("circular-buffer:size=2")
    >>> recommender.learn({"user": ["ann", "bob", "cy"], "item": ["tea", "jam", "pie"]})
    >>> recommender.recommend("dee", k=3)
    [('pie', 2.0), ('jam', 1.0)]
    """

    size: Annotated[int, Meta(ge=1, le=10**12)] = 100

    def new_state(self, seed: int) -> Ring:
        return Ring.empty(self.size)

    @staticmethod
    @inline
    def learn(state: Ring, query: Query, event: Event) -> bool:
        ring.add(state, event.item)
        return True

    @staticmethod
    @inline
    def score(state: Ring, query: Query, item: int) -> float:
        return ring.score(state, item)

    @staticmethod
    @inline
    def scan(state: Ring, query: Query, bar: Bar) -> Bar:
        return ring.scan(state, query, bar)
