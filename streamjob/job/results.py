"""Reads a job's figures and outcomes back from Kafka."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from itertools import zip_longest
from typing import Any

import msgspec
import pyarrow as pa

from streamjob.engine.outcomes import slot_names
from streamjob.errors import JobError, UserError
from streamjob.job.aggregator import Turnstile
from streamjob.job.clients import read_all, read_ends, read_last, reading
from streamjob.job.formats import OutcomesRecord, ProgressRecord
from streamjob.job.topics import Job, Topics, topic_exists
from streamjob.metrics.tally import Tally
from streamjob.metrics.usage import COSTS, EXPOSURE
from streamjob.settings import Settings
from streamjob.times import ALL_TIME

_POLL_SECONDS = 0.1
_QUIET_SECONDS = 20

log = logging.getLogger(__name__)


async def input_ends(job: Job) -> list[int]:
    """Where `items` ends now, then each partition of `events`."""
    if not (ends := await read_ends(job, "events")):
        raise _no_job(job)
    return [sum(await read_ends(job, "items")), *ends]


async def wait_for(job: Job, ends: list[int], timeout: float | None, report: Callable[[int], None]) -> None:
    """Until the figures account for all input below `ends`."""
    began = moved_at = time.monotonic()
    done = 0
    async for progress in _progress(job):
        offsets = [progress.coverage.items_offset, *progress.coverage.offsets] if progress else []
        covered = sum(min(pair) for pair in zip_longest(offsets, ends, fillvalue=0))
        if progress and covered == sum(ends):
            return
        now = time.monotonic()
        if covered > done:
            done, moved_at = covered, now
            report(done)
        if timeout is not None and now - began > timeout:
            raise JobError(
                f"After {timeout:g} s the job has covered {done:,} of {sum(ends):,} input records."
            )
        if now - moved_at > _QUIET_SECONDS:
            log.warning(
                "Still waiting, at %s of %s records. Is a worker running?", f"{done:,}", f"{sum(ends):,}"
            )
            moved_at = now


async def _progress(job: Job) -> AsyncIterator[ProgressRecord | None]:
    async with Topics(job) as topics:
        while not await topics.exists("metrics"):
            yield None
            await asyncio.sleep(_POLL_SECONDS)
    async with reading(job, "metrics") as consumer:
        while True:
            last = await read_last(consumer)
            yield ProgressRecord.decode(last) if last else None
            await asyncio.sleep(_POLL_SECONDS)


async def read_figures(job: Job, period: range) -> tuple[Tally, ProgressRecord]:
    """The published counts of the windows that start in `period`, and the job's progress."""
    if not await topic_exists(job, "metrics"):
        raise _no_job(job)
    latest, last = {}, None
    async for record in read_all(job, "metrics"):
        latest[record.key] = last = record.value
    if last is None:
        raise _no_job(job)
    progress = ProgressRecord.decode(last)
    tally = Tally(Settings.load(**progress.settings))
    models = progress.summary["models"]
    tally.diverged[:] = [row["diverged"] for row in models]
    for name in COSTS + EXPOSURE:
        known = name in COSTS or period == ALL_TIME  # the others cannot be split by window
        tally.more_columns[name] = pa.array([row.get(name) if known else None for row in models])
    for window in map(msgspec.json.decode, latest.values()):
        if (
            window["kind"] == "window"
            and window["config"] == progress.config
            and window["window_start"] in period
        ):
            tally.put(window)
    return tally, progress


async def read_outcomes(job: Job, period: range) -> AsyncIterator[list[dict[str, Any]]]:
    """Batches of rows like those of outcomes.parquet, for the events in `period`."""
    if not await topic_exists(job, "outcomes"):
        raise _no_job(job)
    turnstile = Turnstile()
    async for message in read_all(job, "outcomes"):
        if not turnstile.admits(OutcomesRecord.decode(message.value)):
            continue
        record = msgspec.json.decode(message.value)
        for model in record["models"]:
            slots, nulls = model["recommended"], [None] * len(record["time"])
            columns = {
                **{
                    name: record[name]
                    for name in ("position", "time", "user", "item", "session_start", "new_session")
                },
                "returning": record.get("returning", nulls),
                "model": [model["model"]] * len(nulls),
                "ranked": record["ranked"],
                "rank": model["rank"],
                **dict(zip(slot_names(len(slots)), slots or [nulls], strict=True)),
                **{name: model[name] if slots else nulls for name in ("success", "first_success")},
            }
            rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
            yield [row for row in rows if row["time"] in period]


def _no_job(job: Job) -> UserError:
    return UserError(
        f"The job {job.name!r} has no results at {job.broker}. Check --job, or start `streamjob worker`."
    )
