"""A worker's peak memory with ten million keys, and with its Elasticsearch down."""

import sys
import time

from benchmarks import programs, stage
from benchmarks.inputs import Input
from benchmarks.recovery import read_to_the_end
from benchmarks.workloads import FIGURES, WORKLOADS
from tests.services import free_port

TEN_MILLION = Input(11_000_000, 60_000_000)  # drawn at random, ten million of the keys come up
WINDOW = f"{{type: aggregate, input: events, group_by: [.app], window: {{type: tumbling, interval: 24m}}, {FIGURES}}}"
CASES = {
    "ten million open keys, then closed": (TEN_MILLION, WINDOW, None),
    "ten million entities": (TEN_MILLION, WORKLOADS["pivot"].step, None),
    "six million results for an Elasticsearch that is down": (
        WORKLOADS["tumbling-many-keys"].input,
        WORKLOADS["tumbling"].step,
        f"{{type: elasticsearch, input: job, url: 'http://127.0.0.1:{free_port()}', index: down}}",
    ),
}


def peak(brokers, input, step, sink):
    input.load(brokers)
    with stage.new_job(brokers, input.topic) as job, stage.subscriber(job) as subscriber:
        patience = 15 if sink else 120  # seconds until the first result; none comes if they go elsewhere
        sink = sink or f"{{type: kafka, input: job, topic: {job.name}}}"
        source = f"sources: {{events: {{topic: {job.topic}, time: .timestamp}}}}"
        with stage.running(
            programs.streams(f"{source}\nsteps: {{job: {step}}}\nsinks: {{out: {sink}}}", job), job
        ) as worker:
            read_to_the_end(job, input)
            results, heard = 0, time.monotonic()
            while time.monotonic() - heard < (15 if results else patience):
                if count := len(subscriber.consume(10_000, 0.2)):
                    results, heard = results + count, time.monotonic()
            return f"{stage.peak_megabytes(worker):,} MB, {results:,} results in Kafka"


if __name__ == "__main__":
    with stage.broker() as address:
        for name, case in CASES.items():
            if all(word in name for word in sys.argv[1:]):
                print(f"{name}: {peak(address, *case)}", flush=True)
