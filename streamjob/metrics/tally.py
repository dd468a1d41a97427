"""Integer counts by window. Adding outcomes in any order, in any batches, gives the same counts."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from streamjob.engine.outcomes import Costs, Marks
from streamjob.engine.state import Array, grown, zeros
from streamjob.metrics.figures import figures
from streamjob.settings import Settings

_STREAM_COUNTS = ("events", "ranked", "tied", "sessions")
_MODEL_COUNTS = ("successes", "successful_sessions")


def window_type(settings: Settings) -> np.dtype[Any]:
    """One window's counts. `rank_counts[model, r - 1]` is the number of events with rank r."""
    models = len(settings.models)
    return np.dtype(
        [
            *((name, "i8") for name in _STREAM_COUNTS),
            *((name, "i8", (models,)) for name in _MODEL_COUNTS),
            ("rank_counts", "i8", (models, settings.top_k)),
        ]
    )


class Tally:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.diverged = np.zeros(len(settings.models), np.bool_)
        # What a study adds to the summary: columns with a value for each model, and facts about the run.
        self.more_columns: dict[str, pa.Array] = {}
        self.more_facts: dict[str, Any] = {}
        self._seconds = np.zeros(len(settings.models))
        self._state_bytes: dict[int, list[int]] = {}  # by shard
        self._rows: dict[int, int] = {}  # by window start; only windows with events have one
        self._counts = zeros(0, window_type(settings))

    def add(self, marks: Marks) -> set[int]:
        """Count outcomes, and return the starts of the windows that changed."""
        starts, rows = self._locate(marks.time)
        # A session belongs to the window in which it started, so its successes may revise an old one.
        succeeded = np.flatnonzero(marks.success.any(axis=0))
        session_starts, session_rows = self._locate(marks.session_start[succeeded])

        counts = self._counts
        np.add.at(counts["events"], rows, 1)
        for name, flags in (("ranked", marks.ranked), ("tied", marks.tied), ("sessions", marks.new_session)):
            np.add.at(counts[name], rows[flags], 1)
        for model, rank in enumerate(marks.rank):
            for name, flags in zip(_MODEL_COUNTS, (marks.success, marks.first_success), strict=True):
                np.add.at(counts[name][:, model], session_rows[flags[model, succeeded]], 1)
            hits = np.flatnonzero(rank)
            np.add.at(counts["rank_counts"][:, model], (rows[hits], rank[hits] - 1), 1)
        self.diverged |= marks.diverged
        return {*starts, *session_starts}

    def charge(self, costs: Costs, shard: int = 0) -> None:
        self._seconds += costs.seconds
        self._state_bytes[shard] = costs.state_bytes

    def windows(self, starts: Iterable[int] | None = None) -> pa.Table:
        """A row for each window and model, in that order."""
        chosen, counts = self._select(starts)
        models = self.settings.models
        window_starts = np.repeat(np.array(chosen, np.int64), len(models))
        successes = {name: pa.array(counts[name].ravel()) for name in _MODEL_COUNTS}
        if not self.settings.runs_sessions:
            successes = {name: pa.nulls(len(window_starts), pa.int64()) for name in _MODEL_COUNTS}
        return pa.table(
            {
                "model": pa.array(models * len(chosen), pa.string()),
                "window_start": window_starts,
                "window_end": window_starts + self.settings.window,
                **{name: np.repeat(counts[name], len(models)) for name in _STREAM_COUNTS},
                **successes,
                **figures(counts, self.settings),
            }
        )

    def records(self, starts: Iterable[int]) -> list[dict[str, Any]]:
        """The rows of `windows`, with the counts of ranks from which `put` can rebuild them."""
        chosen, counts = self._select(starts)
        histograms = counts["rank_counts"].reshape(-1, self.settings.top_k)
        return [
            row | {"rank_counts": np.trim_zeros(histogram, "b").tolist()}
            for row, histogram in zip(self.windows(chosen).to_pylist(), histograms, strict=True)
        ]

    def put(self, record: Mapping[str, Any]) -> None:
        """Set one model's counts in one window."""
        (row,) = self._rows_of([record["window_start"]])
        model = self.settings.models.index(record["model"])
        for name in _STREAM_COUNTS:
            self._counts[name][row] = record[name]
        for name in _MODEL_COUNTS:
            self._counts[name][row, model] = record[name] or 0
        self._counts["rank_counts"][row, model, : len(record["rank_counts"])] = record["rank_counts"]

    def leaderboard(self) -> pa.Table:
        """A row for each model, over all windows."""
        columns = figures(self._total(), self.settings) | self.more_columns
        state_bytes = sum(self._state_bytes.values(), np.zeros(len(self._seconds), np.int64))
        costs = {"seconds": self._seconds.round(6), "state_bytes": state_bytes}
        return pa.table({"model": self.settings.models, **columns, "diverged": self.diverged, **costs})

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        total = self._total()
        counts = {name: int(total[name][0]) for name in ("events", "ranked", "sessions")}
        tied_share = int(total["tied"][0]) / counts["events"] if counts["events"] else None
        return counts | {
            "tied_share": tied_share,
            **self.more_facts,
            "models": self.leaderboard().to_pylist(),
        }

    def _total(self) -> Array:
        total = np.zeros(1, self._counts.dtype)
        for name in (*_STREAM_COUNTS, *_MODEL_COUNTS, "rank_counts"):
            total[name] = self._counts[name][: len(self._rows)].sum(axis=0)
        return total

    def _select(self, starts: Iterable[int] | None) -> tuple[list[int], Array]:
        chosen = sorted(self._rows if starts is None else starts)
        return chosen, self._counts[[self._rows[start] for start in chosen]]

    def _locate(self, times: Array) -> tuple[list[int], Array]:
        """The starts of the windows that hold these times, and each time's row."""
        numbers = pa.array(times // self.settings.window).dictionary_encode()
        starts = [number * self.settings.window for number in numbers.dictionary.to_pylist()]
        return starts, self._rows_of(starts)[numbers.indices.to_numpy()]

    def _rows_of(self, starts: list[int]) -> Array:
        rows = [self._rows.setdefault(start, len(self._rows)) for start in starts]
        self._counts = grown(self._counts, len(self._rows))
        return np.array(rows, np.intp)
