"""The records that the job writes. Each carries the version of its format."""

from typing import Any, TypeVar

import msgspec
import pyarrow as pa
from msgspec import Struct

from streamjob.engine.outcomes import Exposure
from streamjob.errors import JobError, UserError
from streamjob.settings import Settings

VERSION = 1

R = TypeVar("R", bound="Versioned")


class Versioned(Struct, kw_only=True):
    version: int = VERSION

    def encode(self) -> bytes:
        return msgspec.json.encode(self)

    @classmethod
    def decode(cls: type[R], value: bytes | None) -> R:
        try:
            record = msgspec.json.decode(value or b"", type=cls)
        except msgspec.DecodeError as error:
            raise JobError(f"A {cls.__name__} is not one that this release can read: {error}") from None
        if record.version != VERSION:
            raise JobError(f"A {cls.__name__} has format version {record.version}; upgrade streamjob.")
        return record


class Coverage(Struct):
    """How much of the input is accounted for."""

    offsets: list[int] = []  # for each partition of `events`, all records below this
    late: int = 0
    dead_letters: int = 0
    items_offset: int = 0  # all records of `items` below this


class ItemChange(Struct, omit_defaults=True):
    """A row of the ITEMS schema."""

    item: str
    category: str | None = None
    published: int | None = None
    withdrawn: int | None = None


class Replay(Struct):
    size: int
    done: int = 0
    # By partition: where the input ended when the replay was last given up on.
    abandoned_at: list[int] = []


class ControlRecord(Versioned):
    """The sequencer's state."""

    settings: dict[str, Any]
    frames: int = 0
    clock: int | None = None
    coverage: Coverage = msgspec.field(default_factory=Coverage)
    replays: dict[str, Replay] = {}
    open_replay: str | None = None


class FrameHeader(Versioned):
    number: int
    settings: dict[str, Any]
    coverage: Coverage
    items: list[ItemChange] = []  # they hold from the frame's first event on


class DeadLetter(Versioned):
    reason: str
    topic: str
    partition: int
    offset: int
    value: str | None


class ModelColumns(Struct):
    model: str
    diverged: bool
    rank: list[int | None]
    recommended: msgspec.Raw  # the aggregator does not read it, so it stays JSON
    success: list[bool]
    first_success: list[bool]


class OutcomesRecord(Versioned):
    config: str
    shard: int
    frame: int
    part: int
    last: bool
    coverage: Coverage
    dropped: int
    position: msgspec.Raw
    time: list[int]
    user: msgspec.Raw
    item: msgspec.Raw
    session_start: list[int]
    new_session: list[bool]
    ranked: list[bool]
    tied: list[bool]
    models: list[ModelColumns]
    returning: list[bool] = []
    group: list[int] = []
    # The rest is in a frame's first record. Only the last two differ when a frame is ranked again.
    exposure: Exposure | None = None
    seconds: list[float] = []
    state_bytes: list[int] = []


class ProgressRecord(Versioned, tag_field="kind", tag="progress"):
    config: str
    settings: dict[str, Any]
    coverage: Coverage
    dropped: int
    outcomes_offset: int
    summary: dict[str, Any]


def encode_frame(header: FrameHeader, events: pa.Table) -> bytes:
    """An Arrow stream, with the header in its schema's metadata."""
    events = events.combine_chunks().replace_schema_metadata({"streamjob": header.encode()})
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, events.schema) as writer:
        writer.write_table(events)
    return sink.getvalue().to_pybytes()


def decode_frame(value: bytes) -> tuple[FrameHeader, pa.RecordBatch]:
    reader = pa.ipc.open_stream(value)
    header = FrameHeader.decode(reader.schema.metadata[b"streamjob"])
    return header, next(iter(reader), None) or pa.RecordBatch.from_pylist([], reader.schema)


def require_same_settings(running: dict[str, Any], ours: Settings) -> None:
    """Figures of different settings must never mix."""
    theirs = Settings.load(**running).as_dict()
    differences = [
        f"\n  {name}: the job has {theirs[name]!r}, this worker {value!r}"
        for name, value in ours.as_dict().items()
        if theirs[name] != value
    ]
    if differences:
        raise UserError(
            f"The job runs with other settings:{''.join(differences)}\n"
            "Start the worker with the job's settings, or start a new job with --job NAME."
        )
