"""The same scripts give the same answers, with the same types, here and in OpenSearch's own Painless."""

import json
import secrets
from datetime import datetime
from pathlib import Path

import polars as pl
import pytest
import urllib3
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from streams.steps.scripts import BucketScript, BucketSelector, EventScript, ScriptedMetric
from tests.services.leftovers import delete_from_search

CASES = YAML(typ="safe").load(Path(__file__).with_name("scripts.yaml"))
EVENTS = pl.Series(map(json.dumps, CASES["events"]))
TIMES = pl.Series(round(datetime.fromisoformat(event["@timestamp"]).timestamp() * 1000) for event in CASES["events"])
CONTEXTS = ["aggs_init", "aggs_map", "aggs_combine", "aggs_reduce", "bucket_aggregation", "aggregation_selector"]
COMPILE_RATES = {f"script.context.{context}.max_compilations_rate": "unlimited" for context in CONTEXTS}


class ScriptFailed(Exception):
    pass


@pytest.fixture(scope="module")
def aggregate(opensearch):
    """Runs one aggregation over the events in OpenSearch."""

    def send(method, path, body=None):
        return urllib3.request(method, f"{opensearch}/{path}", json=body, timeout=60).json()

    def run(aggregation):
        # Elasticsearch has the shortcut `.millis`, and OpenSearch has dropped it.
        aggregation = json.loads(json.dumps(aggregation).replace(".millis", ".toInstant().toEpochMilli()"))
        answer = send("POST", f"{index}/_search", {"size": 0, "aggs": {"it": aggregation}})
        if "error" in answer:
            assert "script_exception" in str(answer), answer
            raise ScriptFailed(answer["error"])
        return answer["aggregations"]["it"]

    index = f"t{secrets.token_hex(5)}"
    assert send("PUT", "_cluster/settings", {"transient": COMPILE_RATES})["acknowledged"]
    send("PUT", index, {"settings": {"number_of_shards": 1}, "mappings": {"properties": CASES["mappings"]}})
    for event in CASES["events"]:
        assert send("POST", f"{index}/_doc", event)["result"] == "created"
    send("POST", f"{index}/_refresh")
    yield run
    delete_from_search(opensearch, index)


def typed(value):
    """Text in which 1 and 1.0 differ."""
    return json.dumps(value, sort_keys=True, indent=1)


def checked(outcome):
    if outcome.failures:
        raise ScriptFailed(outcome.failures)
    return outcome


def run_here(metric, batch_size=100):
    try:
        runner = ScriptedMetric.model_validate(metric).compile("@timestamp")
    except ValueError as error:
        raise ScriptFailed(error) from None
    states = [None]
    for start in range(0, len(EVENTS), batch_size):
        events, times = EVENTS[start : start + batch_size], TIMES[start : start + batch_size]
        folded, results = runner.fold(states, pl.Series([0] * len(events)), events, times)
        states = checked(folded).values
    assert runner.fold(states, pl.Series([]), EVENTS[:0], TIMES[:0])[1] == results, (
        "the stored state gives another result"
    )
    return checked(results).decoded()[0]


def alone(source):
    return {"map_script": "return", "combine_script": "return 0", "reduce_script": source}


def assert_same(name, ours, theirs):
    if name.startswith("fails"):
        for run in (ours, theirs):
            with pytest.raises(ScriptFailed):
                run()
    else:
        expected = theirs()
        assert typed(ours()) == typed(expected)


@pytest.mark.parametrize("name", CASES["language"])
def test_the_language_and_library_match(aggregate, name):
    metric = alone(CASES["language"][name])
    assert_same(name, lambda: run_here(metric), lambda: aggregate({"scripted_metric": metric})["value"])


@pytest.mark.parametrize("name", CASES["events_scripts"])
def test_events_read_the_same(aggregate, name):
    source = CASES["events_scripts"][name]
    setup, opening, result = source.rpartition("; [") if "; [" in source else ("", "", source)
    metric = {
        "init_script": "state.all = []",
        "map_script": f"{setup}{opening[:1]} state.all.add({opening[2:]}{result})",
        "combine_script": "state.all",
        "reduce_script": "states[0]",
    }
    assert_same(
        name,
        lambda: checked(EventScript(source=source).compile("@timestamp").evaluate(EVENTS, TIMES)).decoded(),
        lambda: aggregate({"scripted_metric": metric})["value"],
    )


@pytest.mark.parametrize("batch_size", [1, 100])
@pytest.mark.parametrize("name", CASES["metrics"])
def test_scripted_metrics_match_in_any_batch_size(aggregate, name, batch_size):
    metric = CASES["metrics"][name]
    assert_same(name, lambda: run_here(metric, batch_size), lambda: aggregate({"scripted_metric": metric})["value"])


ROW = {"a": sum(event["quantity"] for event in CASES["events"]), "n": len(EVENTS)}


def buckets(aggregate, kind, source):
    script = {kind: {"buckets_path": {"a": "a", "n": "_count"}, "script": source}}
    everything = {"histogram": {"field": "quantity", "interval": 1000, "offset": 500}}
    return aggregate(everything | {"aggs": {"a": {"sum": {"field": "quantity"}}, "script": script}})["buckets"]


@pytest.mark.parametrize("name", CASES["bucket_scripts"])
def test_bucket_scripts_match(aggregate, name):
    source = CASES["bucket_scripts"][name]
    expected = [bucket["script"]["value"] for bucket in buckets(aggregate, "bucket_script", source)]
    assert typed(BucketScript(source=source).compile().evaluate([ROW]).decoded()) == typed(expected)


@pytest.mark.parametrize("name", CASES["bucket_selectors"])
def test_bucket_selectors_match(aggregate, name):
    source = CASES["bucket_selectors"][name]
    kept = bool(buckets(aggregate, "bucket_selector", source))
    assert BucketSelector(source=source).compile().evaluate([ROW]).decoded() == [kept]


# Operands are variables, typed and `def`, because Painless folds constants while it compiles.
EDGES = [0, 1, -1, 2, 7, 31, 33, 16777217, 2**31 - 1, -(2**31)]
VALUES = {
    "int": (st.sampled_from(EDGES) | st.integers(-(2**31), 2**31 - 1)).map(str),
    "long": (st.sampled_from([*EDGES, 2**53 + 1, -(2**63)]) | st.integers(-(2**63), 2**63 - 1)).map("{}L".format),
    "float": st.floats(-(2.0**40), 2.0**40, width=32).map("{!r}f".format),
    "double": (st.sampled_from(EDGES).map(float) | st.floats(allow_nan=False, allow_infinity=False)).map(repr),
}
DECLARATIONS = st.tuples(
    *(
        value.map(lambda text, kind=kind, holder=holder: f"{holder} {kind[0]}_{holder} = {text};")
        for kind, value in VALUES.items()
        for holder in (kind, "def")
    )
).map(" ".join)


def combined(operands, symbols):
    return st.tuples(operands, st.sampled_from(symbols.split()), operands).map(" ".join)


def grown(operands, symbols, prefixes):
    prefixed = st.tuples(st.sampled_from(prefixes.split()), operands).map(lambda parts: "{}({})".format(*parts))
    chosen = st.tuples(operands, operands, operands).map(lambda parts: "(i_def < {} ? {} : {})".format(*parts))
    return combined(operands, symbols).map("({})".format) | combined(operands, "+ - * / %") | prefixed | chosen


WHOLE = st.recursive(
    st.sampled_from(["i_int", "i_def", "l_long", "l_def"]),
    lambda operands: grown(operands, "+ - * / % & | ^ << >> >>>", "- ~ (int) (long)"),
    max_leaves=4,
)
NUMBER = st.recursive(
    WHOLE | st.sampled_from(["f_float", "f_def", "d_double", "d_def"]),
    lambda operands: grown(operands, "+ - * / %", "- + (int) (long) (float) (double)"),
    max_leaves=4,
)
UPDATE = st.tuples(st.sampled_from(["i_int", "i_def", "l_def", "f_def", "d_double"]), st.sampled_from("+-*/%"), NUMBER)
EXPRESSION = NUMBER | combined(NUMBER, "< <= > >= == !=") | UPDATE.map(lambda parts: "{} {}= {}".format(*parts))


@settings(max_examples=30, phases=[Phase.generate])
@given(DECLARATIONS, st.lists(EXPRESSION, min_size=15, max_size=15))
def test_generated_arithmetic_and_comparisons_match(aggregate, declarations, expressions):
    attempts = "\n".join(
        f"try {{ def v = ({expression}); all.add([String.valueOf(v), v instanceof Long, v instanceof Float]) }}"
        " catch (ArithmeticException e) { all.add('by zero') }"
        for expression in expressions
    )
    metric = alone(f"{declarations} def all = [];\n{attempts}\nreturn all")
    expected = aggregate({"scripted_metric": metric})["value"]
    assert list(zip(expressions, run_here(metric), strict=True)) == list(zip(expressions, expected, strict=True))
