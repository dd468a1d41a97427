"""What the engine finds for a batch of events. Every figure derives from these."""

from dataclasses import dataclass
from operator import add
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
from msgspec.structs import astuple

from streamjob.engine.state import Array

GROUPS = 32  # of users, by a hash of their ids


class Marks(NamedTuple):
    """The part of the outcomes that figures are added up from."""

    time: Array
    ranked: Array
    tied: Array  # with the same user's previous event
    new_session: Array
    session_start: Array
    returning: Array  # not in the user's first session
    group: Array
    # These have a row for each model.
    rank: Array  # from 1; 0 for a miss and for an event that is not ranked
    success: Array
    first_success: Array
    diverged: Array


class Costs(NamedTuple):
    """By model. Unlike all else here, these differ from run to run."""

    seconds: list[float]  # of CPU time, on this batch
    state_bytes: list[int]  # after it


class Exposure(msgspec.Struct):
    """An item's popularity is its number of events so far."""

    candidates: int  # that there have ever been
    popularity_of_reads: int
    # These are by model.
    recommendations: list[int]
    popularity: list[int]  # of those
    firsts: list[list[int]]  # the items that this shard had not recommended before, by serial number

    def then(self, later: "Exposure") -> "Exposure":
        by_model = (list(map(add, *pair)) for pair in zip(astuple(self)[2:], astuple(later)[2:], strict=True))
        return Exposure(later.candidates, self.popularity_of_reads + later.popularity_of_reads, *by_model)


@dataclass(frozen=True)
class Outcomes:
    position: Array
    nth: Array  # of the user's events, from 1
    user: pa.StringArray
    item: pa.StringArray
    marks: Marks
    picks: Array  # by model, event and slot: an index into `catalogue`, or -1
    catalogue: pa.LargeStringArray
    dropped: int  # repeats that were removed
    costs: Costs
    exposure: Exposure | None  # None where the session protocol is off

    def __len__(self) -> int:
        return len(self.position)

    @property
    def slots(self) -> int:
        """0 where the session protocol is off."""
        return self.picks.shape[2]

    def ranks(self, model: int) -> pa.Int32Array:
        rank = self.marks.rank[model]
        return pa.array(rank, mask=rank == 0)

    def recommended(self, model: int, slot: int = 0) -> pa.StringArray:
        """The item in one slot of each event's recommendation; null where it was empty."""
        if not self.slots:
            return pa.nulls(len(self), pa.string())
        picks = np.ascontiguousarray(self.picks[model, :, slot])
        return self.catalogue.take(pa.array(picks, mask=picks < 0)).cast(pa.string())

    def slot_columns(self, model: int) -> dict[str, pa.StringArray]:
        return {name: self.recommended(model, slot) for slot, name in enumerate(slot_names(self.slots))}


def slot_names(slots: int) -> list[str]:
    return ["recommended", *(f"recommended_{slot}" for slot in range(2, slots + 1))]
