"""Runs the sequencer against Kafka."""

import asyncio
import time
from dataclasses import dataclass

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.errors import OffsetOutOfRangeError

from streamjob.errors import JobError
from streamjob.job import intake
from streamjob.job.clients import commit_all, deadline, partitions_of, producing, read_last, reading
from streamjob.job.formats import ControlRecord, require_same_settings
from streamjob.job.inbox import Inbox
from streamjob.job.item_inbox import ItemInbox
from streamjob.job.sequencer import Sequencer
from streamjob.job.task import Task
from streamjob.job.topics import Job
from streamjob.settings import Settings

# Few enough that their Python objects stay in the CPU's cache, and other work gets its turns.
_RECORDS_AT_ONCE = 2048


async def read_control(job: Job) -> ControlRecord | None:
    async with reading(job, "control") as consumer:
        value = await read_last(consumer)
    return ControlRecord.decode(value) if value else None


@dataclass
class SequencerTask(Task):
    """Whoever is assigned the one partition of `control` runs the sequencer."""

    job: Job
    settings: Settings
    shards: int

    async def run(self) -> None:
        """Until cancelled. A transaction that is cut short is aborted when the next sequencer starts."""
        async with producing(self.job, "sequencer") as producer:
            # The previous sequencer's last state is final only now that it is fenced.
            async with deadline():
                state = await read_control(self.job)
            if state:
                require_same_settings(state.settings, self.settings)
            state = state or ControlRecord(settings=self.settings.as_dict())
            try:
                async with reading(self.job, "events") as consumer, reading(self.job, "items") as items:
                    sequencer = Sequencer(self.job, self.shards, state, time.monotonic())
                    await _sequence(self.job, sequencer, consumer, items, producer)
            except OffsetOutOfRangeError as error:
                raise JobError(
                    f"Kafka's retention removed input before the job had read them ({error}). "
                    "Its figures would have a gap; start a new job with --job NAME."
                ) from None


async def _sequence(
    job: Job,
    sequencer: Sequencer,
    consumer: AIOKafkaConsumer,
    items: AIOKafkaConsumer,
    producer: AIOKafkaProducer,
) -> None:
    partitions: list[TopicPartition] = []
    (items_partition,) = items.assignment()
    earliest = await items.beginning_offsets([items_partition])
    items.seek(items_partition, sequencer.items.fetched_to or earliest[items_partition])
    while True:
        current = partitions_of(consumer, job.topic("events"))
        if len(current) > len(partitions):
            partitions = current
            await _assign(consumer, partitions, sequencer.inboxes)
        await _fetch(consumer, dict(zip(partitions, sequencer.inboxes, strict=True)))
        await _fetch_items(items, sequencer.items)
        if records := sequencer.step(time.monotonic()):
            # Tools that show lag read these offsets; the job itself reads those in its state.
            offsets = dict(zip(partitions, sequencer.state.coverage.offsets, strict=True))
            offsets[items_partition] = sequencer.state.coverage.items_offset
            await commit_all(producer, records, offsets, f"{job.name}.sequencer")


async def _assign(consumer: AIOKafkaConsumer, partitions: list[TopicPartition], inboxes: list[Inbox]) -> None:
    """Read all partitions, which at the start and after a resize include new ones."""
    earliest = await consumer.beginning_offsets(partitions)
    inboxes += [Inbox(partition.partition, earliest[partition]) for partition in partitions[len(inboxes) :]]
    consumer.assign(partitions)
    for partition, inbox in zip(partitions, inboxes, strict=True):
        consumer.seek(partition, inbox.fetched_to)


async def _fetch(consumer: AIOKafkaConsumer, inboxes: dict[TopicPartition, Inbox]) -> None:
    """Wait briefly for records, then take all that have arrived and that the inboxes have room for."""
    for partition, inbox in inboxes.items():
        if await consumer.position(partition) != inbox.fetched_to:
            consumer.seek(partition, inbox.fetched_to)
    wait_ms = 10 if any(len(inbox.rows) for inbox in inboxes.values()) else 500
    while hungry := [partition for partition, inbox in inboxes.items() if not inbox.is_full]:
        fetched = await consumer.getmany(*hungry, timeout_ms=wait_ms, max_records=_RECORDS_AT_ONCE)
        for partition, records in fetched.items():
            inboxes[partition].add(intake.parse(records, time.monotonic()))
        if sum(map(len, fetched.values())) < _RECORDS_AT_ONCE:
            break
        wait_ms = 0
        await asyncio.sleep(0)
    else:
        await asyncio.sleep(0.01)
    for partition, inbox in inboxes.items():
        inbox.fetched_to = await consumer.position(partition)
        inbox.end = consumer.last_stable_offset(partition)


async def _fetch_items(consumer: AIOKafkaConsumer, inbox: ItemInbox) -> None:
    """Up to where the topic ends now, which is past all that was sent before the events in hand."""
    (partition,) = consumer.assignment()
    async with deadline():
        end = (await consumer.end_offsets([partition]))[partition]
    while await consumer.position(partition) < end and not inbox.is_full:
        inbox.add((await consumer.getmany(timeout_ms=20, max_records=_RECORDS_AT_ONCE)).get(partition, ()))
    inbox.fetched_to = await consumer.position(partition)
