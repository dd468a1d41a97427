"""Starts and stops the broker's process."""

import base64
import socket
import subprocess
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from string import Template

from streamjob.broker.install import java_command
from streamjob.errors import JobError, UserError

HOST = "127.0.0.1"

_JVM_OPTIONS = ("-Xmx1g", "-Djava.net.preferIPv4Stack=true", "-Dorg.slf4j.simpleLogger.showDateTime=true")
_STARTED = "Kafka Server started"
_START_SECONDS = 180
_STOP_SECONDS = 60


def free_port(wanted: int = 0) -> int:
    """`wanted`, or any port if it is 0."""
    try:
        with socket.create_server((HOST, wanted)) as probe:
            return probe.getsockname()[1]
    except OSError as error:
        raise UserError(
            f"Port {wanted} is not free ({error.strerror}). Choose another with --port."
        ) from None


@contextmanager
def local_broker(port: int, data: Path, more: str = "") -> Iterator[subprocess.Popen[bytes]]:
    """Yields once the broker takes clients, and stops it cleanly afterwards. `data` keeps its topics.

    `more` has lines for Kafka's properties file, which override ours.
    """
    free_port(port)
    java = [*java_command(), *_JVM_OPTIONS]
    _configure(port, data, more)
    log = data / "kafka.log"
    with log.open("wb") as output:
        if not (data / "topics" / "meta.properties").exists():
            cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
            command = [
                "kafka.tools.StorageTool",
                "format",
                "--config=kafka.properties",
                f"--cluster-id={cluster}",
            ]
            if subprocess.call([*java, *command], cwd=data, stdout=output, stderr=output):
                raise failure(data)
        kafka = subprocess.Popen(
            [*java, "kafka.Kafka", "kafka.properties"], cwd=data, stdout=output, stderr=output
        )
    try:
        give_up = time.monotonic() + _START_SECONDS
        while _STARTED not in log.read_text(errors="replace"):
            if kafka.poll() is not None or time.monotonic() > give_up:
                raise failure(data)
            time.sleep(0.1)
        yield kafka
    finally:
        kafka.terminate()
        try:
            kafka.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            kafka.kill()
            kafka.wait()


def failure(data: Path) -> JobError:
    log = data / "kafka.log"
    lines = [
        line
        for line in log.read_text(errors="replace").splitlines()
        if "ERROR" in line or "Exception" in line
    ]
    return JobError("\n".join([f"Kafka failed; its log is {log}.", *lines[:3]]))


def _configure(port: int, data: Path, more: str) -> None:
    data.mkdir(parents=True, exist_ok=True)
    if any(data.iterdir()) and not (data / "kafka.properties").exists():
        raise UserError(f"{data} holds other files. Give --data a new or empty folder.")
    template = Template((files(__package__) / "server.properties").read_text("utf-8") + more)
    (data / "kafka.properties").write_text(template.substitute(port=port, controller_port=free_port()))
