"""What is known of items: their categories, and when they are published and withdrawn."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamjob.errors import UserError
from streamjob.events import AT_ONCE, ITEMS, NEVER
from streamjob.sources.cells import read_ids
from streamjob.sources.columns import find_item_columns
from streamjob.sources.files import read_file, read_frame
from streamjob.sources.instants import read_times

_FLAGS = dict.fromkeys(("true", "yes", "1"), AT_ONCE) | dict.fromkeys(("false", "no", "0"), NEVER)


def read_items(source: Any) -> pa.Table:
    """A path or a frame, in the ITEMS schema."""
    is_path = isinstance(source, str | os.PathLike)
    try:
        frame = read_file(Path(source), find_item_columns) if is_path else source
        table, _ = read_frame(frame, find_item_columns)
        readers = {"category": _categories, "published": _times, "withdrawn": _withdrawals}
        columns = [
            read(table[role]) if role in table.column_names else pa.nulls(len(table))
            for role, read in readers.items()
        ]
        return pa.table([read_ids(table["item"], "item"), *columns], schema=ITEMS)
    except UserError as error:
        raise UserError(f"{source if is_path else 'the items'}: {error}") from None


def _categories(column: pa.ChunkedArray) -> pa.Array:
    cells = (
        pa.chunked_array([[cell[0] if cell else None for cell in column.to_pylist()]])
        if pa.types.is_nested(column.type)
        else column
    )
    first = pc.replace_substring_regex(read_ids(cells, "session"), r"\s*\|.*|^\(no genres listed\)$", "")
    return pc.if_else(pc.equal(first, ""), None, first)


def _times(column: pa.ChunkedArray) -> pa.Array:
    stated = pc.invert(column.is_null(nan_is_null=True))
    stated = pc.and_kleene(stated, pc.not_equal(column.cast(pa.string()), "")).to_numpy()
    times = np.zeros(len(column), np.int64)
    times[stated] = read_times(column.filter(stated), None)[0]
    return pa.array(times, mask=~stated)


def _withdrawals(column: pa.ChunkedArray) -> pa.Array:
    words = pc.index_in(pc.utf8_lower(column.cast(pa.string())), pa.array(_FLAGS))
    flags = pa.array(_FLAGS.values()).take(words)
    return pc.coalesce(flags, _times(pc.if_else(flags.is_null(), column, None)))
