"""Wall time and peak memory of reading large generated logs. It needs about 15 GB of temporary disk."""

import os
import subprocess
import sys
import tempfile
import time

import click

READ = "from streamjob.sources.log import Reading, read_log; read_log('mixed.csv', Reading({}), 0, True)"
MIX = (
    "import duckdb; duckdb.sql(\"copy (from 'ten.parquet' order by hash(user, item, time)) to 'mixed.csv'\")"
)
SIZES = "--users 1000000 --items 100000 --days 1000"


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option(
    "--events", type=click.IntRange(min=10), default=100_000_000, help="The CSV has a tenth of them."
)
def main(events: int) -> None:
    with tempfile.TemporaryDirectory() as folder:

        def measure(*arguments: str) -> str:
            began = time.perf_counter()
            process = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                raise click.ClickException(f"{arguments} failed.")
            peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
            return f"{time.perf_counter() - began:.1f} | {peak / 1e9:.2f} | {os.getloadavg()[0]:.1f}"

        def command(arguments: str) -> str:
            return measure("-m", "streamjob", *arguments.split())

        def report(task: str, count: int, figures: str) -> None:
            print(f"| {task} | {count:,} | {figures} |", flush=True)

        command(f"generate small.csv --events 1000 {SIZES}")
        command("evaluate small.csv -m popularity")  # compiles the kernels
        command(f"generate ten.parquet --events {events // 10} {SIZES}")
        measure("-c", MIX)
        print("| task | events | seconds | peak GB | load |\n|---|--:|--:|--:|--:|")
        report("read and order a CSV in random order", events // 10, measure("-c", READ.format("")))
        filters = "session_starts=True, min_item_count=10, shuffle=True"
        report("the same, with every filter", events // 10, measure("-c", READ.format(filters)))
        command(f"generate large.parquet --events {events} {SIZES}")
        evaluate = "evaluate large.parquet -m popularity --out results"
        report(f"`{evaluate}`", events, command(evaluate))


if __name__ == "__main__":
    main()
