"""Every step and sink on unusual input, through the Python API, files or a worker's loop on Kafka.

    python -m benchmarks.shapes api|files|worker [--jobs ...] [--shapes ...] [--events 100000] [--opensearch URL]

A cell is microseconds of processor time an event, from the first event to the last result, without start-up. Under
`tiny` it is milliseconds in all, and under `10-steps` it is for each step. A star marks over three times `usual`.
"""

import argparse
import random
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace

import streams  # noqa: F401  # isort: skip  # before Polars, which it limits to one thread
from confluent_kafka import Producer

from benchmarks import stage
from benchmarks.inputs import JSON, LAST, MORE_FIELDS, SPAN, START, create_topic
from benchmarks.workloads import WORKLOADS
from streams.api import Pipeline, Run
from tests.services.leftovers import delete_from_search
from tests.worker.by_hand import Hand

STEPS = {name: WORKLOADS[name].step for name in ("tumbling", "sliding-alerts", "sessions", "fold", "pivot", "painless")}
STEPS |= {
    "latest": "{type: transform, input: events, latest: {unique_key: [app], sort: timestamp}}",
    "dedupe": WORKLOADS["dedupe"].step,
    "merge": "{type: merge, input: events, entity: .app, samples: fields, resolution: 1m}",
}
SINKS = {
    "kafka": "{type: kafka, input: events, topic: NAME}",
    "scacsv": "{type: scacsv, input: events, path: FOLDER/NAME/now, group: all, fields: [.timestamp, .app],"
    " file_interval_width: MINUTE, time_field_format: epoch_millis}",
    "elasticsearch": "{type: elasticsearch, input: events, url: 'URL', index: NAME}",
}
THREE_PARTS = {
    "[.app]": "[.app, .namespace, .tags.cluster]",
    "[app]": "[app, namespace, tags.cluster]",
    "{app: {terms: {field: app}}": "{app: {terms: {field: app}}, b: {terms: {field: name}}, c: {terms: {field: kind}}",
}


@dataclass(frozen=True)
class Shape:
    size: float = 1
    keys: int = 1000
    more: str = ""
    jitter: int = 0
    """Milliseconds by which times are shuffled, within the default grace."""
    partitions: int = 4
    copies: int = 1
    """Of the step or sink, all on the one source."""
    three_part_keys: bool = False
    batch: int = 10_000
    """The messages that a producer sends together."""

    def events(self, usual):
        chance, count = random.Random(1), int(usual * self.size) or 100
        for number in range(count):
            at, key = START + number * SPAN // count + chance.randint(0, self.jitter), chance.randrange(self.keys)
            yield key % self.partitions, (JSON % (at, f"app-{key}", chance.random() * 1000, self.more)).encode()
        for partition in range(self.partitions):
            yield partition, (JSON % (START + 3 * SPAN, LAST, 0, "")).encode()

    def pipeline(self, job, name, folder, url, brokers="localhost"):
        text = STEPS.get(job) or SINKS[job]
        for one, three in THREE_PARTS.items() if self.three_part_keys else ():
            text = text.replace(one, three)
        text = text.replace("FOLDER", str(folder)).replace("URL", url or "")
        parts = ", ".join(f"job{at}: {text.replace('NAME', f'{name}-{at}')}" for at in range(self.copies))
        inputs = ", ".join(f"job{at}" for at in range(self.copies))
        head = (
            f"name: {name}\nkafka: {{brokers: '{brokers}'}}\nsources: {{in: {{topic: {name}-in, time: .timestamp}}}}\n"
        )
        tail = f"sinks: {{{parts}}}"
        if job in STEPS:
            tail = f"steps: {{{parts}}}\nsinks: {{out: {{type: kafka, input: [{inputs}], topic: {name}}}}}"
        return head + tail.replace("input: events", "input: in")


usual = Shape()
SHAPES = {
    "usual": usual,
    "tiny": replace(usual, size=0),
    "tenfold": replace(usual, size=10),
    "wide": replace(usual, more=MORE_FIELDS),
    "3-part": replace(usual, three_part_keys=True),
    "hot-key": replace(usual, keys=1),
    "shuffled": replace(usual, jitter=20_000),
    "64-parts": replace(usual, partitions=64),
    "10-steps": replace(usual, copies=10),
    "unbatched": replace(usual, batch=1),
}


@contextmanager
def through_api(pipeline, shape, events, folder):
    with Run(Pipeline.parse(pipeline("run")), partitions=shape.partitions, sinks=True) as run:

        def work():
            for first in range(0, len(events), 50_000):
                parts = [[] for _ in range(shape.partitions)]
                for partition, event in events[first : first + 50_000]:
                    parts[partition].append(event)
                for partition, part in enumerate(parts):
                    run.send("in", part, partition=partition)
            run.finish()

        yield work


@contextmanager
def through_files(pipeline, shape, events, folder):
    """A partition is a file."""
    with ExitStack() as stack:
        files = [stack.enter_context((folder / f"{at}.jsonl").open("wb")) for at in range(shape.partitions)]
        for partition, event in events:
            files[partition].write(event + b"\n")
    with Run(Pipeline.parse(pipeline("run")), sinks=True) as run:
        yield lambda: (run.send_files("in", folder / "*.jsonl"), run.finish())


@contextmanager
def through_worker(pipeline, shape, events, folder):
    with stage.broker() as brokers, stage.new_job(brokers, "") as job:
        create_topic(brokers, topic := f"{job.name}-in", shape.partitions)
        options = {"compression.type": "lz4", "batch.num.messages": shape.batch, "queue.buffering.max.messages": 0}
        producer = Producer({"bootstrap.servers": brokers, "enable.idempotence": True, "log_level": 0} | options)
        for partition, event in events:
            producer.produce(topic, event, partition=partition)
        producer.flush()
        (file := folder / "pipeline.yaml").write_text(pipeline(job.name, brokers=brokers))
        hand = Hand(SimpleNamespace(file=file, folder=folder), "data")
        # Through the source, then the step or the files' rotation, then the sink.
        yield lambda: [hand.caught_up().until(lambda: not _is_working(hand)) for _ in range(3)]
        hand.stop()


def _is_working(hand):
    return any(getattr(task, "working", False) or task.changed for task in hand.tasks.values())


INTERFACES = {"api": through_api, "files": through_files, "worker": through_worker}


def seconds(interface, job, shape, events, url):
    with tempfile.TemporaryDirectory() as name:
        folder, names = Path(name), []

        def pipeline(name, **more):
            names.append(name := name if more else f"{name}-{random.getrandbits(32):x}")
            return shape.pipeline(job, name, folder, url, **more)

        with INTERFACES[interface](pipeline, shape, events, folder) as work:
            began = time.process_time()
            work()
            spent = time.process_time() - began
        if job == "elasticsearch":
            delete_from_search(url, names[0])
        return spent


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("interface", choices=INTERFACES)
    parser.add_argument("--jobs", nargs="*", choices=[*STEPS, *SINKS], default=[*STEPS, *SINKS])
    parser.add_argument("--shapes", nargs="*", choices=SHAPES, default=SHAPES)
    parser.add_argument("--events", type=int, default=100_000)
    parser.add_argument("--opensearch", help="without it, the elasticsearch sink is left out")
    options = parser.parse_args()
    shapes = [name for name in options.shapes if name != "unbatched" or options.interface == "worker"]
    events = {name: list(SHAPES[name].events(options.events)) for name in shapes}
    print(f"{'':15}" + "".join(f"{name:>10}" for name in shapes))
    for job in (job for job in options.jobs if options.opensearch or job != "elasticsearch"):
        print(f"{job:15}", end="")
        seconds(options.interface, job, usual, list(usual.events(1000)), options.opensearch)  # imports, and compiles
        row = {}
        for name in shapes:
            spent = seconds(options.interface, job, SHAPES[name], events[name], options.opensearch)
            row[name] = spent * 1e3 if name == "tiny" else spent * 1e6 / len(events[name]) / SHAPES[name].copies
            star = "*" if name != "tiny" and row[name] > 3 * row.get("usual", row[name]) else " "
            print(f"{row[name]:9.1f}{star}", end="", flush=True)
        print()


if __name__ == "__main__":
    main()
