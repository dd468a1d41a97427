"""Ordered events in, outcomes out. The outcomes depend on the events, the items and the settings alone."""

import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa

from streamjob.engine.exposure import Exposures
from streamjob.engine.histories import NO_ITEM
from streamjob.engine.loop import Sheet
from streamjob.engine.model import Model
from streamjob.engine.outcomes import GROUPS, Costs, Marks, Outcomes
from streamjob.engine.query import Scratch
from streamjob.engine.runner import Runner
from streamjob.engine.state import Array, Sizes, named_arrays, restored
from streamjob.engine.stream import ONLY_SHARD, Shard, Stream
from streamjob.settings import Settings


class Engine:
    """Runs models side by side over one stream. One thread at a time may call it."""

    def __init__(
        self,
        settings: Settings,
        models: Sequence[Model],
        threads: int | None = None,
        shard: Shard = ONLY_SHARD,
    ) -> None:
        self._settings = settings
        self._shard = shard
        self._slots = settings.slots if settings.runs_sessions else 0
        self._runners = [Runner(model, settings.seed) for model in models]
        self._stream = Stream.empty(settings)
        self._exposures = Exposures.empty(len(models))
        threads = min(threads or os.cpu_count() or 1, len(models))
        self._pool = ThreadPoolExecutor(threads, "model") if threads > 1 else None

    def process(self, batch: pa.RecordBatch, measure: bool = True) -> Outcomes:
        """Test on, then learn from, each event of `batch`: the EVENTS schema, in order of time."""
        self._stream, numbered = self._stream.number(batch, self._shard)
        numbered.owned[:] &= measure
        sizes, histories = self._stream.sizes(len(batch)), self._stream.histories
        self._for_each_model(lambda model: self._runners[model].make_room(sizes, histories, self._slots))
        events = histories.describe(numbered)
        return self._run_models(batch, sizes, events, int(np.count_nonzero(numbered.owned)))

    def update_items(self, items: pa.Table) -> None:
        """Take in rows of the ITEMS schema. They hold from the next event on."""
        for batch in filter(len, items.to_batches()):
            catalogue, revised = self._stream.catalogue.updated(batch)
            self._stream = self._stream._replace(catalogue=catalogue)
            for runner in self._runners:
                runner.revise(self._stream.sizes(len(revised)), self._stream.query(-1), revised)

    @property
    def clock(self) -> int | None:
        """The time of the last event."""
        stream = self._stream.histories.stream[0]
        return int(stream["time"]) if stream["position"] else None

    def recommend(self, model: int, user: str, k: int) -> list[tuple[str, float]]:
        """The first `k` items of a model's list for a user, with their scores."""
        (number,) = self._stream.users.find(pa.array([user], pa.string())).tolist()
        picks = self._runners[model].best(self._stream.query(number), k)
        items = self._stream.catalogue.ids.texts().take(picks["item"].copy())
        return list(zip(items.to_pylist(), picks["score"].tolist(), strict=True))

    def arrays(self) -> dict[str, Array]:
        """The whole state, without a copy."""
        arrays = named_arrays(self._stream, "stream") | named_arrays(self._exposures, "exposures")
        for index, runner in enumerate(self._runners):
            arrays |= named_arrays(runner.state, f"model{index}")
        return arrays

    def restore(self, arrays: Mapping[str, Array]) -> None:
        """Go on from the `arrays` of an engine with the same settings."""
        self._stream = restored(self._stream, "stream", arrays)
        self._exposures = restored(self._exposures, "exposures", arrays)
        for index, runner in enumerate(self._runners):
            runner.state = restored(runner.state, f"model{index}", arrays)
            runner.scratch = Scratch.empty()
            runner.reserve(self._stream.sizes(0))

    def _run_models(self, batch: pa.RecordBatch, sizes: Sizes, events: Array, owned_rows: int) -> Outcomes:
        settings, runners = self._settings, self._runners
        ranked = events["owned"] & settings.runs_ranking & ~(events["repeat"] & (settings.repeats == "skip"))
        ranked &= events["nth"] >= settings.from_event
        shape = (len(runners), len(events))
        rank, picks = np.zeros(shape, np.int32), np.full((*shape, self._slots), NO_ITEM, np.int32)
        success, first_success = np.zeros(shape, np.bool_), np.zeros(shape, np.bool_)
        context = self._stream.context()

        def run(model: int) -> None:
            columns = rank[model], picks[model], success[model], first_success[model]
            runners[model].run(sizes, context, events, Sheet(settings.top_k, ranked, *columns))

        self._for_each_model(run)
        exposure = None
        if self._slots:
            self._exposures, exposure = self._exposures.add(sizes, events, picks, sizes.items)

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
            returning=events["returning"].copy(),
            group=((self._stream.users.hashes[events["user"]] >> 32) % GROUPS).astype(np.uint8),
            rank=rank[:, own],
            success=success[:, own],
            first_success=first_success[:, own],
            diverged=np.array([runner.state.diverged[0] for runner in runners]),
        )
        return Outcomes(
            position=events["position"].copy(),
            nth=events["nth"].copy(),
            user=batch["user"],
            item=batch["item"],
            marks=marks,
            picks=picks[:, own],
            catalogue=self._stream.catalogue.ids.texts(),
            dropped=owned_rows - len(events),
            costs=Costs([runner.seconds for runner in runners], [runner.state_bytes for runner in runners]),
            exposure=exposure,
        )

    def _for_each_model(self, work: Callable[[int], None]) -> None:
        # Slowest first, so that the others fill the remaining threads while it runs.
        order = sorted(range(len(self._runners)), key=lambda model: -self._runners[model].seconds)
        list((self._pool.map if self._pool else map)(work, order))
