"""A transform's scripts, in both languages."""

import json

import polars as pl
import pytest

from streams.steps.scripts import BucketScript, BucketSelector, EventCondition, EventScript, ScriptedMetric

LANGUAGES = pytest.mark.parametrize("lang", ["painless", "javascript"])


def encoded(*events, time=0):
    """The events as JSON, and a time for each."""
    return pl.Series(map(json.dumps, events)), pl.repeat(time, len(events), eager=True)


def metric(lang, init, each, combine="state", reduce="states[0]", **more):
    sources = {"init_script": init, "map_script": each, "combine_script": combine, "reduce_script": reduce}
    scripts = {name: {"lang": lang, "source": source} for name, source in sources.items()}
    return ScriptedMetric.model_validate(scripts | more).compile("at")


@LANGUAGES
def test_a_bucket_script_reads_its_row_and_its_params(lang):
    script = BucketScript(source="params.a / params.b * params.scale;", lang=lang, params={"scale": 10})
    assert script.compile().evaluate([{"a": 1, "b": 4}, {"a": 1, "b": 0}]).decoded() == [2.5, None]


@LANGUAGES
def test_a_script_of_the_wrong_result_fails_only_that_row(lang):
    source = "if (params.n > 1) { return 'many' } return params.n > 0"
    outcome = BucketSelector(source=source, lang=lang).compile().evaluate([{"n": 1}, {"n": 2}, {"n": 0}])
    assert outcome.decoded() == [True, None, False]
    assert [row for row, reason in outcome.failures if "true or false" in reason] == [1]
    assert len(BucketScript(source=source, lang=lang).compile().evaluate([{"n": 2}]).failures) == 1


@LANGUAGES
def test_a_condition_finds_nested_and_dotted_fields(lang):
    script = EventCondition(source="doc.containsKey('a.b') && doc['a.b'].value > 1", lang=lang)
    events = encoded({"a": {"b": 2}}, {"a.b": 2}, {"a": [{"b": 3}]}, {"a": {"b": 1}}, {"a": None})
    assert script.compile(None).evaluate(*events).decoded() == [True, True, True, False, False]


@LANGUAGES
def test_the_time_field_is_a_date_however_it_was_written(lang):
    script = EventScript(source="[doc['meta.at'].value, params._source.meta.at]", lang=lang).compile("meta.at")
    assert script.evaluate(*encoded({"meta": {"at": 86400}}, time=86400000)).decoded() == [
        ["1970-01-02T00:00:00.000Z", 86400]
    ]


@LANGUAGES
def test_the_value_of_an_object_field_is_the_object(lang):
    script = EventScript(source="[doc['user'].value, doc['constructor'].size()]", lang=lang).compile(None)
    assert script.evaluate(*encoded({"user": {"id": 7}})).decoded() == [[{"id": 7}, 0]]


@LANGUAGES
def test_a_failed_event_leaves_its_entity_as_it_was(lang):
    runner = metric(lang, "state.n = 0", "state.n += 1; state.last = params._source.user.name")
    events = encoded({"user": {"name": "a"}}, {}, {"user": {"name": "b"}}, {})
    (states, failures), results = runner.fold([None, None], pl.Series([0, 0, 0, 1]), *events)
    assert [failure.row for failure in failures] == [1, 3]
    assert states[1] is None
    assert results.decoded() == [{"n": 2, "last": "b"}, {"n": 0}]


@LANGUAGES
def test_what_reduce_changes_is_not_stored(lang):
    runner = metric(lang, "state.n = 0", "state.n += 1", reduce="states[0].n += 100")
    (states, _), first = runner.fold([None], pl.Series([0]), *encoded({}))
    _, second = runner.fold(states, pl.Series([0]), *encoded({}))
    assert (first.decoded(), second.decoded()) == ([101], [102])


@pytest.mark.parametrize(("end", "reason"), [("1 / 0", "by zero"), ("while (true) { n++ }", "more than 1 s")])
def test_a_failed_reduce_costs_its_result_and_no_event(end, reason):
    runner = metric(
        "painless", "state.n = 0", "state.n++", reduce=f"int n = states[0].n; if (n == 2) {{ n = 0; {end}; }} n"
    )
    (states, failures), results = runner.fold([None] * 3, pl.Series([0, 1, 1, 2]), *encoded({}, {}, {}, {}))
    assert (failures, results.decoded()) == ([], [1, None, 1])
    assert [(row, reason in why) for row, why in results.failures] == [(1, True)]
    assert runner.fold(states, pl.Series([1]), *encoded({}))[1].decoded() == [1, 3, 1]


@LANGUAGES
def test_nothing_can_be_kept_in_params(lang):
    runner = metric(lang, "", "params.box.n += 1; state.n = params.box.n", params={"box": {"n": 0}})
    _, results = runner.fold([None], pl.Series([0] * 3), *encoded({}, {}, {}))
    assert results.decoded() == [{"n": 1}]


def test_a_list_cut_down_at_every_event_survives_a_long_batch():
    cut = "state.l.add(doc['n'].value); if (state.l.size() > 2) state.l = state.l.subList(1, 3);"
    runner = metric("painless", "state.l = []", cut)
    (_, failures), results = runner.fold([None], pl.Series([0] * 5000), *encoded(*({"n": n} for n in range(5000))))
    assert (results.decoded(), failures) == ([{"l": [4998, 4999]}], [])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"map_script": {"lang": "javascript", "source": "state.n = 1"}}, "same lang"),
        ({"map_script": {"lang": "javascript", "source": "let a;\nlet a;"}}, "line 2: SyntaxError"),
        ({"map_script": {"lang": "expression", "source": "1"}}, "'painless' or 'javascript'"),
        ({"map_script": {"id": "saved"}}, "stored scripts are not supported"),
        ({"reduce_script": "state"}, "did you mean states"),
    ],
)
def test_a_wrong_scripted_metric_is_refused(change, message):
    good = {"map_script": "state.n = 1", "combine_script": "state", "reduce_script": "states"}
    with pytest.raises(ValueError, match=message):
        ScriptedMetric.model_validate(good | change)
