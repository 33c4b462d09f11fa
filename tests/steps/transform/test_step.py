import json
import random

import pytest

from streams import Mistake, Run
from streams.state.pages import Pages
from streams.steps.transform import backlog, encoding, entities, membership
from tests.steps.transform.pipelines import NOW, by_key, documents, pipeline, start, transformed

DAY = 86_400_000
T = NOW - 1000 * DAY
TOTAL = {"sum": {"field": "v"}}
END_TIME = {"max": {"field": "at"}}
LATEST = {"unique_key": ["k"], "sort": "at"}


def event(k="a", day=0, **fields):
    return {"k": k, "at": T + int(day * DAY), **fields}


def retention(field="end", max_age="10d"):
    return {"time": {"field": field, "max_age": max_age}}


def deletes(run):
    return [revision["_id"] for revision in run.output("t") if revision.get("_deleted")]


def test_an_event_three_weeks_late_updates_its_entity_but_not_its_last_value():
    pivot = by_key(total=TOTAL, first={"first": {"field": "v"}}, last={"last": {"field": "v"}})
    events = [event(day=21, v=1), event("b", day=40), event(day=0, v=2)]
    assert transformed(events, 1, pivot=pivot)[0] == {"k": "a", "total": 3, "first": 2, "last": 1}


def test_dotted_names_nest_and_dates_are_iso_in_utc():
    pivot = {
        "group_by": {"order.id": {"terms": {"field": "order id.keyword"}}},
        "aggs": {
            "data.start": {"min": {"field": "@timestamp"}},
            "data.end": {"max": {"field": "@timestamp"}},
            "data.ms": {
                "bucket_script": {"buckets_path": {"a": "data.start", "b": "data.end"}, "script": "params.b - params.a"}
            },
        },
    }
    events = [{"order id": 7, "@timestamp": time} for time in ("2024-01-01T01:00:00+01:00", "2024-01-01 00:00:02.5")]
    data = {"start": "2024-01-01T00:00:00.000Z", "end": "2024-01-01T00:00:02.500Z", "ms": 2500}
    for time in (".@timestamp", None):
        assert transformed(events, time=time, pivot=pivot) == [{"order": {"id": 7}, "data": data}]


def test_the_shapes_that_opensearch_has_no_aggregation_for():
    pivot = by_key(
        box={"boxplot": {"field": "v"}},
        mad={"median_absolute_deviation": {"field": "v"}},
        p={"percentiles": {"field": "v", "percents": [50, 87.5]}},
        top={"top_metrics": {"metrics": [{"field": "v"}, {"field": "x.y"}], "sort": {"v": "desc"}}},
        low={"top_metrics": {"metrics": {"field": "v"}, "sort": [{"v": {"order": "asc"}}]}},
        line={"geo_line": {"point": {"field": "p"}, "sort": {"field": "at"}, "size": 2}},
        ratio={"bucket_script": {"buckets_path": {"p": "p[50.0]", "t": "top.v"}, "script": "params.p / params.t"}},
    )
    events = [event(day=-v, v=v, x={"y": str(v)}, p=[v, 0.5]) for v in (3, 100, 1, 4, 2)] + [event()]
    assert transformed(events, 2, pivot=pivot) == [
        {
            "k": "a",
            "box": {"min": 1, "max": 100, "q1": 2, "q2": 3, "q3": 4, "lower": 1, "upper": 4},
            "mad": 1,
            "p": {"50": 3, "87_5": 52},
            "top": {"v": 100, "x.y": "100"},
            "low": {"v": 1},
            "line": {"type": "LineString", "coordinates": [[100, 0.5], [4, 0.5]]},
            "ratio": 0.03,
            "_truncated": ["line"],
        }
    ]


def test_variance_keeps_its_precision_far_from_zero():
    [document] = transformed(
        [event(v=1e12 + v) for v in (1, 2, 3)], 1, pivot=by_key(s={"extended_stats": {"field": "v"}})
    )
    assert document["s"]["variance_sampling"] == pytest.approx(1)


def test_an_entity_keeps_its_most_frequent_terms_and_says_that_it_dropped_some():
    events = [event(v=list(range(10_001))), event(v=10_000)]
    [document] = transformed(events, pivot=by_key(top={"terms": {"field": "v", "size": 2}}))
    assert document == {"k": "a", "top": {"10000": 2, "0": 1}, "_truncated": ["top"]}


def test_equal_keys_are_one_entity_and_an_event_counts_once_in_each_of_its_groups():
    events = [event(k, v=1) for k in (1, 1.0, "1", [1, 1.0, "1"], None, [])]
    assert transformed(events, pivot=by_key(n=TOTAL)) == [{"k": "1", "n": 2}, {"k": 1, "n": 3}]


def test_a_bad_value_makes_one_dead_letter_and_the_event_counts_nowhere():
    pivot = by_key(total=TOTAL, n={"value_count": {"field": "k"}})
    pivot["group_by"]["day"] = {"date_histogram": {"field": "d", "calendar_interval": "1d", "missing_bucket": True}}
    with start(pivot=pivot) as run:
        run.send("in", [event(["a", "b"], v=[1, "x", "y"]), event(v=2), event(d="soon"), event(None, v="ignored")])
        assert [letter["reason"] for letter in run.dead_letters] == [
            '.v is not a number: "x"',
            '.d is not a date: "soon"',
        ]
        assert documents(run) == [{"k": "a", "day": None, "total": 2, "n": 1}]
        assert run.counts("t")["ungrouped"] == 1


def test_a_range_takes_numbers_and_dates_and_nothing_else():
    with start(pivot=by_key(r={"range": {"field": "v", "ranges": [{"to": 10}, {"from": 10}]}})) as run:
        run.send("in", [event(v=v) for v in (1, "2", "2024-01-01", [3, 30], None, "many")])
        assert documents(run) == [{"k": "a", "r": {"*-10": 3, "10-*": 2}}]
        assert [letter["reason"] for letter in run.dead_letters] == ['.v is not a number: "many"']


def test_a_batch_in_which_nothing_counts_makes_nothing():
    pivot = by_key(t={"terms": {"field": "v"}}, p={"percentiles": {"field": "v"}}, m=scripted("state.n++"))
    with start(pivot=pivot, source={"query": {"exists": {"field": "v"}}}, frequency=0) as run:
        for one in (event(), event(None, v=1), event(v="x")):
            run.send("in", [one])
        assert (run.output("t"), len(run.dead_letters)) == ([], 1)


def test_an_event_whose_arrays_multiply_into_too_many_groups_is_a_dead_letter():
    groups = {name: {"terms": {"field": name}} for name in "xyz"}
    with start(pivot={"group_by": groups, "aggs": {"total": TOTAL}}) as run:
        run.send("in", [event(**{name: list(range(2000)) for name in "xyz"}), event(x=1, y=[1, 2], z=1, v=1)])
        assert [letter["reason"] for letter in run.dead_letters] == ["its arrays put it in more than 10,000 groups"]
        assert len(documents(run)) == 2


def test_events_that_fan_out_are_combined_a_few_at_a_time(monkeypatch):
    def combinations(parts, real=membership._combinations):
        sizes.append((members := real(parts)).height)
        return members

    sizes, groups = [], {name: {"terms": {"field": name}} for name in "xy"}
    monkeypatch.setattr(membership, "PIECE_ROWS", 2000)
    monkeypatch.setattr(membership, "_combinations", combinations)
    with start(pivot={"group_by": groups, "aggs": {"total": TOTAL}}) as run:
        run.send("in", [event(x=list(range(30)), y=list(range(20)), v=v) for v in (*range(9), "bad", 9, 10)])
        assert [json.loads(letter["original"])["v"] for letter in run.dead_letters] == ["bad"]
        assert [document["total"] for document in documents(run)] == [55] * 600
    assert (sum(sizes), max(sizes)) == (7200, 1800)


def test_under_a_backlog_a_large_round_waits_until_the_host_has_caught_up():
    with start(pivot=by_key(total=TOTAL)) as run:
        run._runner.host.behind = True
        run.send("in", [event(0, v=1)])
        for _ in range(2):
            run.send("in", [event(k, v=1) for k in range(20_001)])
            run.wait("2s")
        assert run.counts("t")["events_out"] == 1
        run._runner.host.behind = False
        run.wait("1s")
        assert run.counts("t")["events_out"] == 20_002


def test_an_event_that_would_copy_a_long_array_into_each_of_its_groups_is_a_dead_letter():
    with start(pivot=by_key(beside={"terms": {"field": "k"}})) as run:
        run.send("in", [event(list(range(10_000))), event([1, 2]), event(None)])
        [letter] = run.dead_letters
        assert letter["reason"] == "its arrays would copy more than 32 MB of it into its groups"
        assert documents(run) == [{"k": k, "beside": {"1": 1, "2": 1}} for k in (1, 2)]
        assert run.counts("t")["ungrouped"] == 1


def scripted(map_script, reduce_script="states[0]"):
    scripts = {"init_script": "state.n = 0", "map_script": map_script, "combine_script": "state.n"}
    return {"scripted_metric": scripts | {"reduce_script": reduce_script}}


def test_an_event_that_makes_a_script_throw_is_a_dead_letter_and_counts_in_no_aggregation():
    with start(pivot=by_key(total=TOTAL, m=scripted("state.n += 12 / doc['d'].value"))) as run:
        bad = [event(v=10, d=0), event("only bad", v=1, d=0)]
        run.send("in", [event(v=1, d=3), *bad, event(v=2, d=4)])
        assert documents(run) == [{"k": "a", "total": 3, "m": 7}]
        assert [json.loads(letter["original"]) for letter in run.dead_letters] in (bad, bad[::-1])
        assert run.counts("t")["dead_letters"] == 2


def test_a_script_gets_a_few_events_before_the_first_checkpoint_and_the_rest_in_order():
    scripts = {"init_script": "state.seen = []", "map_script": "state.seen.add(doc['v'].value)"}
    metric = {"scripted_metric": scripts | {"combine_script": "state.seen", "reduce_script": "states[0]"}}
    with start(pivot=by_key(m=metric)) as run:
        run.send("in", [event(v=v) for v in range(100)])
        assert [document["m"] for document in run.output("t")] == [list(range(end)) for end in (8, 72, 100)]


def test_an_event_that_two_scripts_reject_is_one_dead_letter():
    metric = scripted("state.n += 12 / doc['d'].value")
    with start(pivot=by_key(a=metric, b=metric)) as run:
        run.send("in", [event(d=0), event(d=4)])
        assert (documents(run), len(run.dead_letters)) == ([{"k": "a", "a": 3, "b": 3}], 1)


def test_a_number_too_large_for_a_double_is_a_dead_letter_and_spoils_no_total():
    script = {"lang": "javascript", "source": "10n ** BigInt(event.digits)"}
    with start(pivot=by_key(total=TOTAL, power={"max": {"script": script}})) as run:
        run.send("in", [event(v=10**400, digits=1), event(v=1, digits=5000), event(v=2, digits=2)])
        assert (documents(run), len(run.dead_letters)) == ([{"k": "a", "total": 2, "power": 100}], 2)


@pytest.mark.parametrize(("types", "quarter"), [({}, 2), ({"v": "double"}, 2.5)])
def test_a_sources_types_decide_how_painless_divides(types, quarter):
    pivot = by_key(quarter={"sum": {"script": "doc['v'].value / 4"}})
    with Run(pipeline({"types": types}, pivot=pivot)) as run:
        run.send("in", [event(v=10)])
        assert documents(run) == [{"k": "a", "quarter": quarter}]


def test_the_first_and_last_of_the_time_field_are_dates():
    pivot = by_key(first={"first": {"field": "at"}}, last={"last": {"field": "at"}})
    events = [{"k": "a", "at": time} for time in (1_700_000_001, "2023-11-14 22:13:20")]
    assert transformed(events, pivot=pivot) == [
        {"k": "a", "first": "2023-11-14T22:13:20.000Z", "last": "2023-11-14T22:13:21.000Z"}
    ]


@pytest.mark.parametrize(
    ("aggregation", "told"),
    [
        ({"range": {"field": "v", "ranges": [{"to": 5, "key": "a"}, {"from": 5, "key": "a"}]}}, "two ranges are named"),
        ({"bucket_script": {"buckets_path": "tags", "script": "params._value"}}, "names no number"),
        ({"filter": {"range": {"v": {"lt": "now+999999y"}}}}, "more than 1,000 years"),
        ({"filter": {"term": {"v": 10**400}}}, "too large for a double"),
    ],
)
def test_what_could_only_give_a_wrong_answer_is_refused(aggregation, told):
    with pytest.raises(Mistake, match=told):
        pipeline(pivot=by_key(tags={"terms": {"field": "v"}}, it=aggregation))


def test_a_script_that_fails_on_an_entity_gives_null_and_loses_no_event():
    with start(pivot=by_key(m=scripted("state.n++", "6 / (states[0] - 1)"))) as run:
        for _ in range(2):
            run.send("in", [event()])
            run.wait("1s")
        assert [document["m"] for document in run.output("t")] == [None, 6]
        assert [letter["fields"] for letter in run.dead_letters] == [{".entity": ["a"]}]


def test_a_failing_script_query_is_a_dead_letter():
    query = {"script": {"script": "doc['v'].value > 1"}}
    with start(pivot=by_key(total=TOTAL), source={"query": query}) as run:
        run.send("in", [event(v=1), event(), event(v=5)])
        assert (documents(run), len(run.dead_letters), run.counts("t")["filtered"]) == ([{"k": "a", "total": 5}], 1, 1)


def test_now_in_a_query_is_the_streams_clock():
    events = [event(day=0, v=1), event(day=10, v=2), event(day=2, v=4), event(day=8, v=8)]
    query = {"range": {"at": {"gte": "now-7d"}}}
    assert transformed(events, pivot=by_key(total=TOTAL), source={"query": query}) == [{"k": "a", "total": 11}]


def test_frequency_joins_changes_and_a_waiting_change_survives_a_restart():
    with start(pivot=by_key(total=TOTAL), frequency="1m") as run:
        for _ in range(backlog.MOST_NEWER + 6):
            run.send("in", [event(v=1)])
        run.wait("59s")
        assert [document["total"] for document in run.output("t")] == [1]
        run.wait("1s")
        run.send("in", [event(v=100)])
        run.restart()
        run.wait("1m")
        assert [document["total"] for document in run.output("t")] == [1, 70, 170]


def test_a_large_backlog_is_emitted_in_slices(monkeypatch):
    monkeypatch.setattr(backlog, "SLICE_ROWS", 3)
    with start(pivot=by_key(all={"last": {"field": "v"}}, total=TOTAL), frequency="5s") as run:
        for v in range(10):
            run.send("in", [event(k, v=v) for k in "abc"])
        run.wait("5s")
        assert documents(run) == [{"k": k, "all": 9, "total": 45} for k in "abc"]


def test_large_entities_are_loaded_a_few_at_a_time_for_changes_edits_and_timers(monkeypatch):
    def step(percent):
        pivot = by_key(end=END_TIME, p={"percentiles": {"field": "v", "percents": [percent]}})
        pivot["aggregations"]["digits"] = scripted("state.n = state.n * 10 + doc['d'].value")
        return {"pivot": pivot, "retention_policy": retention(), "frequency": "5s"}

    def unpack_rows(packed, schema):
        loads.append(len(packed))
        return encoding.unpack_rows(packed, schema)

    loads = []
    monkeypatch.setattr(backlog, "SLICE_ROWS", 10)
    monkeypatch.setattr(entities, "LOADED_BYTES", 3000)
    monkeypatch.setattr(entities, "READ_AT_ONCE", 1)
    monkeypatch.setattr(entities, "unpack_rows", unpack_rows)
    with start(**step(50)) as run:
        for digit in (1, 2, 3, 4):
            run.send("in", [event(k, v=list(range(101)), d=digit) for k in range(7)])
        run.wait("5s")
        run.restart(pipeline({"time": ".at"}, **step(90)))
        run.wait("5s")
        assert [(document["digits"], document["p"]) for document in documents(run)] == [(1234, {"90": 90})] * 7
        run.send("in", [event(None, day=11)])
        run.wait("5s")
        assert (documents(run), max(loads)) == ([], 2)


def test_a_number_and_its_text_are_one_term():
    [document] = transformed(
        [event(v=v) for v in (5, "5", [5.0, "5"], 10, 9)], 2, pivot=by_key(t={"terms": {"field": "v"}})
    )
    assert list(document["t"].items()) == [("5", 3), ("9", 1), ("10", 1)]


def test_an_unchanged_document_is_not_sent_again():
    with start(pivot=by_key(most={"max": {"field": "v"}}), frequency=0) as run:
        for v in (5, 4, 6):
            run.send("in", [event(v=v)])
        assert [document["most"] for document in run.output("t")] == [5, 6]


def test_a_failing_selector_deletes_the_document_and_keeps_the_state():
    keep = {"bucket_selector": {"buckets_path": {"t": "total"}, "script": "params.t > 10"}}
    with start(pivot=by_key(total=TOTAL, keep=keep), frequency=0) as run:
        for v in (5, 10, -8, 1, 20):
            run.send("in", [event(v=v)])
        assert [revision.get("total", "deleted") for revision in run.output("t")] == [15, "deleted", 28]
        assert len({revision["_id"] for revision in run.output("t")}) == 1


@pytest.mark.parametrize(
    "rising",
    [
        [None, -1.5, 2, "10", 2**60, 2**60 + 1],
        ["2024-01-01T03:00:00+05:00", "2024-01-01T00:00:00Z", "2024-01-01 00:00:00.5"],
        ["", "a", "a\0", "a\0\0", "a b", "ab"],
        [[], "z", -2, [-3, -1], [0, -9], [[1], "0.5"], 2],
    ],
)
def test_latest_compares_sort_values_so_an_older_event_never_replaces_a_newer(rising):
    events, later = [], []
    for best in range(1, len(rising)):
        events += [event(f"{best} up", s=rising[best - 1]), event(f"{best} down", s=rising[best])]
        later += [event(f"{best} up", s=rising[best]), event(f"{best} down", s=rising[best - 1])]
    found = transformed(events + later, len(events), latest=LATEST | {"sort": "s"})
    assert [document["s"] for document in found] == [rising[int(document["k"][0])] for document in found]
    assert len(found) == len(events)


def test_latest_takes_the_later_offset_in_a_tie():
    assert transformed([event(v=v) for v in (2, 3, 1)], 2, latest=LATEST) == [event(v=1)]


def test_latest_keeps_an_event_however_it_is_spaced():
    assert transformed([b' \n{"k": "a",\n "at": %d}\n' % T], latest=LATEST) == [event()]


def test_an_older_event_cannot_revive_a_deleted_document_but_a_newer_can():
    with start(latest=LATEST | {"delete_when": ".op equal d"}, frequency=0) as run:
        for one in (event(day=1), event(day=3, op="d"), event(day=2), event(day=2.5, op="d"), event(day=4)):
            run.send("in", [one])
            run.restart()
        assert [revision.get("at", "deleted") for revision in run.output("t")] == [T + DAY, "deleted", T + 4 * DAY]


def test_retention_deletes_by_the_streams_clock_and_frees_the_state():
    with start(pivot=by_key(total=TOTAL, end=END_TIME), retention_policy=retention(), frequency=0) as run:
        run.send("in", [event(v=1), event("b", v=1)])
        run.send("in", [event("b", day=10, v=1)])
        assert deletes(run) == []
        run.restart()
        run.send("in", [event("c", day=10.01)])
        assert (len(deletes(run)), [document["k"] for document in documents(run)]) == (1, ["b", "c"])
        run.send("in", [event(day=11, v=5)])
        run.finish()
        assert {document["k"]: document["total"] for document in documents(run)} == {"a": 5, "b": 2, "c": 0}


def test_retention_leaves_nothing_in_the_store():
    with start(latest=LATEST, retention_policy=retention("at"), frequency=0) as run:
        run.send("in", [event(k) for k in range(50)])
        store = run._runner._readers[0].store
        assert len(list(store.scan(b"a", b"u"))) == 100
        run.send("in", [event(None, day=11)])
        assert (list(store.scan(b"a", b"u")), len(deletes(run))) == ([], 50)


@pytest.mark.parametrize(("limit", "size"), [("SLICE_ROWS", 3), ("GATHERED_BYTES", 1)])
def test_an_entity_is_not_forgotten_while_later_changes_of_it_wait(monkeypatch, limit, size):
    monkeypatch.setattr(backlog, limit, size)
    with start(pivot=by_key(total=TOTAL, end=END_TIME), retention_policy=retention(), frequency="5s") as run:
        run.send("in", [event("gone", v=1)])
        for day in range(0, 40, 4):
            run.send("in", [event(day=day, v=1)])
        run.wait("5s")
        assert [(document["k"], document["total"]) for document in documents(run)] == [("a", 10)]
        store = run._runner._readers[0].store
        assert len(list(Pages(store).scan(entities.ENTITY))) == 1


def test_retention_goes_on_while_the_input_is_silent():
    with start(latest=LATEST, retention_policy=retention("at", "20s")) as run:
        run.send("in", [event()])
        run.wait("40s")
        assert (len(run.output("t")), documents(run)) == (2, [])


def test_an_edited_bucket_script_remakes_the_stored_documents_and_another_aggregation_is_refused():
    def times(factor):
        script = {"buckets_path": {"t": "total"}, "script": f"params.t * {factor}"}
        return by_key(total=TOTAL, more={"bucket_script": script})

    with start(pivot=times(2)) as run:
        run.send("in", [event(v=1)])
        run.restart(pipeline({"time": ".at"}, pivot=times(3)))
        run.wait("1s")
        assert [document["more"] for document in run.output("t")] == [2, 3]
        with pytest.raises(Exception, match="streams reset"):
            run.restart(pipeline({"time": ".at"}, pivot=by_key(total={"sum": {"field": "other"}})))


def test_a_new_retention_applies_to_stored_entities_after_a_restart():
    with start(latest=LATEST) as run:
        run.send("in", [event(), event("b", day=20)])
        run.restart(pipeline({"time": ".at"}, latest=LATEST, retention_policy=retention("at")))
        run.wait("2s")
        assert documents(run) == [event("b", day=20)]


@pytest.mark.parametrize("field", ["end", "start"])
def test_batches_partitions_and_restarts_never_change_the_final_documents(field):
    rng, day, events = random.Random(3), 0, []
    for _ in range(1200):
        day += rng.expovariate(30)
        events.append(event(int(rng.paretovariate(0.7)) % 60, day - rng.choice([0, 0, 0, 4]), v=rng.randrange(9)))
    pivot = by_key(total=TOTAL, end=END_TIME, start={"min": {"field": "at"}}, last={"last": {"field": "v"}})
    step = {"pivot": pivot, "retention_policy": retention(field, "5d")}
    with start(partitions=3, **step) as run:
        for at in range(0, len(events), 300):
            for partition in (2, 1, 0):  # the others only keep their clocks up
                part = events[at : at + 300]
                run.send("in", [one | {"k": None} for one in part] if partition else part, partition=partition)
            run.restart()
        run.finish()
        assert 0 < len(documents(run)) < len({one["k"] for one in events})
        assert documents(run) == transformed(events, **step) == transformed(events, 97, **step)


def test_a_misspelt_field_of_retention_is_flagged():
    with start(latest=LATEST, retention_policy=retention("updatd")) as run:
        run.send("in", [event(updated=T)])
        run.finish()
        [notice] = run.notices
        assert "no event has had the field .updatd" in notice


def test_a_field_that_no_event_has_had_is_flagged_after_a_minute():
    with start(pivot=by_key(total=TOTAL, typo={"avg": {"field": "amuont"}})) as run:
        run.send("in", [event()])
        run.wait("30s")
        run.send("in", [event(v=1)])
        assert run.notices == []
        run.wait("31s")
        [notice] = run.notices
        assert "no event has had the field .amuont" in notice
