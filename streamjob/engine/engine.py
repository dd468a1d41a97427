"""Ordered events in, outcomes out. The outcomes depend on the events, the items and the settings alone."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa

from streamjob.engine.exposure import Exposures
from streamjob.engine.forgetting import swept
from streamjob.engine.loop import Sheet
from streamjob.engine.model import Model
from streamjob.engine.outcomes import GROUPS, Costs, Marks, Outcomes
from streamjob.engine.plugin import Plugin, PluginRunner
from streamjob.engine.runner import Runner
from streamjob.engine.serving import Request, Served, serve
from streamjob.engine.state import Array, Sizes, named_arrays, restored
from streamjob.engine.stream import ONLY_SHARD, Shard, Stream
from streamjob.events import AT_ONCE
from streamjob.settings import Settings
from streamjob.times import HOUR

_SWEEPS_PER_RETENTION = 4
_WORTH_THREADS_SECONDS = 0.003  # of the last batch


class Engine:
    """Runs models side by side over one stream. One thread at a time may call it."""

    def __init__(
        self,
        settings: Settings,
        models: Sequence[Model],
        threads: int | None = None,
        shard: Shard = ONLY_SHARD,
        fallback: Model | None = None,
    ) -> None:
        """A fallback learns like the models, and is not measured."""
        self._settings = settings
        self._shard = shard
        self._slots = settings.slots if settings.runs_sessions else 0
        self._stream = Stream.empty(settings)
        self._runners: list[Runner] = []
        self._fallbacks = [Runner(fallback, settings.seed)] if fallback else []
        self._threads = threads or os.cpu_count() or 1
        self._pool = ThreadPoolExecutor(self._threads, "model")
        self.set_models(models)

    def set_models(self, models: Sequence[Model]) -> None:
        """One that is running keeps its state. A new one knows the users' seen items, and nothing else."""
        running, self._runners = self._runners, []
        for model in models:
            runner = next((runner for runner in running if runner.model == model), None)
            if runner:
                running.remove(runner)
            else:
                seed = self._settings.seed
                runner = PluginRunner(model, seed) if isinstance(model, Plugin) else Runner(model, seed)
                runner.reserve(self._stream.sizes(0))
            self._runners.append(runner)
        self._exposures = Exposures.empty(len(models))

    def process(self, batch: pa.RecordBatch, measure: bool = True) -> Iterator[Outcomes]:
        """Test on, then learn from, each event of `batch`: the EVENTS schema, in order of time.

        Yields the outcomes in one part or more, since the stream stops for each sweep.
        """
        while True:
            rows = self._sweep_if_due(batch["time"].to_numpy())
            yield self._process(batch[:rows], measure)
            if not len(batch := batch[rows:]):
                return

    def learn(self, batch: pa.RecordBatch) -> None:
        for _ in self.process(batch, measure=False):
            pass

    def grow(self, events: int) -> None:
        """Make room ahead of need. A table that grows is replaced by a copy, so `serve` may run meanwhile."""
        stream = self._stream
        users, items, categories, _ = stream.sizes(0)
        sizes = Sizes(users + events, items + events, categories, events)
        self._stream = stream._replace(
            users=stream.users.with_room(events, 0), histories=stream.histories.reserve(sizes)
        )
        for runner in self._runners:
            runner.reserve(sizes)
            runner.make_room_for_successes(sizes, self._stream.histories, self._slots)

    def update_items(self, items: pa.Table) -> None:
        """Take in rows of the ITEMS schema. They hold from the next event on."""
        for batch in filter(len, items.to_batches()):
            catalogue, revised = self._stream.catalogue.updated(batch)
            self._stream = self._stream._replace(catalogue=catalogue)
            for runner in self._runners:
                runner.revise(self._stream, revised)

    def erase(self, users: list[str]) -> None:
        """Forget these users' histories. What the items' tables have learned from them stays."""
        if users:
            self._stream.erase(pa.array(users, pa.string()))
            for runner in self._runners:
                runner.erase(users)

    def forget(self, users_since: int, items_since: int) -> None:
        """Sweep out the users and items with no event since these times, and what erased users left."""
        before = self._stream
        self._stream, sweep = before.without_idle(users_since, items_since)
        if sweep:
            self._exposures = swept(self._exposures, sweep)
            self._for_each(lambda runner: runner.sweep(before, self._stream, sweep), self._all_runners)

    @property
    def clock(self) -> int | None:
        """The time of the last event."""
        stream = self._stream.histories.stream[0]
        return int(stream["time"]) if stream["position"] else None

    @property
    def stream(self) -> Stream:
        return self._stream

    def serve(self, model: int, request: Request) -> list[Served]:
        """The head of a model's list, filled from the fallback if there is one."""
        return serve(self._stream, [self._runners[model], *self._fallbacks], request)

    def recommend(self, model: int, user: str, k: int, **wishes: Any) -> list[tuple[str, float]]:
        return [(each.item, each.score) for each in self.serve(model, Request(user, k, **wishes))]

    @property
    def can_be_stored(self) -> bool:
        return all(runner.can_be_stored for runner in self._runners)

    def arrays(self) -> dict[str, Array]:
        """The whole state, without a copy."""
        arrays = named_arrays(self._stream, "stream") | named_arrays(self._exposures, "exposures")
        for name, runner in self._named_runners():
            arrays |= runner.arrays(name)
        return arrays

    def restore(self, arrays: Mapping[str, Array]) -> None:
        """Go on from the `arrays` of an engine with the same settings."""
        self._stream = restored(self._stream, "stream", arrays)
        self._exposures = restored(self._exposures, "exposures", arrays)
        for name, runner in self._named_runners():
            runner.restore(name, arrays, self._stream)

    def _named_runners(self) -> list[tuple[str, Runner]]:
        models = [(f"model{index}", runner) for index, runner in enumerate(self._runners)]
        return models + [("fallback", runner) for runner in self._fallbacks]

    def _sweep_if_due(self, times: Array) -> int:
        """Sweep if the first event opens a new period, and return how many events that period has."""
        retentions = self._settings.forget_users, self._settings.forget_items
        periods = [max(1, retention // _SWEEPS_PER_RETENTION) for retention in retentions if retention]
        periods += [HOUR] * bool(self._stream.erasures[0])
        if not periods or not len(times):
            return len(times)
        starts = [int(times[0]) // period * period for period in periods]
        if self.clock is not None and self.clock < max(starts):
            self.forget(*(max(starts) - kept if kept else AT_ONCE for kept in retentions))
        return int(np.searchsorted(times, min(map(sum, zip(starts, periods, strict=True)))))

    def _process(self, batch: pa.RecordBatch, measure: bool) -> Outcomes:
        self._stream, numbered = self._stream.number(batch, self._shard)
        numbered.owned[:] &= measure
        stream, settings = self._stream, self._settings
        sizes = stream.sizes(len(batch))
        if measure and self._slots:
            slots, histories = self._slots, stream.histories
            self._for_each(
                lambda runner: runner.make_room_for_successes(sizes, histories, slots), self._runners
            )
        events = stream.histories.describe(numbered)

        ranked = events["owned"] & settings.runs_ranking & ~(events["repeat"] & (settings.repeats == "skip"))
        ranked &= events["nth"] >= settings.from_event
        sheet = Sheet.empty(settings.top_k, ranked, self._slots, len(self._runners))
        sheets = {runner: sheet.of_model(model) for model, runner in enumerate(self._runners)}
        for runner in self._fallbacks:
            sheets[runner] = Sheet.empty(1, np.zeros_like(ranked), 0, 1).of_model(0)
        self._for_each(lambda runner: runner.run(stream, events, sheets[runner]), self._all_runners)
        return self._outcomes(batch, events, sheet, int(np.count_nonzero(numbered.owned)))

    def _outcomes(self, batch: pa.RecordBatch, events: Array, sheet: Sheet, owned_rows: int) -> Outcomes:
        runners, exposure = self._runners, None
        if self._slots:
            self._exposures, exposure = self._exposures.add(self._stream, events, sheet.recommended)
        own: Array | slice = slice(None) if events["owned"].all() else np.flatnonzero(events["owned"])
        events = events[own]
        if len(events) < len(batch):
            batch = batch.take(events["row"].copy())
        marks = Marks(
            time=batch["time"].to_numpy(),
            ranked=sheet.ranked[own],
            tied=events["tied"].copy(),
            new_session=events["nth_of_session"] == 1,
            session_start=events["session_start"].copy(),
            returning=events["returning"].copy(),
            group=((self._stream.users.hashes[events["user"]] >> 32) % GROUPS).astype(np.uint8),
            rank=sheet.rank[:, own],
            success=sheet.success[:, own],
            first_success=sheet.first_success[:, own],
            diverged=np.array([runner.state.diverged[0] for runner in runners]),
        )
        return Outcomes(
            position=events["position"].copy(),
            nth=events["nth"].copy(),
            user=batch["user"],
            item=batch["item"],
            marks=marks,
            picks=sheet.recommended[:, own],
            catalogue=self._stream.catalogue.ids.texts(),
            dropped=owned_rows - len(events),
            costs=Costs([runner.seconds for runner in runners], [runner.state_bytes for runner in runners]),
            exposure=exposure,
        )

    @property
    def _all_runners(self) -> list[Runner]:
        return self._runners + self._fallbacks

    def _for_each(self, work: Callable[[Runner], None], runners: list[Runner]) -> None:
        # Slowest first, so that the others fill the remaining threads while it runs.
        order = sorted(runners, key=lambda runner: -runner.seconds)
        is_brief = 0 < sum(runner.seconds for runner in order) < _WORTH_THREADS_SECONDS
        list((map if is_brief or min(self._threads, len(order)) == 1 else self._pool.map)(work, order))
