"""DuckDB, set up so that results depend on neither the machine nor the network."""

from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

import duckdb

_MEMORY = "1GB"


@contextmanager
def connect() -> Iterator[duckdb.DuckDBPyConnection]:
    with TemporaryDirectory(prefix="streamjob-") as folder:
        config = {"autoinstall_known_extensions": False, "temp_directory": folder, "memory_limit": _MEMORY}
        with duckdb.connect(config=config) as database:
            database.execute("set TimeZone = 'UTC'; set enable_progress_bar = false")
            yield database
