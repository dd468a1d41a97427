"""Ordered events in, outcomes out. The outcomes depend on the events and the settings alone."""

import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamjob.engine.compiler import kernel
from streamjob.engine.hashing import mix, named_seed
from streamjob.engine.histories import NO_ITEM, Batch, Histories
from streamjob.engine.ids import Ids, Texts
from streamjob.engine.loop import Sheet
from streamjob.engine.model import Model
from streamjob.engine.outcomes import Marks, Outcomes
from streamjob.engine.query import Context, Query, Scratch
from streamjob.engine.runner import Runner
from streamjob.engine.state import Array, Sizes, grown, named_arrays, restored, zeros
from streamjob.settings import Settings


class Shard(NamedTuple):
    """The users whom an engine ranks for. It learns from all of them."""

    number: int = 0
    of: int = 1


_ONLY_SHARD = Shard()


class _Shared(NamedTuple):
    users: Ids
    items: Ids
    tiebreaks: Array
    histories: Histories


class Engine:
    """Runs models side by side over one stream. One thread at a time may call it."""

    def __init__(
        self,
        settings: Settings,
        models: Sequence[Model],
        threads: int | None = None,
        shard: Shard = _ONLY_SHARD,
    ) -> None:
        self._settings = settings
        self._shard = shard
        self._slots = settings.slots if settings.runs_sessions else 0
        self._runners = [Runner(model, settings.seed) for model in models]
        histories = Histories.empty(settings.session_gap, settings.repeats == "drop")
        self._shared = _Shared(Ids.empty(), Ids.empty(), zeros(0, np.int64), histories)
        threads = min(threads or os.cpu_count() or 1, len(models))
        self._pool = ThreadPoolExecutor(threads, "model") if threads > 1 else None

    def process(self, batch: pa.RecordBatch, measure: bool = True) -> Outcomes:
        """Test on, then learn from, each event of `batch`: the EVENTS schema, in order of time."""
        users, items = self._number(batch)
        shared = self._shared
        sizes = Sizes(int(shared.users.size[0]), int(shared.items.size[0]), len(batch))
        histories = shared.histories.reserve(sizes)
        self._shared = shared._replace(histories=histories)
        self._for_each_model(lambda model: self._runners[model].reserve(sizes, histories, self._slots))

        owned = np.full(len(batch), measure)
        if self._shard.of > 1:
            owned &= shared.users.hashes[users] % self._shard.of == self._shard.number
        times = np.array(batch["time"])
        events = histories.describe(Batch(times, users, items, Texts.of(batch["session"]), owned))
        return self._run_models(batch, events, int(np.count_nonzero(owned)))

    @property
    def clock(self) -> int | None:
        """The time of the last event."""
        stream = self._shared.histories.stream[0]
        return int(stream["time"]) if stream["position"] else None

    def recommend(self, model: int, user: str, k: int) -> list[tuple[str, float]]:
        """The first `k` items of a model's list for a user, with their scores."""
        histories = self._shared.histories
        number = self._shared.users.find(user)
        last_item, seen_count = NO_ITEM, 0
        if number >= 0:
            last_item = int(histories.users[number]["last_item"])
            seen_count = int(histories.seen.lists.spans[number]["length"])
        time, candidates = (int(histories.stream[0][field]) for field in ("time", "candidates"))
        query = Query(number, last_item, time, seen_count, candidates, NO_ITEM, self._context())
        picks = self._runners[model].best(query, k)
        items = self._shared.items.texts().take(picks["item"].copy())
        return list(zip(items.to_pylist(), picks["score"].tolist(), strict=True))

    def arrays(self) -> dict[str, Array]:
        """The whole state, without a copy."""
        arrays = named_arrays(self._shared, "shared")
        for index, runner in enumerate(self._runners):
            arrays |= named_arrays(runner.state, f"model{index}")
        return arrays

    def restore(self, arrays: Mapping[str, Array]) -> None:
        """Go on from the `arrays` of an engine with the same settings."""
        self._shared = restored(self._shared, "shared", arrays)
        for index, runner in enumerate(self._runners):
            runner.state = restored(runner.state, f"model{index}", arrays)
            runner.scratch = Scratch.empty()

    def _number(self, batch: pa.RecordBatch) -> tuple[Array, Array]:
        shared = self._shared
        old = int(shared.items.size[0])
        user_ids, users = shared.users.number(batch["user"])
        item_ids, items = shared.items.number(batch["item"])
        new = int(item_ids.size[0])
        tiebreaks = grown(shared.tiebreaks, new)
        _tiebreaks(item_ids.hashes[old:new], named_seed(self._settings.seed, "ties"), tiebreaks[old:new])
        self._shared = _Shared(user_ids, item_ids, tiebreaks, shared.histories)
        return users, items

    def _run_models(self, batch: pa.RecordBatch, events: Array, owned_rows: int) -> Outcomes:
        settings = self._settings
        ranked = events["owned"] & settings.runs_ranking & ~(events["repeat"] & (settings.repeats == "skip"))
        shape = (len(self._runners), len(events))
        rank, picks = np.zeros(shape, np.int32), np.full((*shape, self._slots), NO_ITEM, np.int32)
        success, first_success = np.zeros(shape, np.bool_), np.zeros(shape, np.bool_)
        context = self._context()

        def run(model: int) -> None:
            columns = rank[model], picks[model], success[model], first_success[model]
            self._runners[model].run(context, events, Sheet(settings.top_k, ranked, *columns))

        self._for_each_model(run)

        own: Array | slice = slice(None) if events["owned"].all() else np.flatnonzero(events["owned"])
        events = events[own]
        if len(events) < len(batch):
            batch = batch.take(events["row"].copy())
        marks = Marks(
            time=batch["time"].to_numpy(),
            ranked=ranked[own],
            tied=events["tied"].copy(),
            new_session=events["session"] == events["position"],
            session_start=events["session_start"].copy(),
            rank=rank[:, own],
            success=success[:, own],
            first_success=first_success[:, own],
            diverged=np.array([runner.state.diverged[0] for runner in self._runners]),
        )
        position, catalogue = events["position"].copy(), self._shared.items.texts()
        dropped = owned_rows - len(events)
        return Outcomes(position, batch["user"], batch["item"], marks, picks[:, own], catalogue, dropped)

    def _context(self) -> Context:
        """What all models share; each runner puts in its own scratch."""
        hides_seen = self._settings.repeats != "score"
        return Context(
            self._shared.histories.seen, self._shared.tiebreaks, self._runners[0].scratch, hides_seen
        )

    def _for_each_model(self, work: Callable[[int], None]) -> None:
        # Slowest first, so that the others fill the remaining threads while it runs.
        order = sorted(range(len(self._runners)), key=lambda model: -self._runners[model].seconds)
        list((self._pool.map if self._pool else map)(work, order))


@kernel
def _tiebreaks(hashes: Array, seed: int, tiebreaks: Array) -> None:
    for index in range(len(hashes)):
        tiebreaks[index] = mix(seed, hashes[index])
