"""A log of events, from files or a data frame, in the order in which it is evaluated."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamjob.engine.ordering import in_order
from streamjob.errors import UserError, unknown
from streamjob.events import EVENTS, ITEMS
from streamjob.sources import filters
from streamjob.sources.cells import read_ids
from streamjob.sources.columns import find_columns
from streamjob.sources.files import read_file, read_frame
from streamjob.sources.instants import read_times
from streamjob.sources.items import read_items
from streamjob.sources.spool import Spool
from streamjob.times import format_instant


@dataclass(frozen=True)
class Reading:
    """How to read a log. A column that is not named is found by its usual spellings."""

    user: str | None = None
    item: str | None = None
    time: str | None = None
    session: str | None = None
    time_format: str | None = None
    ties: str = "hash"
    items: Any = None
    session_starts: bool = False
    min_item_count: int = 1
    shuffle: bool = False

    def __post_init__(self) -> None:
        if self.ties not in ("hash", "file"):
            raise unknown("order of ties", self.ties, ("hash", "file"))

    def find(self, header: list[str]) -> dict[str, str]:
        return find_columns(header, {role: getattr(self, role) for role in EVENTS.names})

    @classmethod
    def take(cls, options: dict[str, Any]) -> "Reading":
        """Remove the options that concern reading from `options`, and return them."""
        return cls(**{field.name: options.pop(field.name) for field in fields(cls) if field.name in options})


@dataclass(frozen=True)
class Log:
    spool: Spool
    has_time: bool  # without it every time is 0, and the order is that of the rows
    columns: str  # how they were read
    items: pa.Table = field(default_factory=ITEMS.empty_table)
    notes: tuple[str, ...] = ()
    drops_repeats: bool = False  # they are still here, for the engine to drop

    def __len__(self) -> int:
        return len(self.spool)

    @property
    def events(self) -> pa.Table:
        return pa.Table.from_batches(self.spool, EVENTS)

    def shuffled(self, seed: int) -> "Log":
        """The events permuted over the same times, without session ids."""
        log = self.without_dropped_repeats()
        return replace(log, spool=filters.shuffled(log.spool, seed), notes=(*log.notes, "Shuffled."))

    def without_dropped_repeats(self) -> "Log":
        if not self.drops_repeats:
            return self
        return replace(self, drops_repeats=False).keeping(filters.without_repeats(self.spool), "repeats")

    def keeping(self, kept: Spool, others: str) -> "Log":
        return replace(self, spool=kept, notes=(*self.notes, f"Removed {len(self) - len(kept):,} {others}."))

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The events in order, in at least one batch."""
        if not len(self):
            yield pa.RecordBatch.from_pylist([], EVENTS)
        yield from self.spool

    def count_windows(self, length: int) -> int:
        """How many tumbling windows of this length hold an event."""
        return 1 + int(np.count_nonzero(np.diff(self.events["time"].to_numpy() // length)))

    def describe(self) -> str:
        read = f"Read {len(self.events):,} events ({self.columns})"
        if not self.has_time or not len(self.events):
            return " ".join([f"{read}.", *self.notes])
        first, last = (format_instant(self.events["time"][row].as_py()) for row in (0, -1))
        return " ".join([f"{read}, from {first} to {last}.", *self.notes])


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
    ordered = Spool([in_order(events, seed, has_time and reading.ties == "hash")], spills=False)
    log = Log(ordered, has_time, columns, drops_repeats=drops_repeats)
    if reading.items is not None:
        log = replace(log, items=read_items(reading.items))
        if len(log) and not pc.any(pc.is_in(events["item"], log.items["item"].combine_chunks())).as_py():
            raise UserError("None of the ids in --items occurs in the log.")
    if reading.session_starts:
        if not has_time:
            raise UserError("--session-starts needs times. Name the column with --time.")
        log = log.keeping(filters.session_starts(log.spool), "events that start no session")
    if (fewest := reading.min_item_count) > 1:
        log = log.without_dropped_repeats()
        log = log.keeping(filters.frequent_items(log.spool, fewest), f"events of items with under {fewest}")
    return log.shuffled(seed) if reading.shuffle else log


def _read_paths(paths: list[Path], reading: Reading) -> list[Log]:
    parts: dict[Path, Log] = {}
    for path in paths:
        try:
            if path.resolve() in parts:
                raise UserError("the file is given twice")
            parts[path.resolve()] = _read_frame(read_file(path, reading.find), reading)
        except UserError as error:
            raise UserError(f"{path}: {error}") from None
    return list(parts.values())


def _read_frame(frame: Any, reading: Reading) -> Log:
    table, columns = read_frame(frame, reading.find)
    ids = [read_ids(table[role], role) for role in ("user", "item")]
    sessions = read_ids(table["session"], "session") if "session" in columns else pa.repeat("", len(table))
    notes = [f"{role}: {name!r}" for role, name in columns.items()]
    if "time" in columns:
        times, unit = read_times(table["time"], reading.time_format)
        notes[2] += f" as {unit}"
    else:
        times = np.zeros(len(table), np.int64)
        notes.append("no time column, so in row order")
    return Log(
        Spool([pa.table([times, *ids, sessions], schema=EVENTS)], False), "time" in columns, ", ".join(notes)
    )
