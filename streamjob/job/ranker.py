"""One shard's engine: frames in, records of outcomes out. The same frames always give the same outcomes."""

import asyncio
from typing import Any

import msgspec
import pyarrow as pa
from aiokafka import AIOKafkaProducer
from msgspec.structs import asdict

from streamjob.engine.engine import Engine
from streamjob.engine.outcomes import Outcomes
from streamjob.engine.stream import Shard
from streamjob.errors import JobError
from streamjob.events import ITEMS
from streamjob.job.clients import MAX_RECORD_BYTES, Record, send_all
from streamjob.job.formats import (
    FrameHeader,
    ModelColumns,
    OutcomesRecord,
    decode_frame,
    require_same_settings,
)
from streamjob.job.task import Task
from streamjob.job.topics import Job
from streamjob.models import parse_model
from streamjob.settings import Settings


class Ranker:
    def __init__(self, settings: Settings, shard: Shard, threads: int | None) -> None:
        self._settings = settings
        self._shard = shard
        self._engine = Engine(settings, [parse_model(spec) for spec in settings.models], threads, shard)
        self._frames = 0

    def rank(self, frame: bytes, emits: bool = True) -> list[bytes]:
        """At least one record, so that the aggregator hears of every frame; none unless `emits`."""
        header, events = decode_frame(frame)
        require_same_settings(header.settings, self._settings)
        if header.number != self._frames:
            raise JobError(
                f"Shard {self._shard.number} needs frame {self._frames}, and the timeline goes on at "
                f"{header.number}. Records have been removed from it; start a new job with --job NAME."
            )
        self._frames += 1
        self._engine.update_items(pa.Table.from_pylist(list(map(asdict, header.items)), ITEMS))
        outcomes = self._engine.process(events)
        return self._records(header, outcomes) if emits else []

    def _records(self, header: FrameHeader, outcomes: Outcomes) -> list[bytes]:
        usual_row_bytes = 120 + len(self._settings.models) * (20 + 12 * self._settings.slots)
        rows = max(1, MAX_RECORD_BYTES // usual_row_bytes)
        records: list[bytes] = []
        start = 0
        while start < len(outcomes) or not records:
            record = self._record(header, outcomes, slice(start, start + rows), len(records))
            value = record.encode()
            # Where a frame is cut must not depend on how many digits its costs have.
            if (
                len(value) - len(msgspec.json.encode([record.seconds, record.state_bytes]))
                <= MAX_RECORD_BYTES
            ):
                records.append(value)
                start += rows
            elif rows > 1:
                rows //= 2
            else:
                raise JobError(
                    "One event's outcomes do not fit in a Kafka record; use fewer models or slots."
                )
        return records

    def _record(self, header: FrameHeader, outcomes: Outcomes, rows: slice, part: int) -> OutcomesRecord:
        chosen = outcomes[rows]
        marks = chosen.marks
        models = [
            ModelColumns(
                model=spec,
                diverged=bool(marks.diverged[model]),
                rank=chosen.ranks(model).to_pylist(),
                recommended=_json(
                    [chosen.recommended(model, slot).to_pylist() for slot in range(chosen.slots)]
                ),
                success=marks.success[model].tolist(),
                first_success=marks.first_success[model].tolist(),
            )
            for model, spec in enumerate(self._settings.models)
        ]
        return OutcomesRecord(
            config=self._settings.id,
            shard=self._shard.number,
            frame=header.number,
            part=part,
            last=rows.stop >= len(outcomes),
            coverage=header.coverage,
            dropped=0 if part else outcomes.dropped,
            position=_json(chosen.position.tolist()),
            time=marks.time.tolist(),
            user=_json(chosen.user.to_pylist()),
            item=_json(chosen.item.to_pylist()),
            session_start=marks.session_start.tolist(),
            new_session=marks.new_session.tolist(),
            ranked=marks.ranked.tolist(),
            tied=marks.tied.tolist(),
            models=models,
            returning=marks.returning.tolist(),
            group=marks.group.tolist(),
            exposure=None if part else outcomes.exposure,
            seconds=[] if part else [round(seconds, 6) for seconds in outcomes.costs.seconds],
            state_bytes=[] if part else outcomes.costs.state_bytes,
        )


def _json(values: list[Any]) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(values))


class RankerTask(Task):
    """A ranker on its partition of `timeline`."""

    def __init__(self, job: Job, ranker: Ranker, producer: AIOKafkaProducer) -> None:
        self._topic = job.topic("outcomes")
        self._ranker = ranker
        self._producer = producer
        self._sending: asyncio.Task[None] | None = None

    async def apply(self, offset: int, value: bytes, committed: bool) -> None:
        # Kafka already has the outcomes of a committed frame, which is read only to rebuild the models.
        records = await asyncio.to_thread(self._ranker.rank, value, not committed)
        # Kafka stores one frame's outcomes while the next is ranked.
        await self.settle()
        self._sending = asyncio.create_task(
            send_all(self._producer, [Record(self._topic, value) for value in records])
        )

    async def settle(self) -> None:
        if self._sending:
            await asyncio.shield(self._sending)
