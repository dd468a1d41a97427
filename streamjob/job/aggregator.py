"""Adds up the outcomes of all shards, and publishes the figures."""

import asyncio
from collections import defaultdict

import msgspec
import numpy as np
import pyarrow as pa

from streamjob.engine.outcomes import Costs, Marks
from streamjob.errors import JobError
from streamjob.job.clients import Record, commit_all, deadline, producing, read_last, reading
from streamjob.job.formats import VERSION, Coverage, OutcomesRecord, ProgressRecord
from streamjob.job.task import Task
from streamjob.job.topics import Job
from streamjob.metrics.tally import Tally
from streamjob.settings import Settings

_PUBLISH_SECONDS = 0.2


class Turnstile:
    """Lets each shard's records through once and in order. A ranker that restarts may repeat some."""

    def __init__(self) -> None:
        self.expected: dict[int, tuple[int, int]] = defaultdict(lambda: (0, 0))  # by shard: frame, part

    def admits(self, record: OutcomesRecord) -> bool:
        if (record.frame, record.part) != self.expected[record.shard]:
            return False
        self.expected[record.shard] = (
            (record.frame + 1, 0) if record.last else (record.frame, record.part + 1)
        )
        return True


class Aggregator:
    def __init__(self, job: Job, settings: Settings, shards: int) -> None:
        self.offset = 0  # of the next record of `outcomes`
        self._topic = job.topic("metrics")
        self._tally = Tally(settings)
        self._turnstile = Turnstile()
        self._coverage = [Coverage() for _ in range(shards)]
        self._dropped = 0
        self._changed_at: dict[int, int] = {}  # by window: the offset that last changed it

    def add(self, offset: int, value: bytes) -> None:
        if offset != self.offset:
            raise JobError(
                f"The aggregator needs offset {self.offset} of the outcomes, which go on at {offset}. "
                "Records have been removed from them; start a new job with --job NAME."
            )
        record = OutcomesRecord.decode(value)
        if record.config != self._tally.settings.id:
            raise JobError(
                "The job runs with other settings than this worker's. Start it again to see which."
            )
        self.offset += 1
        if self._turnstile.admits(record):
            self._changed_at |= dict.fromkeys(self._tally.add(_marks(record)), offset)
            self._dropped += record.dropped
            if record.seconds:
                self._tally.usage.add(
                    Costs(record.seconds, record.state_bytes), record.exposure, record.shard
                )
            if record.last:
                self._coverage[record.shard] = record.coverage

    def updates(self, published_offset: int) -> list[Record]:
        """The windows that have changed since that offset was published, then the progress."""
        settings = self._tally.settings
        changed = [start for start, offset in self._changed_at.items() if offset >= published_offset]
        self._changed_at.clear()
        config = settings.id
        stamp = {"version": VERSION, "kind": "window", "config": config}
        values = {
            f"{window['model']}/{window['window_start']}": msgspec.json.encode(stamp | window)
            for window in self._tally.records(changed)
        }
        slowest = min(range(len(self._coverage)), key=self._turnstile.expected.__getitem__)
        values["progress"] = ProgressRecord(
            config=config,
            settings=settings.as_dict(),
            coverage=self._coverage[slowest],
            dropped=self._dropped,
            outcomes_offset=self.offset,
            summary=self._tally.summary(),
        ).encode()
        return [Record(self._topic, value, f"{config}/{key}".encode()) for key, value in values.items()]


def _marks(record: OutcomesRecord) -> Marks:
    models = record.models
    return Marks(
        time=np.array(record.time, np.int64),
        ranked=np.array(record.ranked, np.bool_),
        tied=np.array(record.tied, np.bool_),
        new_session=np.array(record.new_session, np.bool_),
        session_start=np.array(record.session_start, np.int64),
        # Early records lack these. All their users are then in one group, which gives no interval.
        returning=np.array(record.returning or [False] * len(record.time), np.bool_),
        group=np.array(record.group or [0] * len(record.time), np.uint8),
        rank=np.array([pa.array(model.rank, pa.int32()).fill_null(0) for model in models]),
        success=np.array([model.success for model in models], np.bool_),
        first_success=np.array([model.first_success for model in models], np.bool_),
        diverged=np.array([model.diverged for model in models]),
    )


class AggregatorTask(Task):
    """The aggregator on the one partition of `outcomes`."""

    def __init__(self, job: Job, aggregator: Aggregator) -> None:
        self._job = job
        self._aggregator = aggregator

    async def apply(self, offset: int, value: bytes, committed: bool) -> None:
        self._aggregator.add(offset, value)

    async def run(self) -> None:
        """Publish until cancelled. Nothing goes out until the last aggregator's figures are overtaken."""
        async with producing(self._job, "aggregator") as producer:
            async with deadline(), reading(self._job, "metrics") as consumer:
                last = await read_last(consumer)
            published = ProgressRecord.decode(last).outcomes_offset if last else 0
            while True:
                if (offset := self._aggregator.offset) > published:
                    await commit_all(producer, self._aggregator.updates(published))
                    published = offset
                await asyncio.sleep(_PUBLISH_SECONDS)
