"""The candidates, and what is known of them.

An item gets its number when it becomes a candidate: when it first occurs, or its publication time
passes. So the candidates as of any event are the numbers below a count.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamjob.engine.compiler import kernel
from streamjob.engine.hashing import mix
from streamjob.engine.ids import Ids
from streamjob.engine.state import Array, grown, zeros
from streamjob.events import NEVER

NO_CATEGORY = 0

FACTS = np.dtype([("category", "i8"), ("published", "i8"), ("withdrawn", "i8")], align=True)
_UNKNOWN = np.array((NO_CATEGORY, NEVER, NEVER), FACTS)


class Metadata(NamedTuple):
    """What has been said of items, whether or not they are candidates. It has its own numbers for them."""

    ids: Ids
    facts: Array
    due: Array  # the publication time, until it has passed
    categories: Ids
    withdrawals: Array  # at least as many as there are items with one

    @classmethod
    def empty(cls) -> "Metadata":
        return cls(Ids.empty(), zeros(0, FACTS), zeros(0, np.int64), Ids.empty(), zeros(1, np.int64))

    def updated(self, items: pa.RecordBatch) -> tuple["Metadata", Array]:
        """With the rows of `items` applied in order; and the numbers of the items that they name."""
        old = self.ids.total
        ids, numbers = self.ids.number(items["item"])
        facts, due = grown(self.facts, ids.total), grown(self.due, ids.total)
        facts[old : ids.total], due[old : ids.total] = _UNKNOWN, NEVER
        categories, codes = self.categories.number(items["category"].drop_null())
        stated = {"category": codes + 1} | {
            name: items[name].drop_null() for name in ("published", "withdrawn")
        }
        for name, values in stated.items():
            # Of several values for one index, numpy assigns the last.
            facts[name][numbers[items[name].is_valid().to_numpy(zero_copy_only=False)]] = values
        due[numbers] = facts["published"][numbers]
        self.withdrawals[0] += pc.sum(pc.not_equal(items["withdrawn"], NEVER), min_count=0).as_py()
        return Metadata(ids, facts, due, categories, self.withdrawals), np.unique(numbers)

    def take_due(self, time: int) -> Array:
        """The items whose publication time has passed since the last call, in order of that time."""
        due = np.flatnonzero(self.due[: self.ids.total] <= time)
        self.due[due] = NEVER
        return due[np.lexsort((self.ids.hashes[due], self.facts["published"][due]))]

    def texts(self, numbers: Array) -> pa.StringArray:
        return self.ids.texts().take(numbers).cast(pa.string())


class Catalogue(NamedTuple):
    ids: Ids
    tiebreaks: Array  # by item: of two equal scores, the higher tiebreak comes first
    facts: Array  # by item
    metadata: Metadata
    seed: int

    @classmethod
    def empty(cls, seed: int) -> "Catalogue":
        return cls(Ids.empty(), zeros(0, np.int64), zeros(0, FACTS), Metadata.empty(), seed)

    def updated(self, items: pa.RecordBatch) -> tuple["Catalogue", Array]:
        """With rows of the ITEMS schema applied; and the candidates that they name."""
        metadata, named = self.metadata.updated(items)
        numbers = self.ids.find(metadata.texts(named))
        self.facts[numbers[numbers >= 0]] = metadata.facts[named[numbers >= 0]]
        return self._replace(metadata=metadata), np.sort(numbers[numbers >= 0])

    def number(self, items: pa.StringArray, times: Array) -> tuple["Catalogue", Array, Array]:
        """Take in the items of a batch of events, and those that are published among them.

        Also returns each event's item, and a least number of candidates before each event.
        """
        old = self.ids.total
        due = self.metadata.take_due(times[-1]) if len(times) else times
        if not len(due):
            ids, numbers = self.ids.number(items)
            return self._with(ids, old), numbers, np.zeros(len(items), np.int32)
        before_rows = np.searchsorted(times, self.metadata.facts["published"][due])
        order = np.insert(np.arange(len(items)), before_rows, len(items) + np.arange(len(due)))
        ids, numbers = self.ids.number(pa.concat_arrays([items, self.metadata.texts(due)]).take(order))
        is_event = order < len(items)
        candidates = np.maximum.accumulate(np.where(is_event, 0, numbers + 1))
        return self._with(ids, old), numbers[is_event], candidates[is_event]

    def _with(self, ids: Ids, old: int) -> "Catalogue":
        """Give rows to the items of `ids` from number `old` on."""
        new = slice(old, ids.total)
        tiebreaks, facts = grown(self.tiebreaks, ids.total), grown(self.facts, ids.total)
        _tiebreaks(ids.hashes[new], self.seed, tiebreaks[new])
        facts[new] = _UNKNOWN
        if self.metadata.ids.total:
            known = self.metadata.ids.find(ids.texts()[new].cast(pa.string()))
            facts[new][known >= 0] = self.metadata.facts[known[known >= 0]]
        return Catalogue(ids, tiebreaks, facts, self.metadata, self.seed)


@kernel
def _tiebreaks(hashes: Array, seed: int, tiebreaks: Array) -> None:
    for index in range(len(hashes)):
        tiebreaks[index] = mix(seed, hashes[index])
