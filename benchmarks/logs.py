"""The three real logs on which streamjob is compared with Alpenglow."""

from pathlib import Path

import duckdb
import pandas as pd

from streamjob.sources.log import Reading, read_log

LOGS = ("Globo", "MovieTweetings", "ml-latest-small")


def prepared(name: str, data: Path) -> pd.DataFrame:
    """Integer time (seconds), user and item, in order, without repeats; at most 500,000 events."""
    if name == "MovieTweetings":
        path = str(data / "movietweetings" / "ratings.dat")
        names = ["user", "item", "rating", "time"]
        source = duckdb.read_csv(path, sep="::", header=False, names=names, all_varchar=True).to_arrow_table()
    else:
        source = (
            data / {"Globo": "globo/clicks.parquet", "ml-latest-small": "ml-latest-small/ratings.csv"}[name]
        )
    frame = read_log(source, Reading(), seed=0).events.select(["time", "user", "item"]).to_pandas()
    frame = frame.drop_duplicates(["user", "item"]).head(500_000).astype("int64").reset_index(drop=True)
    return frame.assign(time=frame["time"] // 1000)
