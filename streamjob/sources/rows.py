"""A table as it is read, and what becomes of its bad rows."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from streamjob.errors import UserError
from streamjob.sources.formats import Layout

BATCH_ROWS = 2**19

log = logging.getLogger(__name__)


class Request(NamedTuple):
    """What is wanted from a table."""

    find: Callable[[list[str], Mapping[str, str]], dict[str, str]]  # each role's column, in a header
    named: Mapping[str, str]
    layouts: list[Layout]
    format: str | None
    encoding: str | None

    @property
    def by_number(self) -> bool:
        return any(column.isdecimal() for column in self.named.values())


class Sieve:
    """Which rows of a batch are kept."""

    def __init__(self, rows: int) -> None:
        self.kept = np.ones(rows, np.bool_)
        self.problems: dict[int, str] = {}  # the first row that each check refused
        self.refused = 0

    def leave_out(self, rows: Any) -> None:
        self.kept &= ~_mask(rows)

    def refuse(self, rows: Any, column: pa.ChunkedArray, problem: str) -> None:
        """`problem` may hold {value}."""
        bad = _mask(rows) & self.kept
        if bad.any():
            row = int(bad.argmax())
            self.problems[row] = problem.replace("{value}", repr(str(column[row])[:60]))
            self.refused += int(bad.sum())
            self.kept &= ~bad


def _mask(rows: Any) -> Any:
    return np.asarray(rows.fill_null(False) if getattr(rows, "null_count", 0) else rows)


@dataclass
class Omitted:
    """The rows of a log that gave no event."""

    skips_bad: bool
    bad: int = 0
    example: str = ""
    unwanted: int = 0

    def warn(self) -> None:
        if self.bad:
            log.warning(
                "Skipped %s bad row%s, such as %s.", f"{self.bad:,}", "s" * (self.bad > 1), self.example
            )


@dataclass
class Rows:
    """The batches have a column for each role, and may have the flags `unwanted` and `malformed`."""

    header: list[str]
    columns: dict[str, str]  # by role
    batches: Iterable[pa.Table]
    notes: list[str] = field(default_factory=list)
    locate: Callable[[int], str] = "row {}".format  # from 1
    # After the last batch: how many rows could not be split into cells, and what was wrong with the first.
    unsplit: Callable[[], tuple[int, str]] = lambda: (0, "")
    label: str = ""  # starts each message

    def converted(
        self, convert: Callable[[pa.Table, Sieve], pa.Table], omitted: Omitted
    ) -> Iterator[pa.Table]:
        done, refused, first = 0, 0, None
        for batch in self.batches:
            if not len(batch) or (first and not omitted.skips_bad):
                continue  # to the end, since rows can be located only if none before them is unsplit
            sieve = Sieve(len(batch))
            if "unwanted" in batch.column_names:
                sieve.leave_out(batch["unwanted"])
            if "malformed" in batch.column_names:
                sieve.refuse(batch["malformed"], batch["malformed"], "this is not one whole JSON object")
            table = convert(batch, sieve)
            yield table if sieve.kept.all() else table.filter(sieve.kept)
            if sieve.problems and not first:
                row, problem = min(sieve.problems.items())
                first = (done + row + 1, problem)
            done += len(batch)
            refused += sieve.refused
            omitted.unwanted += len(batch) - int(np.count_nonzero(sieve.kept)) - sieve.refused
        unsplit, example = self.unsplit()
        omitted.bad += unsplit + refused
        if first and not (example or omitted.example):
            example = f"{self.locate(first[0])}: {first[1]}"
        if example and not omitted.skips_bad:
            raise UserError(f"{example}. To leave such rows out, use --skip-bad-rows.")
        if example and not omitted.example:
            omitted.example = self.label + example
