from typing import NamedTuple

from streamjob.engine import unseen
from streamjob.engine.bar import UNLISTED, Bar, closed, closing_count, offer
from streamjob.engine.compiler import inline
from streamjob.engine.hashing import mix
from streamjob.engine.histories import Event
from streamjob.engine.model import Model
from streamjob.engine.query import Query
from streamjob.engine.state import Array, counter
from streamjob.tables import members, permutation, window
from streamjob.tables.members import Members
from streamjob.tables.window import Window
from streamjob.times import Duration


class State(NamedTuple):
    read: Members  # in the window
    recent: Window
    seed: Array  # moves on with each event


class Random(Model, frozen=True):
    """Lists the candidates in a random order, which is new for each user and event.

    window: list only the items read at time >= now - window.

    >>> from streamjob import Recommender
    >>> recommender = Recommender("random")
    >>> recommender.learn({"user": ["ann", "bob", "cy"], "item": ["tea", "jam", "pie"]})
    >>> sorted(item for item, score in recommender.recommend("ann", k=3))
    ['jam', 'pie']
    """

    window: Duration | None = None

    def new_state(self, seed: int) -> State:
        return State(Members.empty(), Window.empty(self.window), counter(seed))

    @staticmethod
    @inline
    def advance(state: State, query: Query) -> bool:
        while window.has_expired(state.recent, query.time):
            members.subtract(state.read, window.pop(state.recent))
        return True

    @staticmethod
    @inline
    def learn(state: State, query: Query, event: Event) -> bool:
        members.add(state.read, event.item)
        window.add(state.recent, event)
        state.seed[0] = mix(state.seed[0], event.position)
        return True

    @staticmethod
    @inline
    def score(state: State, query: Query, item: int) -> float:
        return _score(state, query, item + 0)

    @staticmethod
    @inline
    def scan(state: State, query: Query, bar: Bar) -> Bar:
        seed, size = _draw(state, query)
        if not bar.collects and size - bar.score >= closing_count(query, bar):
            return closed(bar)
        place = 0
        while size - place > max(bar.score, 0):
            if place == unseen.patience(query):
                for item in unseen.items(query):
                    bar = offer(query, bar, item, _score(state, query, item + 0))
                break
            number = permutation.number_at(seed, size, place)
            item = state.read.items[number] if state.recent.duration else number
            bar = offer(query, bar, item, float(size - place))
            place += 1
        return bar


@inline
def _score(state: State, query: Query, item: int) -> float:
    if state.recent.duration and not state.read.of[item].reads:
        return UNLISTED
    seed, size = _draw(state, query)
    number = state.read.of[item].place if state.recent.duration else item
    return float(size - permutation.place_of(seed, size, number))


@inline
def _draw(state: State, query: Query) -> tuple[int, int]:
    """The seed and the length of the user's list."""
    # A user is numbered just before their first event, and must get the list that was served until then.
    seed = mix(state.seed[0], query.user if query.seen_count else -1)
    return seed, state.read.size[0] if state.recent.duration else query.candidates
