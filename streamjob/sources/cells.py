"""Checks on a column's cells, whose errors name the row and the value."""

import pyarrow as pa
import pyarrow.compute as pc

from streamjob.errors import UserError
from streamjob.events import MAX_ID_BYTES


def refuse_rows(bad: pa.ChunkedArray, column: pa.ChunkedArray, problem: str) -> None:
    """Stop at the first row that `bad` marks. `problem` may hold {value}."""
    if pc.any(bad).as_py():
        row = pc.index(bad, True).as_py()
        value = repr(str(column[row])[:60])
        raise UserError(f"data row {row + 1}: {problem.replace('{value}', value)}")


def all_match(column: pa.ChunkedArray, pattern: str) -> bool:
    """The first rows are tried first, since most columns fail there."""
    parts = (part.cast(pa.string()) for part in (column[:100], column))
    return all(pc.all(pc.match_substring_regex(part, pattern)).as_py() for part in parts)


def read_ids(column: pa.ChunkedArray, role: str) -> pa.ChunkedArray:
    """Ids as text; "" where a session is missing."""
    try:
        if pa.types.is_floating(column.type):
            # Data frames turn whole numbers into floats where one is missing.
            column = pc.if_else(pc.is_nan(column), None, column).cast(pa.int64())
        ids = column.cast(pa.string()).fill_null("")
    except pa.ArrowException:
        raise UserError(f"the {role} ids are {column.type}; they must be text or whole numbers") from None
    if all_match(ids, r"^(-?\d+\.0)?$"):
        ids = pc.replace_substring_regex(ids, r"\.0$", "")  # such a frame, saved as text
    lengths = pc.binary_length(ids)
    if role != "session":
        refuse_rows(pc.equal(lengths, 0), ids, f"the {role} is empty")
    refuse_rows(pc.greater(lengths, MAX_ID_BYTES), ids, f"the {role} {{value}} is over {MAX_ID_BYTES} bytes")
    return ids
