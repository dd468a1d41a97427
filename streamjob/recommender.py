"""One model, for use inside another program."""

import threading
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from streamjob.engine.engine import Engine
from streamjob.errors import UserError
from streamjob.evaluation import unmet_need
from streamjob.models import parse_model
from streamjob.settings import Settings
from streamjob.sources.items import read_items
from streamjob.sources.log import Reading, read_log


class Recommender:
    """Gives the lists that `evaluate` measures. Threads may share it."""

    def __init__(
        self, spec: str, *, repeats: str = "skip", session_gap: str | None = None, seed: int = 0
    ) -> None:
        self._settings = Settings.load(
            models=spec, protocol="ranking", repeats=repeats, session_gap=session_gap, seed=seed
        )
        self._spec = spec
        self._engine = Engine(self._settings, [parse_model(spec)])
        self._has_categories = False
        self._lock = threading.Lock()

    def update_items(self, items: Any) -> None:
        """Take in categories, publication times and withdrawals, in any form that `learn` takes."""
        self._update(read_items(items))

    def learn(self, events: Any, **columns: Any) -> None:
        """Learn from a path, a frame, a dict of columns or a list of dicts.

        Equal times keep their order. An event older than one already learned counts as of that one's time.
        """
        log = read_log(events, Reading(ties=columns.pop("ties", "file"), **columns), self._settings.seed)
        self._update(log.items)
        if need := unmet_need(self._spec, log, self._has_categories):
            raise UserError(f"The model {self._spec!r} {need}")
        with self._lock:
            for batch in log.batches():
                if (clock := self._engine.clock) is not None:
                    batch = batch.set_column(0, "time", pc.max_element_wise(batch["time"], clock))
                self._engine.process(batch, measure=False)

    def recommend(self, user: str | int, k: int = 10) -> list[tuple[str, float]]:
        """Up to `k` (item, score) pairs, best first, as of the last event learned."""
        if k < 0:
            raise UserError(f"k is {k}; it cannot be negative.")
        with self._lock:
            return self._engine.recommend(0, str(user), k)

    def _update(self, items: pa.Table) -> None:
        with self._lock:
            self._engine.update_items(items)
            self._has_categories |= items["category"].null_count < len(items)
