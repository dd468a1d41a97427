"""DuckDB, set up so that results depend on neither the machine nor the network."""

import duckdb


def connect() -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    database.execute("set TimeZone = 'UTC'; set enable_progress_bar = false")
    return database
