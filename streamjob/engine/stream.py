"""What all models share: the ids, the catalogue and the users' histories."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamjob.engine.catalogue import Catalogue
from streamjob.engine.forgetting import Survivors, Sweep
from streamjob.engine.hashing import named_seed
from streamjob.engine.histories import NO_ITEM, Batch, Histories
from streamjob.engine.ids import Ids, hashes_of
from streamjob.engine.query import Context, Query, Scratch
from streamjob.engine.state import Array, Sizes, counter, zeros
from streamjob.events import AT_ONCE
from streamjob.settings import Settings

_NO_SCRATCH = Scratch.empty()  # each runner puts in its own
_NO_ITEMS = zeros(0, np.int32)


class Shard(NamedTuple):
    """The users whom an engine ranks for. It learns from all of them."""

    number: int = 0
    of: int = 1


ONLY_SHARD = Shard()


class Stream(NamedTuple):
    users: Ids
    catalogue: Catalogue
    histories: Histories
    erasures: Array  # since the last sweep
    hides_seen: bool

    @classmethod
    def empty(cls, settings: Settings) -> "Stream":
        return cls(
            Ids.empty(),
            Catalogue.empty(named_seed(settings.seed, "ties")),
            Histories.empty(settings.session_gap, settings.repeats == "drop"),
            counter(),
            settings.repeats != "score",
        )

    def number(self, events: pa.RecordBatch, shard: Shard = ONLY_SHARD) -> tuple["Stream", Batch]:
        """Number the ids of some events and make room for them. `histories.describe` takes them in."""
        times = np.array(events["time"])
        user_ids, users = self.users.number(events["user"])
        catalogue, items, candidates = self.catalogue.number(events["item"], times)
        stream = self._replace(users=user_ids, catalogue=catalogue)
        stream = stream._replace(histories=self.histories.reserve(stream.sizes(len(events))))
        owned = np.ones(len(events), np.bool_)
        if shard.of > 1:
            owned = user_ids.hashes[users] % shard.of == shard.number
        return stream, Batch(times, users, items, candidates, hashes_of(events["session"]), owned)

    def sizes(self, events: int) -> Sizes:
        categories = self.catalogue.metadata.categories.total + 1
        return Sizes(self.users.total, self.catalogue.ids.total, categories, events)

    def context(self, guest: Array = _NO_ITEMS) -> Context:
        catalogue = self.catalogue
        withdrawals = int(catalogue.metadata.withdrawals[0])
        seen = self.histories.seen
        by_item = catalogue.tiebreaks, catalogue.facts, catalogue.lives
        return Context(seen, *by_item, guest, withdrawals, _NO_SCRATCH, self.hides_seen)

    def query(self, user: int, guest: Array = _NO_ITEMS) -> Query:
        """As of the last event. `user` is -1 for one who is not known, whose items `guest` may have."""
        last_item, seen_count = int(guest[-1]) if len(guest) else NO_ITEM, 0
        if user >= 0:
            last_item = int(self.histories.users[user]["last_item"])
            seen_count = int(self.histories.seen.lists.spans[user]["length"])
        time, candidates = (int(self.histories.stream[0][field]) for field in ("time", "candidates"))
        return Query(user, last_item, time, seen_count, candidates, NO_ITEM, self.context(guest))

    def erase(self, users: pa.StringArray) -> None:
        """From now on these ids are new users. The next sweep drops what the old ones left."""
        for number in self.users.find(users).tolist():
            if number >= 0:
                self.users.blank(number)
                self.histories.users["last_time"][number] = AT_ONCE
                self.erasures[0] += 1

    def without_idle(self, users_since: int, items_since: int) -> tuple["Stream", Sweep | None]:
        """Forget those with no event since these times, erased users, and users with no item left."""
        sizes = self.sizes(0)
        users_stay = self.histories.users["last_time"][: sizes.users] >= max(users_since, AT_ONCE + 1)
        items_stay = self.catalogue.lives["active"][: sizes.items] >= items_since
        if users_stay.all() and items_stay.all():
            return self, None
        items = Survivors.of(items_stay)
        users = Survivors.of(users_stay & self.histories.have_any(items, sizes.users))
        histories, catalogue = self.histories.keeping(users, items), self.catalogue.keeping(items)
        stream = Stream(self.users.keeping(users.old), catalogue, histories, counter(), self.hides_seen)
        return stream, Sweep(users, items, histories.seen.lists.spans["length"], users_since)
