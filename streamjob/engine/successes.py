"""The session protocol's memory of what one model has recommended in each session."""

from typing import NamedTuple

import numpy as np

from streamjob.engine import pairs
from streamjob.engine.compiler import kernel
from streamjob.engine.forgetting import GONE, Sweep
from streamjob.engine.histories import NO_ITEM, Histories, may_go_on
from streamjob.engine.pairs import Pairs
from streamjob.engine.prefetching import FAR, ahead, prefetch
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
            is_open = np.empty(len(table.slots), np.bool_)
            _mark_open(table, histories, is_open)
            table = table.rebuilt(is_open, 2 * recommendations)
        return Successes(table, grown(self.last_successful, users))

    def sweep(self, sweep: Sweep) -> "Successes":
        users, items, sessions = self.recommended.entries()
        users, items = sweep.users.new[users], sweep.items.new[items]
        stays = (users != GONE) & (items != GONE)
        return Successes(
            Pairs.of(users[stays], items[stays], sessions[stays]), sweep.users.rows(self.last_successful)
        )


@kernel
def judge_all(successes: Successes, events: Array, picks: Array, success: Array, first: Array) -> None:
    """Mark each event that is a success, and that is its session's first. `picks` were made after each."""
    for row, event in enumerate(events):
        later = ahead(events, row, FAR)
        pairs.expect(successes.recommended, later.user, later.item)
        pairs.expect(successes.recommended, later.user, ahead(picks[:, 0], row, FAR))
        if event.owned and pairs.get(successes.recommended, event.user, event.item) == event.session:
            success[row], first[row] = True, successes.last_successful[event.user] != event.session + 1
            successes.last_successful[event.user] = event.session + 1
        for slot in range(picks.shape[1]):
            if picks[row, slot] != NO_ITEM:
                pairs.put(successes.recommended, event.user, picks[row, slot], event.session)


@kernel
def _mark_open(table: Pairs, histories: Histories, is_open: Array) -> None:
    for place, slot in enumerate(table.slots):
        prefetch(histories.users, pairs.first_of(ahead(table.slots, place, 2 * FAR).key))
        is_open[place] = slot.key != 0 and may_go_on(histories, pairs.first_of(slot.key), slot.value)
