import json

import pytest

from streams.api import Pipeline, Run
from streams.formats.otlp.format import OtlpJson
from tests.formats.decoding import decode

ADD = """
name: test
sources: {otel: {format: otlp_json}}
steps: {total: {type: aggregate, input: otel, window: {type: tumbling, interval: 1m}, evaluate: add}}
"""


def request(**data):
    scope = {"scope": {}, "metrics": [{"name": "m", **data}]}
    return json.dumps({"resourceMetrics": [{"resource": {}, "scopeMetrics": [scope]}]}).encode()


def test_the_specifications_example_gives_a_metric_event_for_each_point(data):
    (events,), _ = decode(OtlpJson(), [(data / "otlp-spec/metrics.json").read_bytes()])
    assert events[0] == {
        "timestamp": 1544712660300,
        "name": "my.counter",
        "namespace": "my.library",
        "tags": {"service.name": "my.service", "my.counter.attr": "some value"},
        "kind": "incremental",
        "value": {"type": "counter", "value": 5},
        "unit": "1",
    }
    assert (events[1]["kind"], events[1]["value"]) == ("absolute", {"type": "gauge", "value": 10})
    buckets = [[tuple(bucket.values()) for bucket in event["value"]["value"]["buckets"]] for event in events[2:]]
    assert buckets == [[(1, 1), ("+Inf", 1)], [(0, 1), (4, 0), (8, 2)]]


@pytest.mark.parametrize("name", ["prometheus.json", "ops_agent_self_metrics.json"])
def test_no_point_from_a_real_collector_is_lost(data, name):
    message = (data / "otlp-collector" / name).read_bytes()
    (events,), report = decode(OtlpJson(), [message])
    assert (len(events), report.letters) == (message.count(b'"timeUnixNano"'), [])


@pytest.mark.parametrize(("temporality", "total"), [(1, 249), (2, 129), ("AGGREGATION_TEMPORALITY_CUMULATIVE", 129)])
def test_deltas_add_up_and_cumulative_points_do_not(temporality, total):
    points = [{"asInt": value, "timeUnixNano": f"170000004{at}000000000"} for at, value in enumerate(["120", "129"])]
    with Run(Pipeline.parse(ADD)) as run:
        run.send("otel", [request(sum={"aggregationTemporality": temporality, "dataPoints": points})])
        run.finish()
        [result] = run.output("total")
    assert (result["timestamp"], result["value"]["value"]) == ("2023-11-14T22:14:00.000Z", total)


def test_a_bad_point_is_a_dead_letter_that_holds_no_other_point():
    points = [{"asInt": "1"}, {"asInt": "many"}, {"asDouble": "NaN"}, {"asInt": "0", "flags": 1}]
    messages = [request(gauge={"dataPoints": points}), b'{"resourceLogs": []}', b'{"resourceMetrics": []}']
    (found,), report = decode(OtlpJson(), messages, ["value.value"])
    assert found == [1, "NaN", None]
    assert [letter.origin["offset"] for letter in report.letters] == [0, 1]
    assert json.loads(report.letters[0].original) == json.loads(request(gauge={"dataPoints": points[1:2]}))
