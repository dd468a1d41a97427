"""The session protocol's memory of what one model has recommended in each session."""

from typing import NamedTuple

import numpy as np

from streamjob.engine import pairs
from streamjob.engine.compiler import inline
from streamjob.engine.forgetting import GONE, Sweep
from streamjob.engine.histories import Event, Histories
from streamjob.engine.pairs import Pairs
from streamjob.engine.state import Array, grown, zeros


class Successes(NamedTuple):
    recommended: Pairs  # (user, item) to the last session in which it was recommended
    last_successful: Array  # by user: 1 + their last session with a success

    @classmethod
    def empty(cls) -> "Successes":
        return cls(Pairs.empty(), zeros(0, np.int64))

    def with_room(self, histories: Histories, users: int, recommendations: int) -> "Successes":
        table = self.recommended
        if not table.has_room(recommendations):
            # Forget the sessions that have ended, so that memory follows the open ones.
            owners = table.firsts()
            kept = owners >= 0
            kept[kept] = histories.may_go_on(owners[kept], table.slots["value"][kept])
            table = table.rebuilt(kept, 2 * recommendations)
        return Successes(table, grown(self.last_successful, users))

    def sweep(self, sweep: Sweep) -> "Successes":
        users, items, sessions = self.recommended.entries()
        users, items = sweep.users.new[users], sweep.items.new[items]
        stays = (users != GONE) & (items != GONE)
        return Successes(
            Pairs.of(users[stays], items[stays], sessions[stays]), sweep.users.rows(self.last_successful)
        )


@inline
def note_recommendation(successes: Successes, event: Event, item: int) -> None:
    pairs.put(successes.recommended, event.user, item, event.session)


@inline
def judge(successes: Successes, event: Event) -> tuple[bool, bool]:
    """Whether the event is a success, and whether it is its session's first."""
    if event.session == event.position:
        return False, False
    if pairs.get(successes.recommended, event.user, event.item) != event.session:
        return False, False
    first = successes.last_successful[event.user] != event.session + 1
    successes.last_successful[event.user] = event.session + 1
    return True, first
