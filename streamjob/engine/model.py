"""The contract between the engine and a model."""

from typing import Any, ClassVar

import msgspec

from streamjob.engine.bar import Bar
from streamjob.engine.compiler import inline
from streamjob.engine.histories import Event
from streamjob.engine.query import Query
from streamjob.times import Duration


class Model(msgspec.Struct, frozen=True, kw_only=True):
    """A recommender. Its fields are its parameters, and its static methods are `@inline` kernels.

    For each event the engine calls `advance`, then ranks with `score` and `scan`, then calls `learn`,
    then recommends with `scan`. Only `advance`, `learn` and `revise` may change the state.
    """

    needs_categories: ClassVar[bool] = False
    # The most events for which its tables make room at once. Lower it where an event can add many entries.
    stride: ClassVar[int] = 2**31

    def new_state(self, seed: int) -> Any:
        """A table, or a named tuple of tables and constants. The engine has the tables make room."""
        raise NotImplementedError

    @property
    def name(self) -> str:
        """That of its file. Its random numbers depend on it."""
        return type(self).__module__.rpartition(".")[2].replace("_", "-")

    @property
    def needs_time(self) -> bool:
        return any(isinstance(value, Duration) and value for value in msgspec.structs.astuple(self))

    @staticmethod
    @inline
    def advance(state: Any, query: Query) -> bool:
        """Expire, refresh or train, for a stream that has reached `query.time`. Returns as `learn` does."""
        return True

    @staticmethod
    @inline
    def revise(state: Any, query: Query, item: int) -> None:
        """Take in a change, between two events, to the facts of a candidate."""

    @staticmethod
    @inline
    def expect(state: Any, soon: Event, later: Event) -> None:
        """Prefetch what two coming events will read. It must change nothing."""

    @staticmethod
    def learn(state: Any, query: Query, event: Event) -> bool:
        """Learn from an event, which `query` already includes. False says that the model has diverged."""
        raise NotImplementedError

    @staticmethod
    def score(state: Any, query: Query, item: int) -> float:
        """The score of one candidate, or UNLISTED."""
        raise NotImplementedError

    @staticmethod
    def scan(state: Any, query: Query, bar: Bar) -> Bar:
        """Offer every item whose score might clear the bar, in any order, and return the last bar."""
        raise NotImplementedError
