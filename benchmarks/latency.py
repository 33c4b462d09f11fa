"""From producing an event that crosses a threshold to a read_committed subscriber seeing its alert."""

import argparse
import threading
import time

import msgspec
import numpy as np
import psutil
from confluent_kafka import Producer

from benchmarks import programs, stage
from benchmarks.inputs import JSON, PARTITIONS, create_topic

PIPELINE = """
sources: {{events: {{topic: {topic}, time: .timestamp}}}}
steps:
  job:
    type: aggregate
    input: events
    group_by: [.app]
    window: {{type: tumbling, interval: 1m}}
    evaluate: {{count: {{count: {{}}}}, sum: {{sum: .value.value}}, max: {{max: .value.value}}}}
    alerts: {{high: .max greater 1000}}
sinks: {{out: {{type: kafka, input: job.alerts, topic: {name}}}}}
"""
TICK, TICKS_PER_ALERT = 0.005, 5


class Traffic(threading.Thread):
    """Steady events over 1,000 keys, and 40 times a second one that crosses the threshold under a key of its own."""

    def __init__(self, job, rate):
        super().__init__(daemon=True)
        self.job, self.rate, self.sent, self.done = job, rate, {}, threading.Event()

    def run(self):
        options = {"bootstrap.servers": self.job.brokers, "linger.ms": 1, "enable.idempotence": True, "log_level": 0}
        producer, began, count, tick = Producer(options), time.monotonic(), 0, 0
        while not self.done.wait(max(0, began + tick * TICK - time.monotonic())):
            now, tick = int(time.time() * 1000), tick + 1
            while count < tick * TICK * self.rate:
                key, count = count % 1000, count + 1
                producer.produce(self.job.topic, JSON % (now, f"app-{key}", 1, ""), f"app-{key}", key % PARTITIONS)
            if tick % TICKS_PER_ALERT == 0:
                key = f"hot-{tick}"
                self.sent[key] = time.monotonic()
                producer.produce(self.job.topic, JSON % (now, key, 2000, ""), key, tick % PARTITIONS)
            producer.poll(0)
        producer.flush()


def alerts(subscriber, seconds):
    """The keys whose alerts fire in so many seconds, each with the time at which it was seen."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if (message := subscriber.poll(0.05)) is not None and b'"resolved"' not in message.value():
            yield msgspec.json.decode(message.value())["app"], time.monotonic()


def alerting(program, job):
    job.topic = f"{job.name}-in"
    create_topic(job.brokers, job.topic)
    if program == "streams":
        return programs.streams(PIPELINE.format(topic=job.topic, name=job.name), job)
    return programs.java("KafkaStreamsJobs", *job.arguments, "alerts")


def share_of_a_core(process, during):
    before, began = sum(psutil.Process(process.pid).cpu_times()[:2]), time.monotonic()
    result = during()
    return result, (sum(psutil.Process(process.pid).cpu_times()[:2]) - before) / (time.monotonic() - began)


def measure(brokers, program, rate, seconds):
    with (
        stage.new_job(brokers, "") as job,
        stage.subscriber(job) as subscriber,
        stage.running(alerting(program, job), job) as process,
    ):
        traffic = Traffic(job, rate)
        traffic.start()
        next(alerts(subscriber, 60))
        list(alerts(subscriber, 5 if program == "streams" else 20))  # a JVM needs longer to warm up
        seen, busy = share_of_a_core(process, lambda: dict(alerts(subscriber, seconds)))
        traffic.done.set()
        median, worst = np.percentile([1000 * (at - traffic.sent[key]) for key, at in seen.items()], [50, 99])
        line = f"{program:14}{rate:7,}/s  median {median:4.0f} ms  99th {worst:4.0f} ms"
        line += f"  {len(seen)} alerts  {busy:.0%} of a core"
        if program == "streams":
            time.sleep(2)
            line += f", {share_of_a_core(process, lambda: time.sleep(5))[1]:.1%} when idle"
        print(line, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", nargs="+", default=["streams", "kafka-streams"])
    parser.add_argument("--rates", nargs="+", type=int, default=[1000, 50_000])
    parser.add_argument("--seconds", type=int, default=30)
    options = parser.parse_args()
    with stage.broker() as address:
        for rate in options.rates:
            for program in options.programs:
                measure(address, program, rate, options.seconds)
