import pytest

from streams.api import Mistake, Pipeline, Run
from tests.steps.aggregate.traffic import pipeline

MINUTE = {"type": "tumbling", "interval": "1m"}
COUNT = {"n": {"count": {}}}


def at(*seconds, **fields):
    return [{"t": int(second * 1000), "k": "a"} | fields for second in seconds]


def counts(run):
    return [result["n"] for result in run.output("a")]


def test_a_result_has_its_group_and_its_window():
    run = Run(pipeline(group_by=[".k", ".tags.cluster"], window=MINUTE, evaluate="average"))
    run.send("events", [*at(1, value={"type": "counter", "value": 120}), *at(59.999, value={"value": "129"})])
    run.finish()
    [result] = run.output("a")
    assert len(result.pop("_id")) == 32
    bounds = {"start_timestamp": 0, "end_timestamp": 60000, "flush_timestamp": 90000, "event_count": 2}
    assert result == {
        "timestamp": "1970-01-01T00:00:00.000Z",
        "k": "a",
        "tags": {"cluster": None},
        "value": {"type": "counter", "value": 124.5},
        "metadata": {"aggregate": bounds},
    }


@pytest.mark.parametrize("kind", [MINUTE, {"type": "session", "gap": "1m"}])
def test_no_group_fields_make_one_group(kind):
    run = Run(pipeline(group_by=[], window=kind, evaluate=COUNT, alerts={"any": ".n greater 1"}))
    run.send("events", [*at(1), *at(2, k="b")])
    run.finish()
    assert counts(run) == [2]
    assert [alert["metadata"]["alert"]["group"] for alert in run.output("a.alerts")] == [{}]


@pytest.mark.parametrize("events", [2, 3000])
def test_each_event_for_a_window_that_idleness_closed_is_a_dead_letter(events):
    run = Run(pipeline(window={"type": "tumbling", "interval": "2s"}, grace=0, evaluate=COUNT))
    run.send("events", at(0))
    run.wait("15s")
    run.send("events", at(*[1] * events))
    run.finish()
    assert counts(run) == [1]
    assert [letter["origin"]["offset"] for letter in run.dead_letters] == list(range(1, events + 1))
    assert run.dead_letters[0]["fields"] == {".k": "a"}


def test_a_longer_grace_reopens_no_window():
    run = Run(pipeline(window=MINUTE, grace=0, evaluate=COUNT))
    run.send("events", at(1, 61))
    run.restart(pipeline(window=MINUTE, grace="1h", evaluate=COUNT))
    run.send("events", at(2))
    run.finish()
    assert (counts(run), len(run.dead_letters)) == ([1, 1], 1)


def test_a_failing_fold_costs_one_dead_letter_however_many_windows_hold_the_event():
    script = "function aggregateEvent(accum, event) { accum.v += event.v; if (event.bad) throw 'no'; return accum; }"
    sliding = {"type": "sliding", "interval": "1m", "min_duration": "20s"}
    run = Run(pipeline(window=sliding, evaluate={"custom": script}, fill="1m"))
    run.send("events", [*at(1, v=1, metadata={"own": 1}), *at(2, v=10, bad=True), *at(3, v=100), *at(120, k="b")])
    results = [
        (one.get("v"), one["metadata"].get("own"), one["metadata"]["aggregate"]["event_count"])
        for one in run.output("a")
    ]
    assert results == [(101, 1, 2)] * 3 + [(None, None, 0)]
    assert [letter["origin"]["offset"] for letter in run.dead_letters] == [1]


@pytest.mark.parametrize(
    ("kind", "output", "totals"),
    [
        ("{type: tumbling, interval: 1m}", "inner", [12, 12]),
        ("{type: session, gap: 100s, max: 1m}", "inner", [12, 12]),
        ("{type: tumbling, interval: 1m}", "inner.alerts", [6, 6]),
    ],
)
def test_nothing_that_a_step_emits_is_late_for_the_next(kind, output, totals):
    run = Run(
        Pipeline.parse(f"""
        name: chain
        sources: {{events: {{topic: events, time: .t, time_format: epoch_millis}}}}
        steps:
          inner:
            {{type: aggregate, input: events, group_by: [], window: {kind}, evaluate: {{n: {{count: {{}}}}}},
              alerts: {{busy: .n greater 2}}}}
          outer:
            {{type: aggregate, input: {output}, group_by: [], window: {{type: tumbling, interval: 2m}}, grace: 0s,
              evaluate: {{n: {{sum: .n}}}}}}
        """)
    )
    for event in at(*range(0, 240, 10)):
        run.send("events", [event])
    run.finish()
    assert ([result["n"] for result in run.output("outer")], run.dead_letters) == (totals, [])


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"window": {"type": "tumbling", "interval": "32d"}}, "from 1s to 31d"),
        ({"window": {"type": "sliding", "interval": "1h", "min_duration": "1s"}}, "at least 1/1000"),
        ({"window": {"type": "session", "gap": "1m"}, "fill": "1h"}, "no empty sessions"),
        ({"evaluate": "median"}, "sum"),
        ({"evaluate": {"custom": "function aggregateEvent( {"}}, "line 1"),
        ({"evaluate": {"k": {"count": {}}}}, "would clash"),
        ({"group_by": [".timestamp"]}, "would clash"),
        ({"field": ".v"}, "field goes with an operation"),
        ({"alerts": {"x": ".m greater 1"}}, "a result has no .m"),
        ({"alerts": {"x": ".n grater 1"}}, "greater"),
        ({"alerts": {"x": {"when": ".n greater 1", "absent": "1m"}}}, "either when"),
        ({"alerts": {"x": {"absent": "1m", "for": "1m"}}}, "for does not go with absent"),
        ({"alerts": {"x": {"absent": "1m", "expect": [["a", "b"]]}}}, "a value for each of"),
        (
            {
                "evaluate": {"n": {"cardinality": ".v"}},
                "alerts": {"x": {"when": ".n greater 1", "check": "every_event"}},
            },
            "too costly",
        ),
    ],
)
def test_a_step_that_cannot_work_is_refused_at_load(step, message):
    with pytest.raises(Mistake, match=message):
        pipeline(**{"window": MINUTE, "evaluate": COUNT} | step)
