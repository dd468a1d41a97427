"""One model with its state, its working memory and its compiled loop."""

import time
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from streamjob.engine import loop
from streamjob.engine.compiler import specialised
from streamjob.engine.hashing import named_seed
from streamjob.engine.histories import Histories
from streamjob.engine.loop import RunState, Sheet
from streamjob.engine.model import Model
from streamjob.engine.query import Context, Query, Scratch
from streamjob.engine.state import Array, Sizes, reserved, zeros
from streamjob.engine.successes import Successes


class Runner:
    def __init__(self, model: Model, seed: int) -> None:
        self.model = model
        model_state = model.new_state(named_seed(seed, model.name))
        self.state = RunState(model_state, Successes.empty(), zeros(1, np.bool_))
        self.scratch = Scratch.empty()
        self.seconds = 0.0  # of CPU time in the loop
        self._state_type = numba.typeof(model_state)
        self._test_then_train = self._kernel(loop.test_then_train)

    def reserve(self, sizes: Sizes, histories: Histories, slots: int) -> None:
        successes = self.state.successes
        if slots:
            successes = successes.with_room(histories, sizes.users, sizes.events * slots)
        self.state = RunState(reserved(self.state.model, sizes), successes, self.state.diverged)
        self.scratch = self.scratch.with_room(sizes.items, slots)

    def run(self, context: Context, events: Array, sheet: Sheet) -> None:
        began = time.thread_time()
        self._test_then_train(self.state, context._replace(scratch=self.scratch), events, sheet)
        self.seconds += time.thread_time() - began

    def best(self, query: Query, wanted: int) -> Array:
        """The head of a user's list, as picks."""
        wanted = min(wanted, query.candidates)
        self.scratch = self.scratch.with_room(query.candidates, wanted)
        if self.state.diverged[0] or not wanted:
            return self.scratch.picks[:0]
        query = query._replace(context=query.context._replace(scratch=self.scratch))
        return self.scratch.picks[: self._kernel(loop.pick_best)(self.state.model, query, wanted)]

    def _kernel(self, template: Callable[..., Any]) -> Callable[..., Any]:
        return specialised(template, type(self.model), self._state_type)
