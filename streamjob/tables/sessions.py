"""The distinct items of each session, and the latest sessions that have had each item."""

from typing import NamedTuple

import numpy as np

from streamjob.engine.compiler import inline, view
from streamjob.engine.histories import Event
from streamjob.engine.lists import Lists, extend, extend_within, values_of
from streamjob.engine.state import Array, ByUser, Sizes, zeros

LONGEST = 50  # items; a longer session is kept as several


class Sessions(NamedTuple):
    items: Lists  # by session
    with_item: Lists  # by item
    current: ByUser
    count: Array
    kept: int  # sessions for each item

    @classmethod
    def empty(cls, kept: int) -> "Sessions":
        return cls(
            Lists.empty(np.int32), Lists.empty(np.int32), ByUser.empty(np.int32), zeros(1, np.int64), kept
        )

    def reserve(self, sizes: Sizes) -> "Sessions":
        return self._replace(
            items=self.items.with_room(int(self.count[0]) + sizes.events, sizes.events),
            with_item=self.with_item.with_room(sizes.items, sizes.events),
            current=self.current.reserve(sizes),
        )


@inline
def add(sessions: Sessions, event: Event) -> None:
    session = sessions.current.values[event.user] + 0
    if event.nth_of_session == 1 or sessions.items.spans[session].length == LONGEST:
        session = sessions.current.values[event.user] = sessions.count[0]
        sessions.count[0] += 1
    if not has(sessions, session, event.item):
        sessions.items.values[extend(sessions.items, session)] = event.item
        sessions.with_item.values[extend_within(sessions.with_item, event.item, sessions.kept)] = session


@inline
def has(sessions: Sessions, session: int, item: int) -> bool:
    found = False
    for other in values_of(sessions.items, session):
        found |= other == item
    return found


@view
def latest_with(sessions: Sessions, item: int, count: int) -> Array:
    """Up to `count`, which is at most `kept`; the one that had the item last comes first."""
    return values_of(sessions.with_item, item)[::-1][:count]
