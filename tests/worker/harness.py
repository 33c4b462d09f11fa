"""Real worker processes on real Kafka, and the means to feed and watch them."""

import itertools
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource, NewTopic

from streams.api import Pipeline
from tests.services import children


def eventually(check, seconds=90):
    """Waits until `check` returns something true without failing an assertion, and returns that."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            result = check()
            assert result, f"not within {seconds} s"
            return result
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(0.1)


class Worker:
    def __init__(self, command, folder, log):
        self.log_file = log
        with log.open("wb") as output:
            self.process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output, start_new_session=True)

    @property
    def log(self):
        return self.log_file.read_text()

    def wait_for(self, text, seconds=90):
        def has_said_it():
            ended = self.process.poll() is not None
            if ended and text not in self.log:
                raise RuntimeError(f"the worker has ended:\n{self.log}")
            return text in self.log

        try:
            eventually(has_said_it, seconds)
        except AssertionError:
            self.wait(seconds=0)
            raise
        return self

    def ready(self):
        return self.wait_for(" partitions")

    def wait(self, seconds=120):
        children.finish(self.process, log=self.log_file, seconds=seconds)
        return self.process.returncode

    def kill(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.wait()

    def stop(self):
        self.process.terminate()
        return self.wait()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)


class Deployment:
    """One pipeline. In its text, ${NAME} and ${BROKERS} are filled in; name its topics ${NAME}-something."""

    def __init__(self, brokers, name, folder, options=None):
        self.brokers, self.name, self.folder = brokers, name, Path(folder)
        self.file = self.folder / "pipeline.yaml"
        self.options = {"bootstrap.servers": brokers, "log_level": 0} | (options or {})
        self.admin = AdminClient(self.options)
        self.producer = Producer(self.options | {"enable.idempotence": True})
        self.workers = []
        self._numbers = itertools.count()
        self._readers = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
        for worker in self.workers:
            print(f"--- {worker.log_file.name}\n{worker.log[-3000:]}")

    def close(self):
        for worker in self.workers:
            worker.kill()
        for consumer, _ in self._readers.values():
            consumer.close()

    def write(self, text, partitions=4):
        """Writes the pipeline file, and creates its sources' topics."""
        self.file.write_text(text.replace("${NAME}", self.name).replace("${BROKERS}", self.brokers))
        self.pipeline = Pipeline.load(self.file)
        for source in self.pipeline.sources.values():
            self.create(source.topic, partitions)
        return self

    def create(self, topic, partitions=4, config=None):
        if not self.partitions(topic):
            self.admin.create_topics([NewTopic(topic, partitions, config=config or {})])[topic].result()
            eventually(lambda: self.partitions(topic))

    def partitions(self, topic):
        found = self.admin.list_topics(timeout=30).topics.get(topic)
        return len(found.partitions) if found and not found.error else 0

    def configure(self, topics, settings):
        entries = [
            ConfigEntry(name, str(value), incremental_operation=AlterConfigOpType.SET)
            for name, value in settings.items()
        ]
        resources = [ConfigResource("topic", topic, incremental_configs=entries) for topic in topics]
        for answer in self.admin.incremental_alter_configs(resources, request_timeout=10).values():
            answer.result()

    def members(self):
        """By instance id, the (topic, partition) pairs that the broker says each worker has."""
        admin = AdminClient(self.options)  # one that has outlived a broker can abort the process in this call
        group = admin.describe_consumer_groups([self.name], request_timeout=10)[self.name].result()
        return {
            member.group_instance_id: {(at.topic, at.partition) for at in member.assignment.topic_partitions}
            for member in group.members
        }

    def start(self, *arguments, data="data", launcher=("-m", "streams")):
        """Starts a worker. Those given one `data` folder take its first free slot."""
        command = [sys.executable, *launcher, "run", str(self.file), "--data-dir", str(self.folder / data), *arguments]
        worker = Worker(command, self.folder, self.folder / f"worker-{next(self._numbers)}.log")
        self.workers.append(worker)
        return worker

    def streams(self, command, *arguments, **options):
        """Runs `streams COMMAND PIPELINE ARGUMENTS` to its end."""
        line = [sys.executable, "-m", "streams", *command.split(), str(self.file), *map(str, arguments)]
        return children.run(line, cwd=self.folder, **options)

    def send(self, source, events, partition=None, **options):
        """Sends events, bytes or None to one partition or, by default, to each in turn."""
        topic = self.pipeline.sources[source].topic
        count = self.partitions(topic) if partition is None else 1
        for number, event in enumerate(events):
            value = json.dumps(event) if isinstance(event, dict) else event
            self.producer.produce(topic, value, partition=number % count if partition is None else partition, **options)
            if number % 50_000 == 49_999:
                self.producer.flush(60)
        assert self.producer.flush(60) == 0
        return self

    def messages(self, topic):
        """All that a read_committed subscriber has been given so far. Call it inside `eventually`."""
        if topic not in self._readers:
            if not (count := self.partitions(topic)):
                return []
            own = {"group.id": f"{self.name}-test", "enable.auto.commit": False, "fetch.wait.max.ms": 50}
            consumer = Consumer(self.options | own)
            consumer.assign([TopicPartition(topic, at, 0) for at in range(count)])
            self._readers[topic] = consumer, []
        consumer, seen = self._readers[topic]
        while batch := consumer.consume(10_000, 0.01):
            seen += [message for message in batch if not message.error()]
        return seen

    def output(self, sink):
        """The JSON values that a Kafka sink has committed; None is a tombstone."""
        return [json.loads(message.value() or "null") for message in self.messages(self.pipeline.sinks[sink].topic)]

    def dead_letters(self):
        return [json.loads(message.value()) for message in self.messages(self.pipeline.dead_letters)]
