"""One model with its state, its working memory and its compiled loop."""

import time
from collections.abc import Callable, Mapping
from typing import Any

import numba
import numpy as np

from streamjob.engine import loop
from streamjob.engine.compiler import specialised
from streamjob.engine.forgetting import Sweep, swept
from streamjob.engine.hashing import named_seed
from streamjob.engine.histories import Histories
from streamjob.engine.loop import RunState, Sheet
from streamjob.engine.model import Model
from streamjob.engine.query import Query, Scratch
from streamjob.engine.state import Array, Sizes, named_arrays, reserved, restored, zeros
from streamjob.engine.stream import Stream
from streamjob.engine.successes import Successes, judge_all


class Runner:
    def __init__(self, model: Model, seed: int) -> None:
        self.model = model
        model_state = model.new_state(named_seed(seed, model.name))
        self.state = RunState(model_state, Successes.empty(), zeros(1, np.bool_))
        self.scratch = Scratch.empty()
        self.seconds = 0.0  # of CPU time on the last batch
        self._state_type = numba.typeof(model_state)
        self._test_then_train = self._kernel(loop.test_then_train)

    @property
    def state_bytes(self) -> int:
        return sum(array.nbytes for array in named_arrays(self.state.model, "").values())

    def make_room_for_successes(self, sizes: Sizes, histories: Histories, slots: int) -> None:
        """Call it before `histories` takes in the batch."""
        if slots:
            successes = self.state.successes.with_room(histories, sizes.users, sizes.events * slots)
            self.state = self.state._replace(successes=successes)

    def run(self, stream: Stream, events: Array, sheet: Sheet) -> None:
        self.scratch = self.scratch.with_room(stream.catalogue.ids.total, sheet.recommended.shape[1])
        context = stream.context()._replace(scratch=self.scratch)
        if not self._test_then_train.signatures:  # type: ignore[attr-defined]
            self._test_then_train(self.state, context, events[:0], sheet)  # compiling is not the model's time
            self._judge(events[:0], sheet)
        began, stride = time.thread_time(), self.model.stride
        for start in range(0, len(events), stride):
            rows = slice(start, start + stride)
            self.reserve(stream.sizes(len(events[rows])))
            self._test_then_train(self.state, context, events[rows], sheet.part(rows))
        self._judge(events, sheet)
        self.seconds = time.thread_time() - began

    def _judge(self, events: Array, sheet: Sheet) -> None:
        if sheet.recommended.shape[1]:
            judge_all(self.state.successes, events, sheet.recommended, sheet.success, sheet.first_success)

    def revise(self, stream: Stream, items: Array) -> None:
        if len(items) and type(self.model).revise is not Model.revise:
            self.reserve(stream.sizes(len(items)))
            self._kernel(loop.revise_all)(self.state.model, stream.query(-1), items)

    def best(self, stream: Stream, user: str, query: Query, wanted: int, excluded: Array) -> Array:
        """The head of a user's list, as picks."""
        return self._best(self.state.model, query, wanted, excluded)

    def _best(self, model_state: Any, query: Query, wanted: int, excluded: Array) -> Array:
        wanted = min(wanted, query.candidates)
        self.scratch = self.scratch.with_room(query.candidates, wanted)
        if self.state.diverged[0] or not wanted:
            return self.scratch.picks[:0]
        query = query._replace(context=query.context._replace(scratch=self.scratch))
        return self.scratch.picks[: self._kernel(loop.pick_best)(model_state, query, wanted, excluded)]

    def sweep(self, before: Stream, after: Stream, sweep: Sweep) -> None:
        self.state, self.scratch = swept(self.state, sweep), Scratch.empty()
        self.reserve(after.sizes(0))

    def erase(self, users: list[str]) -> None:
        """The tables know users only by number, so the next sweep is enough."""

    @property
    def can_be_stored(self) -> bool:
        return True

    def arrays(self, name: str) -> dict[str, Array]:
        return named_arrays(self.state, name)

    def restore(self, name: str, arrays: Mapping[str, Array], stream: Stream) -> None:
        self.state, self.scratch = restored(self.state, name, arrays), Scratch.empty()
        self.reserve(stream.sizes(0))

    def reserve(self, sizes: Sizes) -> None:
        self.state = self.state._replace(model=reserved(self.state.model, sizes))

    def _kernel(self, template: Callable[..., Any]) -> Callable[..., Any]:
        return specialised(template, type(self.model), self._state_type)
