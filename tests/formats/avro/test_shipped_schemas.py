import json

import pytest

from streams.api import Pipeline, Run
from streams.formats.avro.encoding import Encoder
from streams.formats.avro.format import PlainAvro
from streams.formats.avro.schema import Schema
from streams.formats.avro.settings import SHIPPED
from tests.formats.decoding import apache_reads, decode

PIPELINE = """
name: test
sources:
  metrics: {format: avro, schema: "streams:metric", time: .timestamp}
  planes: {format: avro, schema: "streams:telemetry", time: .computeDate}
steps:
  total:
    type: aggregate
    input: metrics
    window: {type: tumbling, interval: 1m}
    evaluate: add
    alerts: {hot: .value.value greater 90, silent: {absent: 2m}}
  merged: {type: merge, input: planes}
"""
VALUES = {
    "gauge": 95.5,
    "counter": 2**53 + 1,
    "set": {"values": ["a", "b"]},
    "distribution": {"samples": [{"value": 1.5, "rate": 2}]},
    "histogram": {"buckets": [{"upper_limit": 1, "count": 2}, {"upper_limit": None, "count": 1}], "count": 3, "sum": 4},
}
METRICS = [
    {"timestamp": "2024-03-04T10:00:00.000Z", "name": type, "namespace": "web", "tags": {"host": "a", "core": 1}}
    | {"kind": "incremental", "value": {"type": type, "value": value}}
    for type, value in VALUES.items()
]
METRICS.append(METRICS[0] | {"timestamp": "2024-03-04T10:10:00.000Z", "value": {"type": "gauge", "value": 1}})
TELEMETRY = [
    {"fwot": "FW-LUC", "computeDate": "2010-04-09T00:00:00.000Z", "msg_id": 1234, "tags": []}
    | {"samples": [{"name": "A", "value": 1}, {"name": "B", "value": "on"}]}
]


def written(name, events):
    encoder = Encoder(Schema.load(SHIPPED / f"{name}.avsc"))
    return [encoder.encode(json.dumps(event)) for event in events]


def without_nulls(value):
    if isinstance(value, dict):
        return {name: without_nulls(item) for name, item in value.items() if item is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value


@pytest.fixture(scope="module")
def outputs():
    with Run(Pipeline.parse(PIPELINE)) as run:
        for message in written("metric", METRICS):
            run.send("metrics", [message])
        run.send("metrics", [b"\xff", b"bad", *written("metric", METRICS[:1])])
        run.send("planes", written("telemetry", TELEMETRY))
        run.finish()
        assert [(document["A"], document["B"]) for document in run.documents("merged")] == [(1, "on")]
        found = {"result": run.output("total"), "alert": run.output("total.alerts"), "dead_letter": run.dead_letters}
    assert {alert["metadata"]["alert"]["name"] for alert in found["alert"]} == {"hot", "silent"}
    assert (len(found["result"]), len(found["dead_letter"]) >= 3) == (len(METRICS), True)
    return found | {"metric": METRICS, "telemetry": TELEMETRY}


@pytest.mark.parametrize("file", sorted(SHIPPED.glob("*.avsc")), ids=lambda file: file.stem)
def test_a_shipped_schema_holds_every_field_of_the_real_thing(file, outputs):
    messages = written(file.stem, outputs[file.stem])
    assert all(apache_reads(json.loads(file.read_text()), message) for message in messages)
    (events,), _ = decode(PlainAvro(Schema.load(file)), messages)
    assert without_nulls(events) == without_nulls(outputs[file.stem])
