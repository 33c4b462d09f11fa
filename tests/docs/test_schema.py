import pytest

from streams.api import Pipeline
from tests.docs.editor import underlined
from tests.docs.pages import ROOT

SHIPPED = [
    *(file for file in sorted(ROOT.glob("examples/*.yaml")) if not file.name.endswith(".test.yaml")),
    ROOT / "streams/demo/pipeline.yaml",
    ROOT / "streams/cli/starter.yaml",
    ROOT / "deploy/compose/pipeline.yaml",
]
AGGREGATE = "steps: {s: {type: aggregate, input: a, window: {type: tumbling, interval: 60}, %s}}"
PIVOT = "steps: {s: {type: transform, input: a, pivot: {group_by: {k: {terms: {field: k}}}, %s}}}"
QUERY = "steps: {s: {type: transform, input: a, latest: {unique_key: k, sort: t}, source: {query: %s}}}"
SCACSV = "sinks: {s: {type: scacsv, input: a, fields: [a], path: a.csv, group: a, %s}}"


def pipeline(rest):
    return f"name: p\nsources:\n  a:\n{rest}"


@pytest.mark.parametrize("file", SHIPPED, ids=lambda file: str(file.relative_to(ROOT)))
def test_an_editor_finds_no_fault_in_a_shipped_pipeline_but_finds_a_misspelt_key(file):
    assert not underlined(file.read_text())
    assert underlined(file.read_text().replace("input:", "inptu:"))


@pytest.mark.parametrize(
    "form",
    [
        "steps:",
        "partitions: ${PARTS:-8}",
        "kafka: {brokers: [a:1, b:1], options: {linger.ms: 5}}",
        AGGREGATE % "evaluate: '${OPERATION:-sum}'",
        AGGREGATE % "evaluate: {top: {maximum: .x}}, group_by: .k",
        AGGREGATE % "evaluate: sum, alerts: {a: {any: [.value.value greater 1]}, b: {absent: 1m, expect: [[a, b, c]]}}",
        PIVOT % "aggs: {n: {filter: {match_all: {}}, aggs: {x: {sum: {field: x}}}}}",
        PIVOT % "aggs: {x: {top_metrics: {metrics: {field: x}, sort: [{t: {order: desc}}]}}}",
        PIVOT % "aggs: {x: {sum: {field: x}}, y: {bucket_script: {buckets_path: x, script: params._value}}}",
        QUERY % "{terms: {k: [1], boost: 2}}",
        QUERY % "{bool: {should: {term: {k: 1}}, minimum_should_match: 1}}",
        SCACSV % "file_interval_width: hour, tz_offset: -5h, increment_time: '${INCREMENT:-true}'",
    ],
)
def test_an_editor_takes_the_short_forms_and_variables_that_the_loader_takes(form):
    Pipeline.parse(pipeline(form))
    assert not underlined(pipeline(form))


@pytest.mark.parametrize(
    "fault",
    [
        "partitions: many",
        AGGREGATE % "evaluate: summ",
        AGGREGATE % "evaluate: {top: {maximun: .x}}",
        PIVOT % "max_page_search_size: 5",
        PIVOT % "aggs: {x: {sum: {feild: x}}}",
        QUERY % "{bool: {must: {trem: {k: 1}}}}",
    ],
)
def test_an_editor_underlines_a_fault(fault):
    assert underlined(pipeline(fault))
