"""The columns in which events travel between the sources, the Kafka job and the engine."""

import pyarrow as pa

# Time is in epoch milliseconds. Nothing is null: an event without a session id has "".
EVENTS = pa.schema(
    [("time", pa.int64()), ("user", pa.string()), ("item", pa.string()), ("session", pa.string())]
)

MAX_ID_BYTES = 1024
