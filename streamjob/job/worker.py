"""A worker: a member of the job's group, which takes whichever roles it is assigned."""

import asyncio
import gc
import logging
import signal
from collections.abc import Callable

import pyarrow as pa

from streamjob.engine.engine import Engine
from streamjob.engine.ordering import in_order
from streamjob.engine.stream import Shard
from streamjob.events import EVENTS
from streamjob.job.aggregator import Aggregator, AggregatorTask
from streamjob.job.clients import producing
from streamjob.job.faust_adapter import Group
from streamjob.job.formats import require_same_settings
from streamjob.job.item_sending import warn_of_missing_items
from streamjob.job.ranker import Ranker, RankerTask
from streamjob.job.sequencing import SequencerTask, read_control
from streamjob.job.task import Task
from streamjob.job.topics import DEFINITIONS, Job, Topics
from streamjob.models import parse_model
from streamjob.settings import Settings

log = logging.getLogger(__name__)


async def run_worker(job: Job, settings: Settings, shards: int, threads: int | None) -> None:
    """Until SIGTERM or SIGINT."""
    models = [parse_model(spec) for spec in settings.models]
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)

    async with Topics(job) as topics:
        for kind in DEFINITIONS:
            await topics.ensure(kind, shards)
    if state := await read_control(job):
        require_same_settings(state.settings, settings)
    await warn_of_missing_items(job, list(settings.models))

    # Before joining the group, so that no partition waits for the compiler.
    sample = pa.Table.from_pylist(
        [{"time": 0, "user": "u", "item": item, "session": ""} for item in "ab"], EVENTS
    )
    Engine(settings, models, threads).process(in_order(sample, settings.seed).to_batches()[0])
    # A fetch makes thousands of short-lived records, and each collection would walk them all.
    gc.freeze()
    gc.set_threshold(200_000)

    async with producing(job) as producer:
        roles: dict[str, Callable[[int], Task]] = {
            job.topic("control"): lambda _: SequencerTask(job, settings, shards),
            job.topic("timeline"): lambda shard: RankerTask(
                job, Ranker(settings, Shard(shard, shards), threads), producer
            ),
            job.topic("outcomes"): lambda _: AggregatorTask(job, Aggregator(job, settings, shards)),
        }
        log.info("Joining the job %r, with %s.", job.name, ", ".join(settings.models))
        await Group(job, roles).run(stop)
    log.info("Stopped.")
