"""What every benchmark stands on: a broker on core 0, and a program alone on core 1."""

import os
import signal
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psutil
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import AdminClient

from benchmarks.inputs import PARTITIONS, create_topic
from benchmarks.programs import Job
from tests.services import Kafka


@contextmanager
def broker():
    """That of STREAMS_BENCH_KAFKA, which keeps the inputs between runs, or else a new one."""
    os.sched_setaffinity(0, {0})
    if address := os.environ.get("STREAMS_BENCH_KAFKA"):
        yield address
        return
    with Kafka(java_options=["-Xmx1g"]) as kafka:
        yield kafka.address


@contextmanager
def new_job(brokers, topic):
    """Its topics are deleted afterwards."""
    with tempfile.TemporaryDirectory() as folder:
        job = Job(brokers, f"run-{uuid.uuid4().hex[:8]}", topic, Path(folder))
        create_topic(brokers, job.name)
        try:
            yield job
        finally:
            admin = AdminClient({"bootstrap.servers": brokers, "log_level": 0})
            own = [name for name in admin.list_topics(timeout=30).topics if name.startswith(job.name)]
            for deleted in admin.delete_topics(own).values():
                deleted.result()


@contextmanager
def running(command, job, cores="1"):
    with (job.folder / "log").open("ab") as log:
        line = ["taskset", "-c", cores, *map(str, command)]
        process = subprocess.Popen(line, stdout=log, stderr=log, start_new_session=True)
    try:
        yield process
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        elif process.returncode > 0:
            print((job.folder / "log").read_text()[-3000:])
        process.wait()


@contextmanager
def subscriber(job):
    options = {"isolation.level": "read_committed", "fetch.wait.max.ms": 100, "fetch.queue.backoff.ms": 10}
    consumer = Consumer({"bootstrap.servers": job.brokers, "group.id": "bench", "enable.auto.commit": False} | options)
    consumer.assign([TopicPartition(job.name, partition, 0) for partition in range(PARTITIONS)])
    try:
        yield consumer
    finally:
        consumer.close()


def peak_megabytes(process):
    """Of the process, or of its largest child."""
    family = [process, *psutil.Process(process.pid).children()]
    status = [line for each in family for line in Path(f"/proc/{each.pid}/status").read_text().splitlines()]
    return max((int(line.split()[1]) // 1024 for line in status if line.startswith("VmHWM")), default=0)
