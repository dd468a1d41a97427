"""A log of events, from files or a data frame, in the order in which it is evaluated."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from streamjob.engine.ordering import in_order
from streamjob.errors import UserError, unknown
from streamjob.events import EVENTS, ITEMS
from streamjob.sources.cells import read_ids
from streamjob.sources.columns import find_columns
from streamjob.sources.files import read_file
from streamjob.sources.instants import read_times
from streamjob.times import format_instant

_BATCH_EVENTS = 32_768


@dataclass(frozen=True)
class Reading:
    """How to read a log. A column that is not named is found by its usual spellings."""

    user: str | None = None
    item: str | None = None
    time: str | None = None
    session: str | None = None
    time_format: str | None = None
    ties: str = "hash"

    def __post_init__(self) -> None:
        if self.ties not in ("hash", "file"):
            raise unknown("order of ties", self.ties, ("hash", "file"))

    @property
    def named(self) -> dict[str, str | None]:
        return {role: getattr(self, role) for role in EVENTS.names}

    @classmethod
    def take(cls, options: dict[str, Any]) -> "Reading":
        """Remove the options that concern reading from `options`, and return them."""
        return cls(**{field.name: options.pop(field.name) for field in fields(cls) if field.name in options})


@dataclass(frozen=True)
class Log:
    events: pa.Table
    has_time: bool  # without it every time is 0, and the order is that of the rows
    columns: str  # how they were read
    items: pa.Table = field(default_factory=ITEMS.empty_table)

    def __len__(self) -> int:
        return len(self.events)

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The events in order, in at least one batch."""
        if not len(self):
            yield pa.RecordBatch.from_pylist([], EVENTS)
        for start in range(0, len(self), _BATCH_EVENTS):
            yield from self.events.slice(start, _BATCH_EVENTS).combine_chunks().to_batches()

    def count_windows(self, length: int) -> int:
        """How many tumbling windows of this length hold an event."""
        return 1 + int(np.count_nonzero(np.diff(self.events["time"].to_numpy() // length)))

    def describe(self) -> str:
        read = f"Read {len(self.events):,} events ({self.columns})"
        if not self.has_time or not len(self.events):
            return f"{read}."
        first, last = (format_instant(self.events["time"][row].as_py()) for row in (0, -1))
        return f"{read}, from {first} to {last}."


def read_log(source: Any, reading: Reading, seed: int, drops_repeats: bool = False) -> Log:
    """`source` is a path, a list of paths, a data frame, a dict of columns, or events as dicts."""
    if isinstance(source, str | os.PathLike):
        source = [source]
    if isinstance(source, list | tuple) and source and not isinstance(source[0], Mapping):
        parts = _read_paths([Path(path) for path in source], reading)
    else:
        parts = [_read_frame(source, reading)]
    has_time = parts[0].has_time
    if any(part.has_time != has_time for part in parts):
        raise UserError(
            "Some of the files have a time column and some have none, so they have no common order."
        )
    events = pa.concat_tables(part.events for part in parts)
    columns = "; ".join(dict.fromkeys(part.columns for part in parts))
    return Log(in_order(events, seed, has_time and reading.ties == "hash"), has_time, columns)


def _read_paths(paths: list[Path], reading: Reading) -> list[Log]:
    parts: dict[Path, Log] = {}
    for path in paths:
        try:
            if path.resolve() in parts:
                raise UserError("the file is given twice")
            parts[path.resolve()] = _read_frame(read_file(path, reading.named), reading)
        except UserError as error:
            raise UserError(f"{path}: {error}") from None
    return list(parts.values())


def _read_frame(frame: Any, reading: Reading) -> Log:
    if isinstance(frame, Mapping) and any(isinstance(value, str | int) for value in frame.values()):
        frame = [frame]  # one event, whose ids would otherwise be taken for columns of characters
    if isinstance(frame, list | tuple):
        names = dict.fromkeys(name for row in frame for name in row) or EVENTS.names
        frame = {name: [row.get(name) for row in frame] for name in names}
    columns = find_columns(_header(frame), reading.named)
    try:
        table = pa.table({role: frame[name] for role, name in columns.items()})
    except (pa.ArrowException, OverflowError, KeyError) as error:
        raise UserError(f"each column needs a name of its own and values of one type: {error}") from None

    ids = [read_ids(table[role], role) for role in ("user", "item")]
    sessions = read_ids(table["session"], "session") if "session" in columns else pa.repeat("", len(table))
    notes = [f"{role}: {name!r}" for role, name in columns.items()]
    if "time" in columns:
        times, unit = read_times(table["time"], reading.time_format)
        notes[2] += f" as {unit}"
    else:
        times = np.zeros(len(table), np.int64)
        notes.append("no time column, so in row order")
    return Log(pa.table([times, *ids, sessions], schema=EVENTS), "time" in columns, ", ".join(notes))


def _header(frame: Any) -> list[str]:
    if isinstance(frame, pa.Table | pa.RecordBatch):
        return frame.column_names
    if isinstance(frame, Mapping) or hasattr(frame, "columns"):
        return [str(name) for name in getattr(frame, "columns", frame)]
    raise UserError(f"Events come from a path or a data frame, not from {type(frame).__name__}.")
