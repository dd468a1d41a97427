"""How fast one worker drains a backlog of JSON events, beside a plain Faust agent on the same broker."""

import asyncio
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import click
from confluent_kafka import Producer

from benchmarks.cluster import COUNTING_MODELS, cluster, command
from streamjob.job.replay import Replayer
from streamjob.job.results import input_ends, read_figures, wait_for
from streamjob.job.topics import Job, Topics
from streamjob.sources.log import Log, Reading, read_log

PLAIN_EVENTS = 100_000


async def create_events_topic(job: Job) -> None:
    async with Topics(job) as topics:
        await topics.ensure("events")


def send_live(job: Job, log: Log) -> None:
    """As a site would: an independent client, keyed by user, with no compression."""
    asyncio.run(create_events_topic(job))
    producer = Producer({"bootstrap.servers": job.broker, "enable.idempotence": True, "linger.ms": 50})
    for batch in log.batches():
        for event in batch.to_pylist():
            producer.produce(job.topic("events"), json.dumps(event), event["user"])
        producer.flush()


def send_replay(job: Job, log: Log) -> None:
    asyncio.run(Replayer(job, log, None).send(None, lambda _: None))


def drain(job: Job, events: int, models: tuple[str, ...]) -> tuple[float, float]:
    """Events a second until the metric topic covers all: from joining the group, and from the launch."""
    ends = asyncio.run(input_ends(job))
    launched = time.perf_counter()
    with subprocess.Popen(
        command("worker", job, *(f"-m{spec}" for spec in models)), stderr=subprocess.PIPE, text=True
    ) as worker:
        try:
            next(line for line in worker.stderr if line.startswith("Joining"))
            joined = time.perf_counter()
            asyncio.run(wait_for(job, ends, 600, lambda _: None))
            done = time.perf_counter()
        finally:
            worker.terminate()
    tally, _ = asyncio.run(read_figures(job, range(2**62)))
    if tally.summary()["events"] != events:
        raise click.ClickException(f"The job counted {tally.summary()['events']} events of {events}.")
    return events / (done - joined), events / (done - launched)


def plain_agent(source: Job, events: int) -> float:
    target = Job(source.broker, f"{source.name}-copy")
    asyncio.run(create_events_topic(target))
    script = Path(__file__).with_name("plain_faust_agent.py")
    arguments = [
        source.broker,
        source.topic("events"),
        target.topic("events"),
        str(min(events - 1, PLAIN_EVENTS)),
    ]
    return float(subprocess.run([sys.executable, script, *arguments], capture_output=True, check=True).stdout)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option("-m", "models", multiple=True, default=COUNTING_MODELS)
@click.option("--runs", type=click.IntRange(min=1), default=3)
def main(file: Path, models: tuple[str, ...], runs: int) -> None:
    log = read_log(file, Reading(), seed=0)
    rates: dict[str, list[tuple[float, float]]] = {"live": [], "replayed": []}
    plain = []
    with cluster() as (broker, _):
        for run in range(runs):
            for kind, send in (("live", send_live), ("replayed", send_replay)):
                job = Job(broker, f"{kind}-{run}")
                send(job, log)
                rates[kind].append(drain(job, len(log), models))
            plain.append(plain_agent(Job(broker, f"live-{run}"), len(log)))

    yardstick = statistics.median(plain)
    print("| backlog | events/s | range | with start-up | times the plain agent |\n|---|--:|--:|--:|--:|")
    print(f"| plain Faust agent | {yardstick:,.0f} | {min(plain):,.0f} to {max(plain):,.0f} | | 1 |")
    for kind, measured in rates.items():
        joined, launched = ([round(rate, -3) for rate in column] for column in zip(*measured, strict=True))
        print(
            f"| {kind} events | {statistics.median(joined):,.0f} | {min(joined):,.0f} to {max(joined):,.0f} "
            f"| {statistics.median(launched):,.0f} | {statistics.median(joined) / yardstick:.1f} |"
        )


if __name__ == "__main__":
    main()
