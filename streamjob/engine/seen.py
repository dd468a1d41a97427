"""Which items each user has had, as of any point in the current batch.

A user's distinct items are only ever appended to, so "as of an event" is a length.
"""

from typing import NamedTuple

import numpy as np

from streamjob.engine import pairs
from streamjob.engine.compiler import inline
from streamjob.engine.forgetting import Survivors
from streamjob.engine.lists import Lists, extend
from streamjob.engine.pairs import Pairs
from streamjob.engine.state import Sizes

# Going through this many of a user's first items is quicker than hashing; only later ones are indexed.
HEAD = 512


class Seen(NamedTuple):
    lists: Lists  # by user
    tail: Pairs  # (user, item) to its index in the list, from HEAD on

    @classmethod
    def empty(cls) -> "Seen":
        return cls(Lists.empty(np.int32), Pairs.empty())

    def reserve(self, sizes: Sizes) -> "Seen":
        return Seen(self.lists.with_room(sizes.users, sizes.events), self.tail.with_room(sizes.events))

    def keeping(self, users: Survivors, items: Survivors) -> "Seen":
        lists, _ = self.lists.keeping(users, items)
        owners, places = lists.entries()
        indices = places - lists.spans["start"][owners]
        late = indices >= HEAD
        return Seen(lists, Pairs.of(owners[late], lists.values[places[late]], indices[late]))


@inline
def in_tail(seen: Seen, user: int, item: int, length: int) -> bool:
    return length > HEAD and 0 <= pairs.get(seen.tail, user, item) < length


@inline
def add(seen: Seen, user: int, item: int) -> bool:
    """Note that the user has had the item, and say whether that is new."""
    span = seen.lists.spans[user]
    length = span.length
    known = in_tail(seen, user, item, length)
    head = seen.lists.values[span.start : span.start + min(length, HEAD)]
    for index in range(len(head)):  # by index, which numba turns into vector code
        known |= head[index] == item
    if not known:
        seen.lists.values[extend(seen.lists, user)] = item
        if length >= HEAD:
            pairs.put(seen.tail, user, item, length)
    return not known
