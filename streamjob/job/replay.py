"""Sends a log to a job, numbered so that the job restores its order and counts it once."""

import asyncio
import hashlib
import time
from collections.abc import AsyncIterator, Callable

import msgspec
import numpy as np
import pyarrow as pa
from aiokafka import AIOKafkaProducer

from streamjob.engine.ordering import row_hashes
from streamjob.errors import UserError
from streamjob.events import EVENTS
from streamjob.job.clients import deadline, producing
from streamjob.job.formats import ControlRecord
from streamjob.job.intake import MAX_LEAD, EventRecord
from streamjob.job.sequencing import read_control
from streamjob.job.topics import Job, Topics, topic_exists
from streamjob.sources.log import Log
from streamjob.times import format_instant

_CHUNK_EVENTS = 32_768
_SHORTEST_PAUSE_SECONDS = 0.01


async def job_state(job: Job) -> ControlRecord | None:
    """None for a job that no worker has started."""
    return await read_control(job) if await topic_exists(job, "control") else None


class Replayer:
    def __init__(self, job: Job, clicks: Log, state: ControlRecord | None, allow_late: bool = False) -> None:
        if not clicks.has_time:
            raise UserError(f"A replay needs times ({clicks.columns}). Name the column with --time.")
        self._job = job
        self._events = clicks.events
        self._times = clicks.events["time"].to_numpy()
        content = self._times.tobytes() + row_hashes(clicks.events, ["user", "item", "session"], 0).tobytes()
        self._run = hashlib.sha256(content).hexdigest()[:16]
        self.done = state.replays[self._run].done if state and self._run in state.replays else 0
        if self.done < len(self._times):
            self._check_times(state.clock if state else None, allow_late)

    async def send(self, speed: float | None, report: Callable[[int], None]) -> None:
        """Send the events that the job does not have yet. `speed` is event time over wall time."""
        async with Topics(self._job) as topics:
            await topics.ensure("events")
        async with producing(self._job) as producer:
            partitions = len(await producer.partitions_for(self._job.topic("events")))
            sending: list[asyncio.Future[object]] = []
            async for start, end in self._chunks(speed):
                async with deadline():
                    # Kafka stores one chunk while the next is being encoded.
                    sent, sending = sending, await self._start_sending(producer, partitions, start, end)
                    await asyncio.gather(*sent)
                report(end)
            async with deadline():
                await asyncio.gather(*sending)

    def _check_times(self, clock: int | None, allow_late: bool) -> None:
        first, last = int(self._times[self.done]), int(self._times[-1])
        if last > time.time() * 1000 + MAX_LEAD:
            raise UserError(f"The log ends in the future, at {format_instant(last)}. Check --time-format.")
        if clock is None or first >= clock:
            return
        reached = f"The job has reached {format_instant(clock)}"
        if last < clock:
            raise UserError(f"{reached}, and the log ends at {format_instant(last)}. Use a new --job.")
        if not allow_late:
            raise UserError(
                f"{reached}, and the log starts at {format_instant(first)}, so it may hold events that the "
                "job has counted. Use a new --job, or --allow-late to count them as late events."
            )

    async def _chunks(self, speed: float | None) -> AsyncIterator[tuple[int, int]]:
        times, start, began = self._times, self.done, time.monotonic()
        while start < len(times):
            end = min(start + _CHUNK_EVENTS, len(times))
            if speed:
                due = began + (times[start:end] - times[self.done]) / 1000 / speed
                await asyncio.sleep(max(due[0] - time.monotonic(), _SHORTEST_PAUSE_SECONDS))
                end = start + int(np.searchsorted(due, time.monotonic(), "right"))
            yield start, end
            start = end

    async def _start_sending(
        self, producer: AIOKafkaProducer, partitions: int, start: int, end: int
    ) -> list[asyncio.Future[object]]:
        topic, chunk = self._job.topic("events"), self._events.slice(start, end - start)
        partition_of_row = row_hashes(chunk, ["user"], 0) % partitions
        sends = []
        for partition in np.unique(partition_of_row).tolist():
            rows = np.flatnonzero(partition_of_row == partition)
            batch = producer.create_batch()
            for key, value in self._records(chunk.take(rows), (start + rows).tolist()):
                while batch.append(key=key, value=value, timestamp=None) is None:
                    sends.append(await producer.send_batch(batch, topic, partition=partition))
                    batch = producer.create_batch()
            sends.append(await producer.send_batch(batch, topic, partition=partition))
        return sends

    def _records(self, events: pa.Table, numbers: list[int]) -> list[tuple[bytes, bytes]]:
        encode, size = msgspec.json.Encoder().encode, len(self._times)
        rows = zip(*(events[name].to_pylist() for name in EVENTS.names), numbers, strict=True)
        return [
            (user.encode(), encode(EventRecord(user, item, moment, session, self._run, number, size)))
            for moment, user, item, session, number in rows
        ]
