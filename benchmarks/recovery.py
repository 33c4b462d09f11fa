"""How long output stops after `kill -9`, and how long a million keys take to restore."""

import os
import shutil
import time
from contextlib import ExitStack

from confluent_kafka import ConsumerGroupTopicPartitions
from confluent_kafka.admin import AdminClient

from benchmarks import programs, stage
from benchmarks.inputs import Input
from benchmarks.latency import Traffic, alerting, alerts
from benchmarks.workloads import FIGURES, WORKLOADS

A_MILLION = Input(5_000_000, 1_000_000)
OPEN_WINDOW = (
    f"{{type: aggregate, input: events, group_by: [.app], window: {{type: tumbling, interval: 1d}}, {FIGURES}}}"
)


def after_a_kill(brokers, takeover):
    """Seconds until every alert of an event sent in the half second after the kill has been seen."""
    with stage.new_job(brokers, "") as job, stage.subscriber(job) as subscriber, ExitStack() as workers:
        command, traffic = alerting("streams", job), Traffic(job, 1000)
        victim = workers.enter_context(stage.running(command, job))
        if takeover:
            workers.enter_context(stage.running(command, job))
        traffic.start()
        next(alerts(subscriber, 60))
        list(alerts(subscriber, 5))
        victim.kill()
        killed = time.monotonic()
        victim.wait()
        if not takeover:
            workers.enter_context(stage.running(command, job))
        time.sleep(0.5)
        awaited = {key for key, sent in list(traffic.sent.items()) if sent > killed}
        for key, seen in alerts(subscriber, 60):
            awaited.discard(key)
            if not awaited:
                traffic.done.set()
                return seen - killed
    raise TimeoutError


def read_to_the_end(job, input):
    admin = AdminClient({"bootstrap.servers": job.brokers})

    def committed():
        answer = admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(job.name)])[job.name].result()
        return sum(place.offset for place in answer.topic_partitions if place.topic == input.topic)

    while committed() < input.events:
        time.sleep(0.2)
    time.sleep(3)  # for the shuffle


def restore(brokers, step):
    """Seconds from starting a worker with an empty cache until it is working. The changelog is not yet compacted."""
    A_MILLION.load(brokers)
    with stage.new_job(brokers, A_MILLION.topic) as job:
        text = f"sources: {{events: {{topic: {job.topic}, time: .timestamp}}}}\nsteps: {{job: {step}}}"
        command = programs.streams(text, job)
        with stage.running(command, job) as worker:
            read_to_the_end(job, A_MILLION)
            worker.terminate()
            worker.wait()
        shutil.rmtree(job.folder / job.name)
        (job.folder / "log").write_text("")
        began = time.monotonic()
        with stage.running(command, job) as worker:
            while "working on" not in (job.folder / "log").read_text() and worker.poll() is None:
                time.sleep(0.05)
            return time.monotonic() - began


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed worker starts from bytecode
    with stage.broker() as address:
        print(f"output again after a restart: {after_a_kill(address, takeover=False):.1f} s", flush=True)
        print(f"output again after a takeover: {after_a_kill(address, takeover=True):.1f} s", flush=True)
        print(f"start and restore, a million open windows: {restore(address, OPEN_WINDOW):.1f} s", flush=True)
        print(f"start and restore, a million entities: {restore(address, WORKLOADS['pivot'].step):.1f} s", flush=True)
