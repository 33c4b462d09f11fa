import json
import random

import duckdb
import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError

from streams.events import values
from streams.events.batch import DOCUMENT, KEY, OFFSET, TIME
from streams.events.fields import with_fields
from streams.events.paths import Path
from streams.events.report import Report
from streams.steps.accumulators.contract import SPAN
from streams.steps.accumulators.metrics import metric_results
from streams.steps.accumulators.named import NamedResults


def named(**results):
    return NamedResults.model_validate(results).build()


def lifted(results, events, report=None):
    batch = pl.DataFrame(
        {
            DOCUMENT: values.column(events),
            KEY: [event.get("key", "") for event in events],
            TIME: [event.get("time", 0) for event in events],
            OFFSET: range(len(events)),
        }
    )
    return results.lift(with_fields(batch, results.paths), report or Report("step"))


def combined(results, states, size):
    parts = [results.combine(part, [KEY]) for part in states.iter_slices(size)]
    return results.combine(pl.concat(parts), [KEY]).sort(KEY)


def texts(results, states):
    rendered = results.render(states.with_columns(**{SPAN: 10_000}))
    return rendered.select(values.json_object(results.fields)).to_series().to_list()


def evaluate(results, events, size=2):
    return json.loads(texts(results, combined(results, lifted(results, events), size))[0])


def of(*numbers):
    return [{"v": number} for number in numbers]


EVERY = {
    "n": {"count": {}},
    "present": {"count": ".v"},
    "sum": {"sum": ".v"},
    "min": {"minimum": ".v"},
    "max": {"max": {"field": "v"}},
    "avg": {"average": ".v"},
    "rate": {"rate": ".v"},
    "first": {"first": ".v"},
    "last": {"last": ".v"},
    "big": {"count": {}, "where": ".v greater 10"},
    "share": {"expression": ".big / .n"},
}
LISTS = {
    "all": {"collect": ".v"},
    "distinct": {"cardinality": ".v"},
    "p": {"percentiles": {"field": ".v", "percents": [50, 99.9]}},
}


def generated(count):
    rng = random.Random(count)
    numbers = [None, *range(-20, 20), *(quarters / 4 for quarters in range(-41, 80, 2))]
    return [{"key": rng.choice("abcde"), "time": rng.randrange(-5, 20), "v": rng.choice(numbers)} for _ in range(count)]


def test_results_agree_with_duckdb():
    events, results = generated(400), named(**EVERY, **LISTS)
    database = duckdb.connect()
    rows = [{"key": e["key"], "time": e["time"], "v": e["v"], "line": line} for line, e in enumerate(events)]
    expected = database.execute(
        """select count(*), count(v), sum(v), min(v), max(v), avg(v), sum(v) / 10,
            first(v order by time, line) filter (v is not null), last(v order by time, line) filter (v is not null),
            count_if(v > 10)::int, count_if(v > 10) / count(*), count(distinct v),
            quantile_cont(v, 0.5), quantile_cont(v, 0.999), list(v order by line) filter (v is not null)
        from (select unnest(from_json(?, '[{"key":"text","time":"int","v":"double","line":"int"}]'), recursive := true))
        group by key order by key""",
        [json.dumps(rows)],
    ).fetchall()
    found = map(json.loads, texts(results, combined(results, lifted(results, events), 37)))
    for result, (*numbers, listed) in zip(found, expected, strict=True):
        assert [*(result[name] for name in EVERY), result["distinct"], *result["p"].values()] == pytest.approx(numbers)
        assert result["all"] == listed


def test_the_json_of_a_result_does_not_depend_on_batching():
    results = named(**EVERY, **LISTS)
    states = lifted(results, generated(40))
    assert len({tuple(texts(results, combined(results, states, size))) for size in (1, 7, 40)}) == 1


def test_a_running_result_is_the_result_of_the_events_so_far():
    results = named(**EVERY)
    states = lifted(results, generated(25))
    so_far = [states.head(at + 1).filter(pl.col(KEY) == key) for at, key in enumerate(states[KEY])]
    expected = [texts(results, results.combine(prefix, [KEY]))[0] for prefix in so_far]
    assert texts(results, states.with_columns(**results.running([KEY]))) == expected


def test_an_empty_group_has_zero_for_counts_sums_and_rates_and_null_for_the_rest():
    results = named(**EVERY, **LISTS)
    result = json.loads(texts(results, pl.DataFrame({KEY: ["a"]}).with_columns(**results.empty()))[0])
    zeros = ["n", "present", "sum", "rate", "big", "distinct"]
    assert result == dict.fromkeys(EVERY | LISTS) | dict.fromkeys(zeros, 0)


def test_whole_numbers_stay_exact_past_64_bits():
    numbers = [2**53 + 1, 2**63 - 1, 2**64 + 1, 1]
    result = evaluate(named(sum={"sum": ".v"}, max={"max": ".v"}), of(*numbers, str(2**63 + 1)))
    assert result == {"sum": sum(numbers) + 2**63 + 1, "max": 2**64 + 1}


def test_a_sum_too_large_to_stay_exact_becomes_a_float_and_never_wraps():
    assert evaluate(named(sum={"sum": ".v"}), of(*[10**38] * 4))["sum"] == pytest.approx(4e38)


@pytest.mark.parametrize("wrong", ["abc", "", "NaN", "inf", True, [1], {"a": 1}, "1e999"])
def test_a_value_that_is_no_number_is_a_dead_letter_that_names_it(wrong):
    results, report = named(n={"count": {}}, sum={"sum": ".v"}), Report("step")
    states = lifted(results, of(1, wrong, " 2.5", None), report)
    assert [letter.reason for letter in report.letters] == [f".v is not a number: {values.encode(wrong)}"]
    assert texts(results, results.combine(states, [KEY])) == ['{"n":3,"sum":3.5}']


def test_a_value_that_its_where_leaves_out_is_not_judged():
    results = named(n={"count": {}}, sum={"sum": ".v", "where": ".v not_equal abc"})
    assert evaluate(results, of(1, "abc")) == {"n": 2, "sum": 1}


def test_collect_stops_at_its_limit_and_says_so():
    results = named(few={"collect": {"field": ".v", "limit": 2}}, all={"collect": {"field": ".v", "limit": 3}})
    states = combined(results, lifted(results, of("a", None, [1], {"b": 2})), 1)
    assert texts(results, states) == ['{"few":["a",[1]],"all":["a",[1],{"b":2}]}']
    assert states.select(results.truncated()).item() == '["few"]'


def test_cardinality_is_exact_up_to_4096_and_within_5_percent_beyond():
    results = named(n={"cardinality": ".v"})
    assert evaluate(results, of(1, 1.0, "1", None)) == {"n": 2}
    assert evaluate(results, of(*range(4096), *range(100)), 1000) == {"n": 4096}
    assert evaluate(results, of(*range(100_000)), 20_000)["n"] == pytest.approx(100_000, rel=0.05)


def test_percentiles_of_many_values_are_within_1_percent_in_bounded_state_whatever_the_batching():
    numbers = np.random.default_rng(1).lognormal(3, 2, 60_000)
    results = named(p={"percentiles": {"field": ".v", "percents": [0, 1, 50, 99.9, 100]}})
    states = lifted(results, of(*numbers.tolist()))
    small, large = combined(results, states, 5000), combined(results, states.reverse(), 60_000)
    assert small.equals(large)
    assert small.estimated_size() < 50_000
    found = list(json.loads(texts(results, small)[0])["p"].values())
    assert found == pytest.approx(np.percentile(numbers, [0, 1, 50, 99.9, 100]), rel=0.01)
    assert (found[0], found[-1]) == pytest.approx((numbers.min(), numbers.max()), rel=1e-12)


def test_only_keeps_what_an_expression_reads_and_trends_are_known():
    results = named(**EVERY, **LISTS)
    assert results.running([KEY]) is None
    assert [path.name for path in results.only([Path.parse(".share")]).fields] == [".n", ".big", ".share"]
    assert [results.trend(Path((name,))) for name in ("n", "sum", "min", "max", "avg", "share")] == [1, 1, -1, 1, 0, 0]


@pytest.mark.parametrize(
    ("results", "told"),
    [
        ({"a": {"sum": ".v", "max": ".v"}}, "exactly one of"),
        ({"a": {"expression": ".b + 1"}}, "reads .b"),
        ({"a": {"expression": ".b"}, "b": {"expression": ".a"}}, "depends on itself"),
        ({"a": {"count": {}}, "a.b": {"count": {}}}, "clash"),
    ],
)
def test_a_mistake_in_named_results_is_explained(results, told):
    with pytest.raises(ValidationError, match=told):
        NamedResults.model_validate(results)


def metrics(kind, *contents):
    return [{"kind": kind, "value": {"value": value}} for value in contents]


def histogram(count, total, *buckets):
    return {"buckets": [{"upper_limit": limit, "count": n} for limit, n in buckets], "count": count, "sum": total}


SETS = [{"values": list("abc")}, {"values": list("dcbb")}, {"values": list("bce")}]
SAMPLES = [{"value": 1.5, "rate": 1}, {"value": 2, "rate": 3}, {"value": 1.5, "rate": 1}]
DISTRIBUTIONS = [{"samples": SAMPLES[:2]}, {"samples": []}, {"samples": SAMPLES[2:]}]


@pytest.mark.parametrize(
    ("evaluation", "events", "expected"),
    [
        ("sum", metrics("absolute", 120, 129), 249),
        ("minimum", metrics("absolute", 120, 129), 120),
        ("maximum", metrics("absolute", 120, 129), 129),
        ("average", metrics("absolute", 120, 129), 124.5),
        ("add", metrics("absolute", 120, "129", None), 129),
        ("add", metrics("absolute", *SETS), SETS[-1]),
        ("add", metrics("incremental", 120, "129", 0.5), 249.5),
        ("add", metrics("incremental", *SETS), {"values": list("abcde")}),
        ("add", metrics("incremental", *DISTRIBUTIONS), {"samples": SAMPLES}),
        (
            "add",
            metrics("incremental", histogram(3, 4.5, (10, 2), ("+Inf", 1)), histogram(5, 2, (0.5, 1), (10.0, 4))),
            histogram(8, 6.5, (0.5, 1), (10, 6), (None, 1)),
        ),
        ("set_intersection", metrics("absolute", *SETS, None), {"values": ["b", "c"]}),
        ("set_intersection", metrics("absolute", SETS[0], {"values": ["x"]}, SETS[0]), {"values": []}),
        ("distribution_concatenation", metrics("absolute", *DISTRIBUTIONS), {"samples": SAMPLES}),
    ],
)
@pytest.mark.parametrize("size", [1, 2])
def test_metric_evaluations(evaluation, events, expected, size):
    assert evaluate(metric_results(evaluation), events, size)["value"]["value"] == expected


@pytest.mark.parametrize("evaluation", ["add", "set_intersection", "distribution_concatenation"])
def test_a_metric_of_the_wrong_form_is_a_dead_letter(evaluation):
    report = Report("step")
    wrong = metrics("incremental", "abc", {"values": 3}, {"samples": [{"value": "x"}]}, {}, [1])
    assert lifted(metric_results(evaluation), wrong, report).is_empty()
    assert [letter.reason.startswith(".value.value is not a") for letter in report.letters] == [True] * 5
