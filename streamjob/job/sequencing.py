"""Runs the sequencer against Kafka."""

import time

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.errors import OffsetOutOfRangeError

from streamjob.errors import JobError
from streamjob.job import intake
from streamjob.job.clients import (
    commit_all,
    deadline,
    new_producer,
    partitions_of,
    read_last,
    reading,
    stop_producer,
)
from streamjob.job.formats import ControlRecord, require_same_settings
from streamjob.job.inbox import Inbox
from streamjob.job.sequencer import Sequencer
from streamjob.job.topics import Job
from streamjob.settings import Settings


async def read_control(job: Job) -> ControlRecord | None:
    async with reading(job, "control") as consumer:
        value = await read_last(consumer)
    return ControlRecord.decode(value) if value else None


async def run_sequencer(job: Job, settings: Settings, shards: int) -> None:
    """Until cancelled. A transaction that is cut short is aborted when the next sequencer starts."""
    producer = new_producer(job, "sequencer")
    try:
        async with deadline():
            # Starting fences the previous sequencer. Only after that is its last state final.
            await producer.start()
            state = await read_control(job) or ControlRecord(settings=settings.as_dict())
        if state.frames:
            require_same_settings(state.settings, settings)
        async with reading(job, "events") as consumer:
            await _sequence(job, Sequencer(job, shards, state, time.monotonic()), consumer, producer)
    except OffsetOutOfRangeError as error:
        raise JobError(
            f"Kafka's retention removed events before the job had read them ({error}). "
            "Its figures would have a gap; start a new job with --job NAME."
        ) from None
    finally:
        await stop_producer(producer)


async def _sequence(
    job: Job, sequencer: Sequencer, consumer: AIOKafkaConsumer, producer: AIOKafkaProducer
) -> None:
    partitions: list[TopicPartition] = []
    while True:
        current = partitions_of(consumer, job.topic("events"))
        if len(current) > len(partitions):
            partitions = current
            await _assign(consumer, partitions, sequencer.inboxes)
        await _fetch(consumer, dict(zip(partitions, sequencer.inboxes, strict=True)))
        if records := sequencer.step(time.monotonic()):
            # Tools that show lag read these offsets; the job itself reads those in its state.
            offsets = dict(zip(partitions, sequencer.state.coverage.offsets, strict=True))
            await commit_all(producer, records, offsets, f"{job.name}.sequencer")


async def _assign(consumer: AIOKafkaConsumer, partitions: list[TopicPartition], inboxes: list[Inbox]) -> None:
    """Read all partitions, which at the start and after a resize include new ones."""
    earliest = await consumer.beginning_offsets(partitions)
    inboxes += [Inbox(partition.partition, earliest[partition]) for partition in partitions[len(inboxes) :]]
    consumer.assign(partitions)
    for partition, inbox in zip(partitions, inboxes, strict=True):
        consumer.seek(partition, inbox.fetched_to)


async def _fetch(consumer: AIOKafkaConsumer, inboxes: dict[TopicPartition, Inbox]) -> None:
    for partition, inbox in inboxes.items():
        if await consumer.position(partition) != inbox.fetched_to:
            consumer.seek(partition, inbox.fetched_to)
        (consumer.pause if inbox.is_full else consumer.resume)(partition)
    waiting = any(len(inbox.rows) for inbox in inboxes.values())
    fetched = await consumer.getmany(timeout_ms=10 if waiting else 500)
    for partition, inbox in inboxes.items():
        if partition in fetched:
            inbox.add(intake.parse(fetched[partition], time.monotonic()))
        inbox.fetched_to = await consumer.position(partition)
        inbox.end = consumer.last_stable_offset(partition)


class SequencerTask:
    """Whoever is assigned the one partition of `control` runs the sequencer."""

    def __init__(self, job: Job, settings: Settings, shards: int) -> None:
        self._arguments = job, settings, shards

    async def apply(self, offset: int, value: bytes, committed: bool) -> None:
        """The records are the sequencer's own, and it reads the last when it starts."""

    async def run(self) -> None:
        await run_sequencer(*self._arguments)
