from typing import NamedTuple

import numpy as np

from streamjob.engine.bar import UNLISTED, Bar
from streamjob.engine.catalogue import NO_CATEGORY
from streamjob.engine.columns import ByItem
from streamjob.engine.compiler import inline
from streamjob.engine.forgetting import Survivors, Sweep
from streamjob.engine.histories import NO_ITEM, Event
from streamjob.engine.model import Model
from streamjob.engine.query import Query
from streamjob.tables import successors, window
from streamjob.tables.successors import Successors
from streamjob.tables.window import Window
from streamjob.times import Duration


class State(NamedTuple):
    counts: Successors  # by category and item
    filed_under: ByItem  # the category that holds the item's count
    recent: Window

    def sweep(self, sweep: Sweep) -> "State":
        categories = Survivors.of(np.ones(len(self.counts.heaps.spans), np.bool_))
        return State(
            self.counts.sweep(sweep, categories), self.filed_under.sweep(sweep), self.recent.sweep(sweep)
        )


class Content(Model, frozen=True):
    """Scores the items in the category of the user's last item by their number of events.

    window: count only the events with time >= now - window.

    >>> from streamjob import Recommender
    >>> recommender = Recommender("content")
    >>> recommender.update_items({"item": ["tea", "jam", "ale"], "category": ["drink", "food", "drink"]})
    >>> recommender.learn({"user": ["ann", "bob", "cy"], "item": ["tea", "jam", "ale"]})
    >>> recommender.recommend("ann", k=2)
    [('ale', 1.0)]
    """

    needs_categories = True

    window: Duration | None = None

    def new_state(self, seed: int) -> State:
        return State(Successors.empty(None), ByItem.empty(np.int64), Window.empty(self.window))

    @staticmethod
    @inline
    def advance(state: State, query: Query) -> bool:
        while window.has_expired(state.recent, query.time):
            item = window.pop(state.recent)
            successors.shift(state.counts, state.filed_under.values[item], query, item, -1.0)
        return True

    @staticmethod
    @inline
    def learn(state: State, query: Query, event: Event) -> bool:
        category = state.filed_under.values[event.item] = query.context.facts[event.item].category
        successors.shift(state.counts, category, query, event.item + 0, 1.0)
        window.add(state.recent, event)
        return True

    @staticmethod
    @inline
    def revise(state: State, query: Query, item: int) -> None:
        old, new = state.filed_under.values[item], query.context.facts[item].category
        count = successors.score(state.counts, old, item)
        if count > 0:
            successors.shift(state.counts, old, query, item, -count)
            successors.shift(state.counts, new, query, item, count)
        state.filed_under.values[item] = new

    @staticmethod
    @inline
    def score(state: State, query: Query, item: int) -> float:
        category = _category(query)
        return UNLISTED if category == NO_CATEGORY else successors.score(state.counts, category, item)

    @staticmethod
    @inline
    def scan(state: State, query: Query, bar: Bar) -> Bar:
        category = _category(query)
        return bar if category == NO_CATEGORY else successors.scan(state.counts, category, query, bar)


@inline
def _category(query: Query) -> int:
    return NO_CATEGORY if query.last_item == NO_ITEM else query.context.facts[query.last_item].category
