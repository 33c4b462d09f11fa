import pytest

from streams.api import Mistake, Pipeline

PIPELINE = """name: test
sources:
  metrics: {format: avro, schema: "streams:metric", time: .timestamp}
  planes: {format: avro, schema: "streams:telemetry", explode: .samples, where: .samples.name equal ALT}
steps:
  cpu:
    type: aggregate
    input: metrics
    where: .value.type equal gauge
    set: {twice: .value.value * 2}
    group_by: [.tags.anything, .@origin.partition]
    window: {type: tumbling, interval: 1m}
    evaluate: {total: {sum: .twice}}
"""


def test_paths_that_the_schema_can_hold_are_accepted():
    assert list(Pipeline.parse(PIPELINE).steps) == ["cpu"]


def test_each_path_that_it_cannot_hold_is_named_with_its_line_and_a_suggestion():
    mistyped = PIPELINE.replace(".timestamp", ".timeStamp").replace("samples.name", "samples.nmae")
    with pytest.raises(Mistake) as mistake:
        Pipeline.parse(mistyped.replace(".value.type", ".value.typ"))
    assert str(mistake.value).splitlines() == [
        "pipeline:3: sources.metrics.time: the schema of metrics has no .timeStamp; did you mean .timestamp?",
        "pipeline:4: sources.planes.where: the schema of planes has no .samples.nmae; did you mean .samples.name?",
        "pipeline:9: steps.cpu.where: the schema of metrics has no .value.typ; did you mean .value.type?",
    ]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("{format: avro}", "needs a `schema_registry`"),
        ("{format: avro, schema: nowhere.avsc}", "cannot read"),
        ("{format: avro, schema: 'streams:metrics'}", "streams:metric,"),
        ("{schema: 'streams:metric'}", "are for `format: avro`"),
    ],
)
def test_avro_without_a_usable_schema_is_a_mistake(source, message):
    with pytest.raises(Mistake, match=message):
        Pipeline.parse(f"name: test\nsources: {{a: {source}}}\nsinks: {{b: {{type: kafka, input: a, topic: b}}}}")
