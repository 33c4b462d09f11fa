import json

from streams.api import Pipeline, Run
from streams.formats.debezium import Debezium
from tests.formats.decoding import decode, reasons

COPY = """
name: test
sources: {products: {format: debezium, time: .@origin.change.ts_ms}}
sinks: {copy: {type: kafka, input: products, topic: copy, set: {op: .@origin.change.op}}}
"""


def test_real_changes_give_the_row_after_or_for_a_delete_the_row_before(data):
    file = data / "debezium/mysql-products.jsonl"
    changes = sorted(map(json.loads, file.read_text().splitlines()), key=lambda change: change["ts_ms"])
    assert {change["op"] for change in changes} == {"c", "u", "d"}
    with Run(Pipeline.parse(COPY)) as run:
        run.send_files("products", file)
        copied = [json.loads(value) for _, value in run.records["copy"]]
    assert copied == [(change["after"] or change["before"]) | {"op": change["op"]} for change in changes]


def test_wrapped_changes_are_read_and_those_without_a_row_are_counted_or_rejected():
    messages = [
        {"schema": {}, "payload": {"op": "r", "after": {"id": 1}}},
        {"schema": None, "payload": None},
        {"op": "t"},
        {"id": 2},
        {"op": "d", "before": None},
        {"op": "c", "after": '{"id": 3}'},
    ]
    (ids,), report = decode(Debezium(), [json.dumps(message).encode() for message in messages], ["id"])
    assert ids == [1, 3]
    assert report.counts == {"tombstones": 1, "skipped_changes": 1, "dead_letters": 2}
    assert "format: json" in reasons(report)[3]
    assert "before" in reasons(report)[4]
