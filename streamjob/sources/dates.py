"""Times that are written as dates. Those without an offset are in UTC."""

import duckdb
import numpy as np
import pyarrow as pa

from streamjob.engine.state import Array
from streamjob.errors import UserError
from streamjob.sources.cells import refuse_rows
from streamjob.sources.sql import connect

# DuckDB's cast alone would also take "infinity", and 03-04-24 as a day in the year 3.
_ISO = r"case when regexp_matches(text, '^\d{4}[-/]') then try_cast(text as timestamptz) end"

_TIMES_OF_DAY = (" %H:%M:%S", " %H:%M", "", " %H:%M:%S.%f", " %I:%M:%S %p", " %I:%M %p")
_DATES = (
    *("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y", "%Y.%m.%d"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y"),
)
_SPELLINGS = {date: [date + time for time in _TIMES_OF_DAY] for date in _DATES} | {
    "%Y%m%d": ["%Y%m%d", "%Y%m%d%H%M", "%Y%m%d%H%M%S", "%Y%m%dT%H%M%S", "%Y%m%dT%H%M%SZ"]
}


def read_dates(texts: pa.ChunkedArray, pattern: str | None) -> tuple[Array, str]:
    """The times in milliseconds, and how they were read."""
    with connect() as database:
        if pattern:
            readings = {pattern: _parse(database, texts, [pattern])}
        elif not _parse(database, texts[:1], None).null_count:
            readings = {"ISO 8601": _parse(database, texts, None)}
        else:
            fitting = [
                name
                for name, forms in _SPELLINGS.items()
                if not _parse(database, texts[:1], forms).null_count
            ]
            readings = {name: _parse(database, texts, _SPELLINGS[name]) for name in fitting}
    if not readings:
        raise UserError(
            f"data row 1: the time {str(texts[0])[:60]!r} is not understood; describe it with --time-format"
        )

    name, times = min(readings.items(), key=lambda reading: reading[1].null_count)
    refuse_rows(times.is_null(), texts, f"the time {{value}} cannot be read as {name}")
    for other, other_times in readings.items():
        if not other_times.null_count and other_times != times:
            raise UserError(
                f"times such as {str(texts[0])!r} could be {name} or {other}; "
                "give the whole pattern with --time-format, such as '%d/%m/%Y %H:%M'"
            )
    return np.floor_divide(times.to_numpy(), 1000), name


def _parse(
    database: duckdb.DuckDBPyConnection, texts: pa.ChunkedArray, patterns: list[str] | None
) -> pa.ChunkedArray:
    """Epoch microseconds, or null. Without patterns, as ISO 8601."""
    database.register("texts", pa.table({"text": texts}))
    moment = "try_strptime(text, ?)" if patterns else _ISO
    # %Y takes two digits as a year of the first century.
    query = f"select if(year(m) >= 100, epoch_us(m), null) from (select {moment} as m from texts)"
    try:
        return database.sql(query, params=[patterns] if patterns else []).to_arrow_table().column(0)
    except duckdb.InvalidInputException as error:
        raise UserError(f"bad --time-format: {str(error).splitlines()[0]}") from None
