"""A local broker and workers, for the benchmarks of the job."""

import asyncio
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from streamjob.broker.server import HOST, free_port, local_broker
from streamjob.job.clients import read_last, reading
from streamjob.job.formats import ProgressRecord
from streamjob.job.topics import Job

COUNTING_MODELS = ("popularity", "transitions", "circular-buffer")


@contextmanager
def cluster() -> Iterator[tuple[str, Path]]:
    """The broker's address, and a folder."""
    with tempfile.TemporaryDirectory() as folder, local_broker(port := free_port(), Path(folder, "kafka")):
        yield f"{HOST}:{port}", Path(folder)


def command(name: str, job: Job, *arguments: object) -> list[str]:
    return [
        sys.executable,
        "-m",
        "streamjob",
        name,
        "--broker",
        job.broker,
        "--job",
        job.name,
        *map(str, arguments),
    ]


@contextmanager
def worker(job: Job, *arguments: object) -> Iterator[subprocess.Popen[str]]:
    """Yields once it has joined the group."""
    with subprocess.Popen(command("worker", job, *arguments), stderr=subprocess.PIPE, text=True) as process:
        try:
            if not any("Working on" in line for line in process.stderr or ()):
                raise RuntimeError("the worker stopped")
            yield process
        finally:
            process.kill()


class Progress(NamedTuple):
    events: int  # in the published figures
    covered: int  # input records that every shard has dealt with


def progress(job: Job) -> Progress:
    async def read() -> bytes | None:
        async with reading(job, "metrics") as consumer:
            return await read_last(consumer)

    if not (last := asyncio.run(read())):
        return Progress(0, 0)
    record = ProgressRecord.decode(last)
    return Progress(record.summary["events"], sum(record.coverage.offsets))
