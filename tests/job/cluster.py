"""Drives a job as users do: through the commands, and through a Kafka client that is not ours."""

import json
import subprocess
import time

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition

from tests.helpers import COMMAND, command


def eventually(condition, seconds=90):
    give_up = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.05)
    return result


class Process(subprocess.Popen):
    def __init__(self, log, *arguments):
        self.log = log
        with log.open("w") as output:
            super().__init__([*COMMAND, *map(str, arguments)], stdout=output, stderr=output)

    def says(self, text):
        eventually(lambda: text in self.log.read_text() or self.poll() is not None)
        assert text in self.log.read_text()
        return self


class RunningJob:
    def __init__(self, broker, name, folder):
        self.broker, self.name, self.folder, self.workers = broker, name, folder, []
        self.flags = ["--broker", broker, "--job", name]

    def command(self, name, *arguments, status=0):
        return command(name, *self.flags, *arguments, status=status)

    def start(self, name, *arguments):
        self.workers.append(Process(self.folder / f"{len(self.workers)}.log", name, *self.flags, *arguments))
        return self.workers[-1]

    def worker(self, *arguments):
        return self.start("worker", *arguments).says("Working on")

    def figures(self, *arguments):
        return json.loads(self.command("metrics", "--json", "--wait", "--timeout", 150, *arguments).stdout)

    def produce(self, values, partition=None, kind="events", **options):
        """Events as dicts, or raw values."""
        failures = []
        producer = Producer({"bootstrap.servers": self.broker, "enable.idempotence": True, **options})
        for value in values:
            key, encoded = (
                (str(value.get("user", value["item"])), json.dumps(value))
                if isinstance(value, dict)
                else (None, value)
            )
            place = -1 if partition is None else partition
            producer.produce(
                f"{self.name}.{kind}", encoded, key, place, lambda error, _: failures.append(error)
            )
        assert producer.flush(60) == 0
        assert not any(failures)

    def consume(self, kind):
        """The keys and JSON values of a topic's first partition."""
        consumer = Consumer(
            {"bootstrap.servers": self.broker, "group.id": "tests", "enable.partition.eof": True}
        )
        partition = TopicPartition(f"{self.name}.{kind}", 0, OFFSET_BEGINNING)
        _, end = consumer.get_watermark_offsets(partition, timeout=60)
        consumer.assign([partition])
        records = []
        while (message := consumer.poll(60)).offset() < end and not message.error():
            records.append((message.key(), json.loads(message.value())))
        assert not message.error() or message.error().code() == KafkaError._PARTITION_EOF
        consumer.close()
        return records
