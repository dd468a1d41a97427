"""A file's table, as it is written: Parquet with its types, delimited text as text."""

import glob
from functools import reduce
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from streamjob.errors import UserError
from streamjob.sources.sql import connect

# Only the separator and leading title rows are sniffed: a guessed quote or comment mark would eat ids.
_READ_TEXT = """
    from read_csv(
        ?, all_varchar = true, header = true, quote = '"', escape = '"', comment = '', hive_partitioning = false
    )
"""


def read_file(path: Path) -> pa.Table:
    if not path.is_file():
        raise UserError("this is a folder; name the files in it" if path.is_dir() else "no such file")
    if not path.stat().st_size:
        raise UserError("the file is empty")
    try:
        return pq.ParquetFile(path).read() if path.suffix.lower() in (".parquet", ".pq") else _read_text(path)
    except (OSError, pa.ArrowException, duckdb.Error) as error:
        # DuckDB goes on to list its own options, which our users cannot set.
        cause = " ".join(str(error).split("Possible")[0].split("The search space")[0].split())
        raise UserError(f"cannot be read as Parquet or as CSV in UTF-8: {cause[:400]!r}") from None


def _read_text(path: Path) -> pa.Table:
    with connect() as database:
        table = database.sql(_READ_TEXT, params=[glob.escape(str(path.absolute()))]).to_arrow_table()
    table = pa.table([pc.ascii_trim_whitespace(column) for column in table.columns], table.column_names)
    filled = (pc.fill_null(pc.not_equal(column, ""), False) for column in table.columns)
    return table.filter(reduce(pc.or_, filled))
