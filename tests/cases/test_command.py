from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from streams.api import Mistake
from streams.cases.comparing import compare
from streams.cli import app

PIPELINE = """\
pipeline:
  sources: {events: {time: .at}}
  steps:
    totals:
      {type: aggregate, input: events, group_by: .key, window: {type: tumbling, interval: 1m}, evaluate: {n: {sum: .v}}}
cases:
"""
SENT = "{send: {events: [{at: 1, key: a, v: 2}, {at: 1, key: b, v: 3}]}}, finish"


@pytest.fixture
def streams_test(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(text, *options):
        (tmp_path / "c.yaml").write_text(text)
        return CliRunner().invoke(app, ["test", "c.yaml", *options], catch_exceptions=False)

    return run


def test_a_failure_names_its_line_and_field_and_the_other_cases_still_run(streams_test):
    result = streams_test(
        PIPELINE
        + f"  - {{name: wrong, do: [{SENT}, expect: {{totals: [{{key: b, n: 4}}]}}]}}\n"
        + f"  - {{name: right, do: [{SENT}, expect: {{totals: [{{key: b, n: 3}}, {{key: a}}]}}, expect: nothing]}}\n"
    )
    lines = [line.strip() for line in result.output.splitlines()]
    assert result.exit_code == 1
    assert lines[:2] == ["FAIL  wrong", "c.yaml:7: totals: 1 expected, 2 came"]
    assert lines[3] == ".n: expected 4, got 3"
    assert lines[4].startswith("unexpected:") and '"key": "a"' in lines[4]
    assert lines[5:] == ["ok    right", "1 passed, 1 failed"]


@pytest.mark.parametrize(
    "actions, said",
    [
        (f"{SENT}, expect: nothing", "totals: nothing expected, 2 came"),
        (f"{SENT}, expect: {{totals: 3}}", "totals: 3 expected, 2 came"),
        (f"{SENT}, documents: {{totals: [{{}}, {{}}, {{key: c}}]}}", 'missing: {"key": "c"}'),
        (f"{SENT}, counts: {{totals: {{events_inn: 2}}}}", "events_inn is 0, not 2; did you mean events_in?"),
        ('send: {events: "\\e[2J\\x9b"}, expect: {totals: nothing}', "dead letters that no `expect` names"),
    ],
)
def test_every_kind_of_check_can_fail(streams_test, actions, said):
    result = streams_test(PIPELINE + f"  - {{name: case, do: [{actions}]}}\n")
    assert result.exit_code == 1
    assert said in result.output
    assert result.output.replace("\n", "").isprintable()


def test_every_mistake_is_told_with_its_line_before_any_case_runs(streams_test):
    cases = """\
  - {name: a, do: [sned: {events: {}}, expect: nothing]}
  - {name: b, do: [send: {evnts: {}}, expect: {total: 1}]}
  - {name: c, do: [{send: {events: {}}, partition: 1, every: 1s}, finish, send: {events: {}}]}
  - {name: d, do: [wait: soon, {wait: 1s, expect: nothing}]}
  - {name: e, pipeline: gone.yaml, do: [expect: nothing]}
  - {name: f, pipeline: {sources: {events: {tim: .at}}}, do: [expect: nothing]}
"""
    with pytest.raises(Mistake) as caught:
        streams_test(PIPELINE + cases)
    told = str(caught.value).splitlines()
    for line, words in [
        (7, "did you mean send?"),
        (8, "did you mean events?"),
        (8, "did you mean totals?"),
        (9, "partitions: 2"),
        (9, "needs a time at .at"),
        (9, "after `finish`"),
        (9, "checks nothing"),
        (10, "not a duration"),
        (10, "a dash of its own"),
        (11, "no file gone.yaml"),
        (12, "did you mean time?"),
    ]:
        assert any(mistake.startswith(f"c.yaml:{line}:") and words in mistake for mistake in told), (line, words, told)


def test_a_pipeline_that_reads_and_writes_avro_needs_no_registry(streams_test):
    result = streams_test("""
pipeline:
  schema_registry: {url: "http://registry.invalid"}
  sources: {events: {format: avro}}
  sinks: {out: {type: kafka, input: events, topic: out, format: avro, schema: "streams:metric", where: .name exists}}
cases: [{name: passes, do: [send: {events: [{name: a}, {}]}, expect: {out: {name: a}}]}]
""")
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize(
    "wanted, found, agree",
    [
        (0.3, 0.1 + 0.2, True),
        (95, 95.0, True),
        (0.3, 0.3001, False),
        (2**53 + 1, 2**53, False),
        (1, True, False),
        (1, "1", False),
        ([1, 2], [2, 1], False),
        ([1], [1, 2], False),
        (None, 0, False),
        ({"contains": "at"}, "late", True),
        ({"a.b": 1, "c": None}, {"a": {"b": 1, "other": 2}}, True),
    ],
)
def test_values_are_compared_by_meaning(wanted, found, agree):
    assert (compare([{"v": wanted}], [{"v": found}]) == []) == agree


EVENTS = st.lists(st.dictionaries(st.sampled_from("ab"), st.integers(0, 1)), min_size=4, max_size=4)


@given(EVENTS, EVENTS)
def test_events_agree_exactly_when_some_order_fits(expected, came):
    fits = any(
        all(a.items() <= b.items() for a, b in zip(expected, order, strict=True)) for order in permutations(came)
    )
    assert (compare(expected, came) == []) == fits
