"""Evaluation of a whole log, in this process."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from streamjob.engine.engine import Engine
from streamjob.engine.model import Model
from streamjob.engine.outcomes import Outcomes
from streamjob.errors import UserError
from streamjob.metrics.rows import outcome_rows
from streamjob.metrics.tally import Tally, window_type
from streamjob.models import parse_model
from streamjob.settings import Settings
from streamjob.sources.log import Log, Reading, read_log

_MAX_TALLY_BYTES = 2**31


class Result:
    """What `evaluate` found, as Arrow tables."""

    def __init__(self, tally: Tally, batches: list[Outcomes]) -> None:
        self._tally = tally
        self._batches = batches

    @cached_property
    def summary(self) -> pa.Table:
        """A row for each model."""
        return self._tally.leaderboard()

    @cached_property
    def windows(self) -> pa.Table:
        """A row for each window and model."""
        return self._tally.windows()

    @cached_property
    def outcomes(self) -> pa.Table:
        """A row for each model and event."""
        settings = self._tally.settings
        models = range(len(settings.models))
        return pa.Table.from_batches(
            outcome_rows(batch, model, settings) for model in models for batch in self._batches
        )

    def as_dict(self) -> dict[str, Any]:
        """The object that `streamjob evaluate --json` prints."""
        return self._tally.summary()

    def __repr__(self) -> str:
        return f"Result({self.as_dict()})"


def evaluate(
    events: Any,
    models: Sequence[str] | str | None = None,
    *,
    threads: int | None = None,
    config: str | Path | None = None,
    **options: Any,
) -> Result:
    """Measure models on a log: a path, a list of paths, or a pandas, polars or Arrow frame.

    The options are the flags of `streamjob evaluate`: protocol, top_k, slots, window, repeats,
    session_gap, seed, user, item, time, session, time_format and ties.

    >>> clicks = {"user": ["ann", "bob"], "item": ["tea", "tea"], "time": [1700000000, 1700000060]}
    >>> evaluate(clicks, ["popularity"]).outcomes["rank"].to_pylist()
    [None, 1]
    """
    reading = Reading.take(options)
    evaluation = Evaluation(Settings.load(config, models=models, **options), threads)
    settings = evaluation.settings
    batches = list(evaluation.run(read_log(events, reading, settings.seed, settings.repeats == "drop")))
    return Result(evaluation.tally, batches)


class Evaluation:
    """An engine and its tally. Bad model specs are refused here, before any log is read."""

    def __init__(self, settings: Settings, threads: int | None) -> None:
        self.settings = settings
        self.tally = Tally(settings)
        self._models = [parse_model(spec) for spec in settings.models]
        self._engine = Engine(settings, self._models, threads)

    def run(self, log: Log) -> Iterator[Outcomes]:
        """Yield the outcomes of each batch, after counting them. There is at least one batch."""
        check_times(log, self.settings.models, self._models)
        self._check_windows(log)
        for batch in log.batches():
            outcomes = self._engine.process(batch)
            self.tally.add(outcomes.marks)
            yield outcomes

    def _check_windows(self, log: Log) -> None:
        windows = log.count_windows(self.settings.window)
        if windows * window_type(self.settings).itemsize > _MAX_TALLY_BYTES:
            raise UserError(
                f"Counting ranks in {windows:,} windows of {self.settings.window} would take over "
                f"{_MAX_TALLY_BYTES >> 30} GiB. Use a longer --window, a smaller --top-k or fewer models."
            )


def check_times(log: Log, specs: Sequence[str], models: Sequence[Model]) -> None:
    for spec, model in zip(specs, models, strict=True):
        if model.needs_time and not log.has_time:
            raise UserError(
                f"The model {spec!r} needs times, and the log has no time column ({log.columns}). "
                "Name the column with --time, or choose other models with -m."
            )
