"""Replays a log through Kafka while things go wrong, and compares every window with `streamjob evaluate`.

Each run has a job of its own, and meets every fault once in a seeded order: SIGKILL; SIGKILL while a
checkpoint is being written; a pause beyond the group's timeout; a worker more; a worker less; and a restart
of the broker. As a supervisor would, the script starts a worker again when it exits by itself.
"""

import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import click

from streamjob.broker.server import HOST, free_port, local_broker
from streamjob.sources.log import Reading, read_log

COMMAND = [sys.executable, "-m", "streamjob"]
MODELS = ["-mpopularity:window=1h", "-mtransitions", "-mcircular-buffer", "-mmf"]
SETTINGS = [*MODELS, "--window=1h", "--forget-users=2d", "--forget-items=2d"]
REPLAY_SECONDS, PAUSE_SECONDS, PATIENCE_SECONDS = 45, 10, 200


class Broker(ExitStack):
    def __init__(self, data: Path) -> None:
        super().__init__()
        self.port, self._data = free_port(), data
        self.restart()

    def restart(self) -> None:
        self.close()
        self.enter_context(local_broker(self.port, self._data))


class Run(ExitStack):
    def __init__(self, broker: Broker, folder: Path, seed: int) -> None:
        super().__init__()
        self._broker, self._folder, self._random = broker, folder, random.Random(seed)
        self._job = ["--broker", f"{HOST}:{broker.port}", "--job", f"run-{seed}"]
        self._shards = self._random.choice([1, 2, 4])
        self._workers: list[subprocess.Popen[bytes]] = []
        self._started = 0
        self.notes = [f"{self._shards} shards"]

    def play(self, file: Path, speed: float) -> Path:
        """Returns the job's windows.csv."""
        self.add()
        self.add()
        replay = self._start("replay", file, "--speed", speed)
        self._wait(seconds=self._random.uniform(5, 8))
        for fault in self._random.sample(
            [self.kill, self.kill_writer, self.pause, self.resize, self.restart], 5
        ):
            self.notes.append(fault.__name__)
            fault()
            self._wait(seconds=self._random.uniform(0, 2))
        while self._finish(replay):
            self.notes.append("replay resumed")
            replay = self._start("replay", file)
        if self._finish(self._start("metrics", "--wait", "--out", self._folder)):
            raise click.ClickException("`metrics` failed.")
        return self._folder / "windows.csv"

    def add(self) -> None:
        state = ["--state", self._folder / "state", "--shards", self._shards]
        self._workers.append(self._start("worker", *SETTINGS, *state))

    def kill(self) -> None:
        self._random.choice(self._workers).kill()

    def kill_writer(self) -> None:
        """A worker that is told to stop writes its checkpoints. All are killed as the first file appears."""

        def unfinished() -> set[Path]:
            return set(self._folder.glob("state/*/*/shard-*/*.unfinished-*"))

        for _ in range(20):
            before, give_up = unfinished(), time.monotonic() + 4
            self._random.choice(self._workers).terminate()
            while time.monotonic() < give_up and not unfinished() - before:
                time.sleep(0.001)
            if unfinished() - before:
                for worker in self._workers:
                    worker.kill()
                for worker in self._workers:
                    worker.wait()
                if unfinished() - before:
                    return
            self._wait(seconds=3)
        raise click.ClickException("No worker was caught writing a checkpoint.")

    def pause(self) -> None:
        sleeper = self._random.choice(self._workers)
        sleeper.send_signal(signal.SIGSTOP)
        self._wait(seconds=PAUSE_SECONDS)
        sleeper.send_signal(signal.SIGCONT)

    def resize(self) -> None:
        self.add()
        self._wait(seconds=4)
        self._workers.pop(0).terminate()

    def restart(self) -> None:
        self._broker.restart()

    def _start(self, name: str, *arguments: object) -> subprocess.Popen[bytes]:
        self._started += 1
        with (self._folder / f"{self._started}-{name}.log").open("w") as log:
            process = subprocess.Popen(
                [*COMMAND, name, *self._job, *map(str, arguments)], stdout=log, stderr=log
            )
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def _finish(self, process: subprocess.Popen[bytes]) -> int:
        self._wait(PATIENCE_SECONDS, lambda: process.poll() is not None)
        if process.returncode is None:
            raise click.ClickException(f"The job is stuck, after {', '.join(self.notes)}.")
        return process.returncode

    def _wait(self, seconds: float, is_over: Callable[[], bool] = lambda: False) -> None:
        end = time.monotonic() + seconds
        while time.monotonic() < end and not is_over():
            for worker in [worker for worker in self._workers if worker.poll() is not None]:
                self._workers.remove(worker)
                self.add()
            time.sleep(0.05)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--runs", type=click.IntRange(min=1), default=20)
@click.option("--seed", default=0, help="Of the first run.")
def main(file: Path, runs: int, seed: int) -> None:
    folder, log = Path(tempfile.mkdtemp(prefix="streamjob-faults-")), read_log(file, Reading(), 0)
    click.echo(f"The logs are in {folder}, which is removed if all goes well.")
    speed = (log.time_at(len(log) - 1) - log.time_at(0)) / 1000 / REPLAY_SECONDS
    subprocess.run([*COMMAND, "evaluate", file, *SETTINGS, "--out", folder], check=True, capture_output=True)
    with Broker(folder / "kafka") as broker:
        for number in range(seed, seed + runs):
            began = time.monotonic()
            (folder / str(number)).mkdir()
            with Run(broker, folder / str(number), number) as run:
                windows = run.play(file, speed).read_text()
            if windows != (folder / "windows.csv").read_text():
                raise click.ClickException(f"Run {number} gave other figures, after {', '.join(run.notes)}.")
            seconds, rows = time.monotonic() - began, windows.count("\n") - 1
            click.echo(
                f"Run {number}: all {rows} rows are equal, in {seconds:.0f} s; {', '.join(run.notes)}."
            )
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
