"""The input topics: ten minutes of 172-byte metric events in four partitions, keyed so that a peer needs no shuffle."""

import json
import struct
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

import numpy as np
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

START, SPAN, PARTITIONS = 1_700_000_040_000, 600_000, 4
LAST = "end"
"""The key of each partition's closing event, which comes late enough to close every window."""
JSON = (
    '{"timestamp":%s,"name":"http.latency","namespace":"web","app":"%s","tags":{"cluster":"eu-west-1a"},'
    '"kind":"absolute","value":{"type":"gauge","value":%.2f}%s}'
)
MORE_FIELDS = "".join(f',"field_{number}":"some text {number}"' for number in range(73))


def _record(name, /, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


AVRO_SCHEMA = json.dumps(
    _record(
        "Metric", timestamp="long", name="string", namespace="string", app="string",
        tags=_record("Tags", cluster="string"), kind="string", value=_record("Value", type="string", value="double"),
    )
)  # fmt: skip


def _avro(time, key, value):
    head, number = bytearray(), 2 * time
    while number > 127:
        head.append(number & 127 | 128)
        number >>= 7
    texts = b"\x18http.latency\x06web%c%s\x14eu-west-1a\x10absolute\x0agauge" % (2 * len(key), key.encode())
    return b"%s%c%s%s" % (head, number, texts, struct.pack("<d", value))


def _iso(time):
    return f'"{datetime.fromtimestamp(time / 1000, UTC).isoformat(timespec="milliseconds")}"'


WRITERS = {
    "json": lambda time, key, value: JSON % (time, key, value, ""),
    "iso": lambda time, key, value: JSON % (_iso(time), key, value, ""),
    "wide": lambda time, key, value: JSON % (time, key, value, MORE_FIELDS),
    "avro": _avro,
}


@dataclass(frozen=True)
class Input:
    events: int
    keys: int
    form: str = "json"
    bad: bool = False
    """With one more message in a hundred that is not JSON."""
    partitions: int = PARTITIONS

    @property
    def topic(self):
        return f"bench-{self.events}-{self.keys}-{self.form}-{self.partitions}{'-bad' if self.bad else ''}"

    @cached_property
    def columns(self):
        """Times, keys and values in cents."""
        rng, times = np.random.default_rng(1), START + np.arange(self.events) * SPAN // self.events
        return times, rng.integers(self.keys, size=self.events), rng.integers(100_000, size=self.events)

    def load(self, brokers):
        admin = AdminClient({"bootstrap.servers": brokers, "log_level": 0})
        if self.topic in admin.list_topics(timeout=30).topics:
            return
        create_topic(brokers, self.topic, self.partitions)
        options = {"linger.ms": 50, "compression.type": "lz4", "enable.idempotence": True, "log_level": 0}
        producer, write = Producer({"bootstrap.servers": brokers} | options), WRITERS[self.form]
        for first in range(0, self.events, 50_000):
            rows = zip(*(column[first : first + 50_000].tolist() for column in self.columns), strict=True)
            for number, (time, key, cents) in enumerate(rows):
                name = f"app-{key}"
                producer.produce(self.topic, write(time, name, cents / 100), name, key % self.partitions)
                if self.bad and number % 100 == 0:
                    producer.produce(self.topic, "{not JSON", name, key % self.partitions)
            producer.flush()
        for partition in range(self.partitions):
            producer.produce(self.topic, write(START + 3 * SPAN, LAST, 0), LAST, partition)
        producer.flush()


def create_topic(brokers, topic, partitions=PARTITIONS):
    admin = AdminClient({"bootstrap.servers": brokers, "log_level": 0})
    admin.create_topics([NewTopic(topic, partitions)])[topic].result()
