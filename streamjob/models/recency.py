from streamjob.engine.bar import Bar
from streamjob.engine.compiler import inline
from streamjob.engine.histories import Event
from streamjob.engine.model import Model
from streamjob.engine.query import Query
from streamjob.events import NEVER
from streamjob.tables import scores
from streamjob.tables.scores import Scores


class Recency(Model, frozen=True):
    """Scores an item by its publication time, or by its first occurrence where none is given.

    >>> from streamjob import Recommender
    >>> recommender = Recommender("recency")
    >>> recommender.learn({"user": ["ann", "bob", "cy"], "item": ["tea", "jam", "tea"], "time": [1, 2, 3]})
    >>> recommender.recommend("dee", k=2)
    [('jam', 2000.0), ('tea', 1000.0)]
    """

    def new_state(self, seed: int) -> Scores:
        return Scores.empty()

    @staticmethod
    @inline
    def advance(state: Scores, query: Query) -> bool:
        _date_new_items(state, query)
        return True

    @staticmethod
    @inline
    def learn(state: Scores, query: Query, event: Event) -> bool:
        _date_new_items(state, query)
        return True

    @staticmethod
    @inline
    def revise(state: Scores, query: Query, item: int) -> None:
        published = query.context.facts[item].published
        if published != NEVER and item < state.size[0]:
            scores.put(state, query, item, float(published))

    @staticmethod
    @inline
    def score(state: Scores, query: Query, item: int) -> float:
        return scores.score(state, item)

    @staticmethod
    @inline
    def scan(state: Scores, query: Query, bar: Bar) -> Bar:
        return scores.scan(state, query, bar)


@inline
def _date_new_items(dates: Scores, query: Query) -> None:
    for item in range(dates.size[0], query.candidates):
        published = query.context.facts[item].published
        # In a log without times every time is 0, and the order of the rows is all that there is.
        life = query.context.lives[item]
        first_occurrence = float(life.arrived) if life.arrived else life.serial * 2.0**-32
        scores.put(dates, query, item, first_occurrence if published == NEVER else float(published))
