"""The columns of a file that have a role: Parquet with its types, delimited text as text."""

import csv
import io
import logging
import shutil
from collections.abc import Mapping
from contextlib import suppress
from functools import reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from streamjob.errors import UserError
from streamjob.sources.columns import find_columns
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
_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES, _HEADER_WITHIN_CHARACTERS = 20, 100_000

log = logging.getLogger(__name__)


class _Header(NamedTuple):
    line: int  # from 0
    separator: str
    names: list[str]


def read_file(path: Path, named: Mapping[str, str | None]) -> pa.Table:
    """`named` has the columns that the user chose."""
    if not path.is_file():
        raise UserError("this is a folder; name the files in it" if path.is_dir() else "no such file")
    try:
        if path.suffix.lower() not in (".parquet", ".pq"):
            return _read_text(path, named)
        with pq.ParquetFile(path) as file:
            return file.read(sorted(set(find_columns(file.schema_arrow.names, named).values())))
    except UnicodeDecodeError:
        raise UserError("this is not UTF-8 text; save it as CSV in UTF-8, or as .parquet") from None
    except (OSError, pa.ArrowException) as error:
        raise UserError(f"cannot be read: {error}") from None
    except duckdb.Error as error:
        cause = str(error).splitlines()[0]
        raise UserError(f"cannot be read as CSV: {cause!r}") from None


def _read_text(path: Path, named: Mapping[str, str | None]) -> pa.Table:
    with io.TextIOWrapper(pa.input_stream(path), "utf-8-sig") as text, TemporaryDirectory() as folder:
        head = text.read(_HEADER_WITHIN_CHARACTERS)
        header = _find_header(head.split("\n")[:_HEADER_WITHIN_LINES], named)
        wanted = {name: header.names.index(name) for name in find_columns(header.names, named).values()}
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


def _find_header(lines: list[str], named: Mapping[str, str | None]) -> _Header:
    """The first line that names a user and an item; failing that, the fullest, for the error's sake."""
    readings = [
        _Header(number, separator, [cell.strip() for cell in next(csv.reader([line], delimiter=separator))])
        for number, line in enumerate(lines)
        for separator in _SEPARATORS
        if line.strip()
    ]
    if not readings:
        raise UserError("the file is empty")
    for header in readings:
        with suppress(UserError):
            find_columns(header.names, named)
            return header
    return max(readings, key=lambda header: sum(map(bool, header.names)))
