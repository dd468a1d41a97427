"""The filters of Frigó et al. Each takes and gives ordered events, and spills to disk where it must."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from streamjob.events import EVENTS
from streamjob.sources.spool import BATCH_EVENTS, Spool
from streamjob.sources.sql import connect
from streamjob.times import MINUTE

_PAUSE = 30 * MINUTE
_NUMBERED = EVENTS.append(pa.field("place", pa.int64()))


def session_starts(events: Spool) -> Spool:
    return _keep(
        events, f"coalesce(time - lag(time) over (partition by user order by place) > {_PAUSE}, true)"
    )


def without_repeats(events: Spool) -> Spool:
    return _keep(events, "place = min(place) over (partition by user, item)")


def frequent_items(events: Spool, fewest: int) -> Spool:
    return _keep(events, f"count(*) over (partition by item) >= {fewest:d}")


def shuffled(events: Spool, seed: int) -> Spool:
    """The n-th event of a user and an item gets a place that depends on nothing else but the seed."""
    nth = "row_number() over (partition by user, item)"
    key = f"md5_number(concat_ws(' ', {seed:d}, {nth}, strlen(user), user, item))"
    permuted = Spool(_select(events, f"select time, user, item, '' from events order by {key}"))
    pairs = zip(permuted, events, strict=True)
    return Spool(pa.table(moved.set_column(0, "time", timed["time"])) for moved, timed in pairs)


def _keep(events: Spool, condition: str) -> Spool:
    return Spool(_select(events, f"select * exclude place from events qualify {condition} order by place"))


def _select(events: Spool, query: str) -> Iterator[pa.Table]:
    numbered = (
        batch.append_column("place", pa.array(index * BATCH_EVENTS + np.arange(len(batch))))
        for index, batch in enumerate(events)
    )
    with connect() as database:
        database.register("events", pa.RecordBatchReader.from_batches(_NUMBERED, numbered))
        for batch in database.sql(query).to_arrow_reader(BATCH_EVENTS):
            yield pa.table(batch.columns, schema=EVENTS)
