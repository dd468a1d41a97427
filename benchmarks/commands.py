"""Wall time of whole commands: start-up, and generated logs that nothing was tuned on."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

import click

LOGS = {
    "small.csv": "--events 1000",
    "million.csv": "--events 1000000 --users 100000 --items 10000",
    "ten-million.parquet": "--events 10000000 --users 70000 --items 10000 --days 5000",
    "wide-catalogue.parquet": "--events 2000000 --users 500000 --items 1000000 --days 1000",
    "one-user.parquet": "--events 100000 --users 1 --items 100000 --days 100",
}


@click.command(help=__doc__)
@click.argument("names", type=click.Choice(list(LOGS)), nargs=-1)
def main(names: tuple[str, ...]) -> None:
    logs = {name: LOGS[name] for name in ("small.csv", *(names or LOGS))}
    with tempfile.TemporaryDirectory() as folder:

        def seconds(arguments: str) -> float:
            began = time.perf_counter()
            command = [sys.executable, "-m", "streamjob", *arguments.split()]
            environment = os.environ | {"NUMBA_CACHE_DIR": folder}
            subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
            return time.perf_counter() - began

        for name, arguments in logs.items():
            seconds(f"generate {name} {arguments}")
        print("| command | generated with | seconds |\n|---|---|--:|")
        print(f"| `evaluate small.csv`, first run | | {seconds('evaluate small.csv'):.2f} |")
        commands = {"--help": ""} | {f"evaluate {name}": f"`{how}`" for name, how in logs.items()}
        for command, note in commands.items():
            runs = 5 if command in ("--help", "evaluate small.csv") else 1
            median = statistics.median(seconds(command) for _ in range(runs))
            print(f"| `{command}` | {note} | {median:.2f} |", flush=True)


if __name__ == "__main__":
    main()
