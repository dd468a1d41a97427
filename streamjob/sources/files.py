"""The columns of a file that have a role: Parquet with its types, delimited text as text."""

import csv
import io
import logging
import re
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from streamjob.errors import UserError
from streamjob.events import EVENTS
from streamjob.sources.sql import connect

# Strict, and with nothing guessed: DuckDB's sniffer may skip rows, and with null_padding or without
# strict_mode an unclosed quote swallows the rest of the file.
_READ_TEXT = """
    from read_csv(
        ?, delim = ?, columns = ?, auto_detect = false, header = true, quote = '"', escape = '"',
        store_rejects = true, hive_partitioning = false
    )
"""
_FIRST_BAD_LINE = r"""
    select line, error_message from reject_errors
    where regexp_matches(csv_line, '[^\s,;|]') order by line limit 1
"""
_SEPARATORS = (",", ";", "\t", "|", "::")
_HEADER_WITHIN_LINES, _HEADER_WITHIN_CHARACTERS = 20, 100_000

Find = Callable[[list[str]], dict[str, str]]

log = logging.getLogger(__name__)


class _Header(NamedTuple):
    line: int  # from 0
    separator: str
    names: list[str]


def read_file(path: Path, find: Find) -> pa.Table:
    """`find` gives each role's column."""
    if not path.is_file():
        raise UserError("this is a folder; name the files in it" if path.is_dir() else "no such file")
    try:
        if path.suffix.lower() not in (".parquet", ".pq"):
            return _read_text(path, find)
        with pq.ParquetFile(path) as file:
            return file.read(sorted(set(find(file.schema_arrow.names).values())))
    except UnicodeDecodeError:
        raise UserError("this is not UTF-8 text; save it as CSV in UTF-8, or as .parquet") from None
    except (OSError, pa.ArrowException) as error:
        raise UserError(f"cannot be read: {error}") from None
    except duckdb.Error as error:
        cause = str(error).splitlines()[0]
        raise UserError(f"cannot be read as CSV: {cause!r}") from None


def _read_text(path: Path, find: Find) -> pa.Table:
    with io.TextIOWrapper(pa.input_stream(path), "utf-8-sig") as text, TemporaryDirectory() as folder:
        head = text.read(_HEADER_WITHIN_CHARACTERS)
        if colons := re.match(r"\d+::(\d+::[\d.]+::\d+$)?", head, re.MULTILINE):
            head = ("user::item::rating::time\n" if colons[1] else "item::title::genres\n") + head
        header = _find_header(head.split("\n")[:_HEADER_WITHIN_LINES], find)
        wanted = {name: header.names.index(name) for name in find(header.names).values()}
        # The copy starts at the header and has one kind of line end, as strict parsing needs.
        with Path(folder, "log").open("w", encoding="utf-8", newline="\n") as copy:
            copy.write(head.split("\n", header.line)[-1])
            shutil.copyfileobj(text, copy)
        table = _parse(copy.name, header)
    if header.line:
        log.warning("%s: the header is on line %d; what is above it is skipped.", path, header.line + 1)
    cells = [pc.utf8_trim_whitespace(column).fill_null("") for column in table.columns]
    filled = reduce(pc.or_, (pc.not_equal(column, "") for column in cells))
    return pa.table({name: cells[place] for name, place in wanted.items()}).filter(filled)


def _parse(path: str, header: _Header) -> pa.Table:
    types = {f"c{place}": "varchar" for place in range(len(header.names))}
    with connect() as database:
        table = database.sql(_READ_TEXT, params=[path, header.separator, types]).to_arrow_table()
        for line, problem in database.sql(_FIRST_BAD_LINE).fetchall():
            raise UserError(f"line {header.line + line}: {problem}")
    return table


def _split(line: str, separator: str) -> list[str]:
    return line.split("::") if separator == "::" else next(csv.reader([line], delimiter=separator))


def read_frame(frame: Any, find: Find) -> tuple[pa.Table, dict[str, str]]:
    if isinstance(frame, Mapping) and any(isinstance(value, str | int) for value in frame.values()):
        frame = [frame]  # one event, whose ids would otherwise be taken for columns of characters
    if isinstance(frame, list | tuple):
        names = dict.fromkeys(name for row in frame for name in row) or EVENTS.names
        frame = {name: [row.get(name) for row in frame] for name in names}
    columns = find(_header(frame))
    try:
        table = pa.table({role: frame[name] for role, name in columns.items()})
    except (pa.ArrowException, OverflowError, KeyError) as error:
        raise UserError(f"each column needs a name of its own and values of one type: {error}") from None

    return table, columns


def _header(frame: Any) -> list[str]:
    if isinstance(frame, pa.Table | pa.RecordBatch):
        return frame.column_names
    if isinstance(frame, Mapping) or hasattr(frame, "columns"):
        return [str(name) for name in getattr(frame, "columns", frame)]
    raise UserError(f"Events come from a path or a data frame, not from {type(frame).__name__}.")


def _find_header(lines: list[str], find: Find) -> _Header:
    """The first line that names a user and an item; failing that, the fullest, for the error's sake."""
    readings = [
        _Header(number, separator, [cell.strip() for cell in _split(line, separator)])
        for number, line in enumerate(lines)
        for separator in _SEPARATORS
        if line.strip()
    ]
    if not readings:
        raise UserError("the file is empty")
    for header in readings:
        with suppress(UserError):
            find(header.names)
            return header
    return max(readings, key=lambda header: sum(map(bool, header.names)))
