"""What each shard costs; or, with --kill-at, how soon outcomes advance again after a worker is killed."""

import asyncio
import json
import math
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import click
import msgspec

from benchmarks.cluster import cluster, command, progress, worker
from streamjob.engine.engine import Engine
from streamjob.engine.stream import Shard
from streamjob.job.clients import reading
from streamjob.job.topics import Job
from streamjob.models import parse_model
from streamjob.settings import Settings
from streamjob.sources.log import Log, Reading, read_log

SHARDS = (1, 2, 4)
EVENTS_PER_SECOND = 20_000


def shard_costs(log: Log, settings: Settings, shards: int) -> str:
    """Of the first shard's engine. The users' memory is what goes when all of them are forgotten."""
    engine = Engine(settings, [parse_model(spec) for spec in settings.models], 1, Shard(0, shards))
    began = time.process_time()
    ranked = sum(len(outcomes) for batch in log.batches() for outcomes in engine.process(batch))
    seconds, users = time.process_time() - began, engine.stream.users.total
    engine.erase(engine.stream.users.texts()[:1].to_pylist())
    engine.forget(0, 0)  # a sweep leaves no spare room
    whole = sum(array.nbytes for array in engine.arrays().values())
    engine.forget(2**62, 0)
    of_users = whole - sum(array.nbytes for array in engine.arrays().values())
    return f"{ranked:,} | {seconds:.1f} | {whole / 1e6:,.0f} | {of_users / users:,.0f}"


def figures(job: Job, file: Path, models: list[str], shards: int) -> list[dict[str, object]]:
    with worker(job, *models, "--shards", shards):
        subprocess.run(command("replay", job, file), check=True, capture_output=True)
        printed = subprocess.check_output(command("metrics", job, "--wait", "--json"))
    return [row | {"seconds": None, "state_bytes": None} for row in json.loads(printed)["models"]]


def recovery_seconds(job: Job, file: Path, log: Log, flags: list[object], kill_at: int) -> float:
    """Two workers have a shard each. From killing the first until both have new outcomes."""
    speed = (log.time_at(len(log) - 1) - log.time_at(0)) / 1000 / (len(log) / EVENTS_PER_SECOND)
    with ExitStack() as stack:
        first, _ = (stack.enter_context(worker(job, *flags, "--shards", 2)) for _ in range(2))
        replay = stack.enter_context(
            subprocess.Popen(command("replay", job, file, "--speed", speed), stderr=subprocess.DEVNULL)
        )
        stack.callback(replay.kill)
        while progress(job).covered < kill_at:
            time.sleep(0.2)
        return asyncio.run(seconds_to_new_outcomes(job, first.kill))


class Stamp(msgspec.Struct):
    shard: int
    frame: int


async def seconds_to_new_outcomes(job: Job, kill: Callable[[], None]) -> float:
    """Until each shard has sent a frame beyond all that it had sent by two seconds after the kill."""
    latest: dict[int, int] = {}
    advanced: set[int] = set()
    killed = math.inf
    async with reading(job, "outcomes") as consumer:
        await consumer.seek_to_end()
        async for record in consumer:
            stamp = msgspec.json.decode(record.value, type=Stamp)
            if time.monotonic() < killed + 2:
                latest[stamp.shard] = stamp.frame
                if len(latest) == 2 and killed == math.inf:
                    kill()
                    killed = time.monotonic()
            elif stamp.frame > latest[stamp.shard]:
                advanced.add(stamp.shard)
                if len(advanced) == 2:
                    break
    return time.monotonic() - killed


@click.command(help=__doc__)
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option("-m", "specs", multiple=True, help="[default: the default models]")
@click.option("--kill-at", "shares", type=click.FloatRange(0, 0.8), multiple=True, help="A share of the log.")
def main(file: Path, specs: tuple[str, ...], shares: tuple[float, ...]) -> None:
    log, settings = read_log(file, Reading(), 0), Settings.load(models=specs or None)
    models = [f"-m{spec}" for spec in settings.models]
    with cluster() as (broker, folder):
        for share in shares:
            job, flags = Job(broker, f"recovery-{int(100 * share)}"), [*models, "--state", folder / "state"]
            seconds = recovery_seconds(job, file, log, flags, int(share * len(log)))
            print(
                f"Killed at {share:.0%} of the log: outcomes advance again after {seconds:.1f} s.", flush=True
            )
        if shares:
            return
        print("| shards | events ranked by one | its CPU seconds | its state, MB | bytes a user |")
        for shards in SHARDS:
            print(f"| {shards} | {shard_costs(log, settings, shards)} |", flush=True)
        first, *others = (figures(Job(broker, f"shards-{shards}"), file, models, shards) for shards in SHARDS)
        print(
            "The figures on Kafka are",
            "identical." if all(other == first for other in others) else "DIFFERENT.",
        )


if __name__ == "__main__":
    main()
