"""Delimited text and JSON lines, parsed by DuckDB. Every cell stays text."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TextIO

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from streamjob.errors import UserError
from streamjob.sources.rows import BATCH_ROWS, Request, Rows
from streamjob.sources.shapes import Delimited, Json, find_shape
from streamjob.sources.sql import connect, literal

_MAX_LINE = 2_000_000
_PIECE_CHARACTERS = 2**20

# Strict, and with nothing guessed: DuckDB's sniffer may skip rows, and with null_padding or without
# strict_mode an unclosed quote swallows the rest of the file.
_STRICT = f"header = false, auto_detect = false, store_rejects = true, max_line_size = {_MAX_LINE}"
# A bad row of several lines may hide good ones; DuckDB keeps only its first 10,000 bytes.
_UNSPLIT = r"""
    select count(distinct line) over (), line, error_message,
        contains(trim(csv_line, chr(10)), chr(10)) or strlen(csv_line) >= 10000 as may_hide_rows
    from reject_errors where regexp_matches(csv_line, '[^\s,;|]')
    order by may_hide_rows desc, line limit 1
"""


@contextmanager
def open_text(text: TextIO, name: str, request: Request) -> Iterator[Rows]:
    pieces = _pieces(text)
    head = next(pieces, "").removeprefix("\ufeff")
    shape = find_shape(name, head, request)
    with TemporaryDirectory(prefix="streamjob-") as folder, connect() as database:
        # DuckDB gets a copy that starts at the data and has one kind of line end, as strict parsing needs.
        copy = Path(folder, "rows")

        def write_copy() -> None:
            with copy.open("w", encoding="utf-8", newline="\n") as file:
                file.writelines(chain(head.split("\n", shape.start)[shape.start :], pieces))

        if isinstance(shape, Json):
            write_copy()
            yield _json_rows(database, copy, shape, request)
        else:
            columns = request.find(shape.header, {**shape.named, **request.named})
            write_copy()
            yield _delimited_rows(database, copy, shape, columns)


def _pieces(text: TextIO) -> Iterator[str]:
    """Runs of whole lines."""
    lines = 0
    while piece := text.read(_PIECE_CHARACTERS):
        piece += text.readline(_MAX_LINE)
        lines += piece.count("\n")
        if len(piece) - piece.rfind("\n") > _MAX_LINE:
            raise UserError(f"line {lines + 1} is over {_MAX_LINE:,} characters; a log has one event a line")
        yield piece


def _delimited_rows(
    database: duckdb.DuckDBPyConnection, copy: Path, shape: Delimited, columns: dict[str, str]
) -> Rows:
    cells = {role: shape.cells[shape.header.index(name)] for role, name in columns.items()}
    types = {f"c{place + 1}": "varchar" for place in range(shape.width)}
    wanted = shape.wanted or " or ".join(
        f"{cells[role]} <> {literal(name)}" for role, name in columns.items()
    )
    selected = ", ".join(f'try({cell})::varchar as "{role}"' for role, cell in cells.items())
    filled = " or ".join(rf"regexp_matches({cell}, '\S')" for cell in types)
    quote = literal('"' * shape.quoted)
    dialect = f"delim = {literal(shape.separator)}, quote = {quote}, escape = {quote}, columns = {types}"
    source = _call("read_csv", copy, f"{dialect}, {_STRICT}")
    query = f"select {selected}, try(not ({wanted})) as unwanted from {source} where {filled}"

    def batches() -> Iterator[pa.Table]:
        for batch in database.sql(query).to_arrow_reader(BATCH_ROWS):
            trimmed = {role: pc.utf8_trim_whitespace(batch[role]) for role in columns}
            yield pa.table(trimmed | {"unwanted": batch["unwanted"]})

    def locate(row: int, counts_blanks: bool = False) -> str:
        return _line(copy, shape.start, row, shape.separator[0], shape.quoted, counts_blanks)

    def unsplit() -> tuple[int, str]:
        for count, row, problem, may_hide_rows in database.sql(_UNSPLIT).fetchall():
            example = f"{locate(row, counts_blanks=True)}: {problem.splitlines()[0].rstrip('.')}"
            if may_hide_rows:
                raise UserError(f"{example}. Mend it, since it is not clear where the row ends.")
            return count, example
        return 0, ""

    return Rows(shape.header, columns, batches(), shape.notes, locate, unsplit)


def _json_rows(database: duckdb.DuckDBPyConnection, copy: Path, shape: Json, request: Request) -> Rows:
    options = "format = 'array'" if shape.is_array else "format = 'newline_delimited', ignore_errors = true"
    source = _call("read_json_objects", copy, options)
    keys = database.sql(f"select distinct unnest(json_keys(json)) from {source} order by 1").fetchall()
    if not keys:
        raise UserError("no line is a whole JSON object; JSON lines have one event on each line")
    objects = {path[0] for path in shape.nested}
    paths = {
        ".".join(path): path for path in [*(key for key in keys if key[0] not in objects), *shape.nested]
    }
    columns = request.find(list(paths), request.named)

    def cell(role: str, name: str) -> str:
        pointer = literal("".join("/" + key.replace("~", "~0").replace("/", "~1") for key in paths[name]))
        # Only a category may be a list; json_value makes any other null.
        value = f"json -> {pointer}" if role == "category" else f"json_value(json, {pointer})"
        return f"""(({value}) ->> '$') as "{role}\""""

    selected = ", ".join(cell(role, name) for role, name in columns.items())
    query = f"select {selected}, json is null as malformed from {source}"
    batches = map(pa.table, database.sql(query).to_arrow_reader(BATCH_ROWS))
    if shape.is_array:
        return Rows(list(paths), columns, batches)
    notes = [f"from line {shape.start + 1}"] * bool(shape.start)
    return Rows(list(paths), columns, batches, notes, lambda row: _line(copy, shape.start, row))


def _call(function: str, copy: Path, options: str) -> str:
    return f"{function}({literal(str(copy))}, {options}, hive_partitioning = false)"


def _line(
    copy: Path, above: int, row: int, separator: str = "\t", quoted: bool = False, counts_blanks: bool = False
) -> str:
    """Where a row starts. DuckDB counts rows, and a quoted cell may have many lines."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * _MAX_LINE))
    with copy.open(encoding="utf-8", newline="\n") as file:
        reader = csv.reader(
            file, delimiter=separator, quotechar='"' if quoted else None, skipinitialspace=True
        )
        line = 0
        # The row itself may be beyond parsing.
        while not (counts_blanks and row == 1) and (cells := next(reader, None)) is not None:
            row -= counts_blanks or any(map(str.strip, cells))
            if not row:
                break
            line = reader.line_num
    return f"line {above + line + 1}"
