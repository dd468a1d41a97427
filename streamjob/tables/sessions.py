"""The distinct items of each session, and the latest sessions that have had each item."""

from typing import NamedTuple

import numpy as np

from streamjob.engine.columns import ByUser
from streamjob.engine.compiler import inline, view
from streamjob.engine.forgetting import GONE, Survivors, Sweep
from streamjob.engine.histories import Event
from streamjob.engine.lists import Lists, extend, extend_within, values_of
from streamjob.engine.state import Array, Sizes, counter, grown, zeros

LONGEST = 50  # items; a longer session is kept as several


class Sessions(NamedTuple):
    items: Lists  # by session
    with_item: Lists  # by item
    users: Array  # by session
    current: ByUser  # 1 + the user's latest session
    size: Array
    kept: int  # sessions for each item

    @classmethod
    def empty(cls, kept: int) -> "Sessions":
        by_session, by_item = Lists.empty(np.int32), Lists.empty(np.int32)
        return cls(by_session, by_item, zeros(0, np.int32), ByUser.empty(np.int32), counter(), kept)

    def reserve(self, sizes: Sizes) -> "Sessions":
        table, room = self, int(self.size[0]) + sizes.events
        if room > len(self.users):
            table = self._without_unreachable(sizes)
            room = 2 * (int(table.size[0]) + sizes.events)
        return table._replace(
            items=table.items.with_room(room, sizes.events),
            with_item=table.with_item.with_room(sizes.items, sizes.events),
            users=grown(table.users, room),
            current=table.current.reserve(sizes),
        )

    def sweep(self, sweep: Sweep) -> "Sessions":
        """A session goes with its user."""
        return self._keeping(sweep.users.new[self.users[: self.size[0]]] != GONE, sweep.users, sweep.items)

    def _without_unreachable(self, sizes: Sizes) -> "Sessions":
        """Those that are neither a user's latest nor on an item's list, so that memory levels off."""
        is_reachable = np.zeros(self.size[0] + 1, np.bool_)
        is_reachable[self.with_item.values[self.with_item.entries()[1]]] = True
        is_reachable[self.current.values - 1] = True
        users, items = (Survivors.of(np.ones(count, np.bool_)) for count in (sizes.users, sizes.items))
        return self._keeping(is_reachable[:-1], users, items)

    def _keeping(self, stays: Array, users: Survivors, items: Survivors) -> "Sessions":
        kept, current = Survivors.of(stays), users.rows(self.current.values)
        current[:] = kept.new[current - 1] + 1
        by_session, by_item = self.items.keeping(kept, items)[0], self.with_item.keeping(items, kept)[0]
        owners = users.new[self.users[kept.old]]
        return Sessions(by_session, by_item, owners, ByUser(current, 1), counter(len(owners)), self.kept)


@inline
def add(sessions: Sessions, event: Event) -> None:
    session = sessions.current.values[event.user] - 1
    if session < 0 or event.nth_of_session == 1 or sessions.items.spans[session].length == LONGEST:
        session = sessions.size[0]
        sessions.users[session], sessions.current.values[event.user] = event.user, session + 1
        sessions.size[0] += 1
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
