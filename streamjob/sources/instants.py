"""What a time column means, in epoch milliseconds."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamjob.engine.state import Array
from streamjob.errors import UserError
from streamjob.sources.cells import all_match, refuse_rows
from streamjob.sources.dates import read_dates
from streamjob.times import DAY, YEAR_1, YEAR_10000

_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_UNIT_NAMES = {
    "s": "seconds",
    "ms": "milliseconds",
    "us": "microseconds",
    "ns": "nanoseconds",
    "spreadsheet": "spreadsheet days",
}
_SPREADSHEET_1970, _SPREADSHEET_2100 = 25_569, 73_051

# Between 1973 and 5138, a number of seconds has 9 to 11 digits, and no other unit's number has.
_FEWEST_SECONDS, _MOST_SECONDS = 10**8, 10**11

_NUMBER = r"^-?\d+(\.\d*)?([eE]\+?\d+)?$"
_ROUNDED = r"^\d(\.\d{0,7})?[eE]\+?(09|9|1\d)$"
_COMPACT_DATE = r"^(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d([0-2]\d[0-5]\d([0-5]\d)?)?$"


def read_times(column: pa.ChunkedArray, time_format: str | None) -> tuple[Array, str]:
    """The times, and how they were read. `time_format` is a unit or a strptime pattern."""
    if time_format and time_format not in _UNIT_NAMES and "%" not in time_format:
        raise UserError(
            f"--time-format {time_format!r} is not s, ms, us, ns, spreadsheet "
            "or a pattern like '%d/%m/%Y %H:%M'"
        )
    if not len(column):
        return np.zeros(0, np.int64), "no times"
    refuse_rows(column.is_null(nan_is_null=True), column, "the time is empty")
    if column.type == pa.string():
        refuse_rows(pc.equal(column, ""), column, "the time is empty")
    try:
        times, reading = _interpret(column, time_format)
    except pa.ArrowException as error:
        raise UserError(f"the times, of type {column.type}, cannot be read: {error}") from None
    outside = (times < YEAR_1) | (times >= YEAR_10000)
    refuse_rows(
        pa.array(outside), column, f"the time {{value}}, read as {reading}, is not in the years 1 to 9999"
    )
    return times.astype(np.int64, copy=False), reading


def _interpret(column: pa.ChunkedArray, time_format: str | None) -> tuple[Array, str]:
    if pa.types.is_timestamp(column.type):
        return _milliseconds(column.cast(pa.int64()).to_numpy(), column.type.unit), "timestamps"
    if pa.types.is_date(column.type):
        return column.cast(pa.date64()).cast(pa.int64()).to_numpy(), "dates"
    if _holds_dates(column, time_format):
        return read_dates(column.cast(pa.string()), time_format)
    numbers = _numbers(column)
    unit = time_format or _unit(numbers, column)
    return _milliseconds(numbers, unit), _UNIT_NAMES[unit]


def _holds_dates(column: pa.ChunkedArray, time_format: str | None) -> bool:
    if time_format:
        return time_format not in _UNIT_NAMES
    if all_match(column, _COMPACT_DATE):
        return True
    return not _is_numeric(column) and not all_match(column[:1], _NUMBER)


def _is_numeric(column: pa.ChunkedArray) -> bool:
    return pa.types.is_integer(column.type) or pa.types.is_floating(column.type)


def _numbers(column: pa.ChunkedArray) -> Array:
    if not _is_numeric(column):
        column = column.cast(pa.string())
        if pc.all(pc.ascii_is_decimal(column)).as_py():
            return column.cast(pa.int64()).to_numpy()
        unreadable = pc.invert(pc.match_substring_regex(column, _NUMBER))
        refuse_rows(unreadable, column, "the time {value} is not a number")
        rounded = pc.match_substring_regex(column, _ROUNDED)
        refuse_rows(rounded, column, "the time {value} has lost digits in a spreadsheet; export it in full")
    return column.cast(pa.int64() if pa.types.is_integer(column.type) else pa.float64()).to_numpy()


def _unit(numbers: Array, column: pa.ChunkedArray) -> str:
    largest = numbers.max()
    if numbers.min() >= _SPREADSHEET_1970 and largest < _SPREADSHEET_2100:
        raise UserError(
            f"times such as {largest} could be seconds or a spreadsheet's days; "
            "say which with --time-format s or --time-format spreadsheet"
        )
    unit = next((unit for unit, per in _PER_SECOND.items() if largest < _MOST_SECONDS * per), "ns")
    if unit != "s":
        refuse_rows(
            pa.array((numbers >= _FEWEST_SECONDS) & (numbers < _FEWEST_SECONDS * _PER_SECOND[unit])),
            column,
            f"the time {{value}} is far smaller than {largest}, so units seem mixed; "
            f"mend the rows, or give --time-format {unit}",
        )
    return unit


def _milliseconds(numbers: Array, unit: str) -> Any:
    if unit == "spreadsheet":
        return np.round((numbers - _SPREADSHEET_1970) * float(DAY))
    per_second = _PER_SECOND[unit]
    if numbers.dtype.kind == "f":
        # Rounding to microseconds first keeps 2.001 from becoming 2000.9999.
        return np.floor(np.round(numbers * (10**6 / per_second)) / 1000)
    if unit == "s":
        return np.clip(numbers, YEAR_1, YEAR_10000) * 1000  # clipped, so that it cannot wrap around
    return numbers // (per_second // 1000)
