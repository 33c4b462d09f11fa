"""Replay on real Kafka, into a worker's driver whose time moves only when the test says."""

import json
from functools import partial

import pytest
from confluent_kafka import Producer

from streams.api import Mistake, Pipeline
from streams.broker.cluster import Place
from streams.broker.publisher import produce
from streams.broker.reader import Reader
from streams.broker.resetting import Reset
from streams.dlq import replay as replaying
from streams.dlq.letters import Selection
from streams.dlq.origins import fetch_originals
from streams.dlq.topic import LetterTopic
from streams.dlq.wording import in_full, summary
from streams.events.errors import Failure
from streams.flow.task import system_time
from streams.local.once import letters_file, run_once
from tests.formats.decoding import apache_reads, apache_writes, record
from tests.sinks.proxy import Proxy

COUNTING = """
name: test
sources:
  events: {time: .at, SOURCE}
steps:
  totals:
    {<<: &step {type: aggregate, input: events, group_by: [], window: {type: tumbling, interval: 1m}, grace: 0s},
     evaluate: {total: {sum: .v}}, TOTALS}
  seen: {<<: *step, evaluate: {n: {count: {}}}}
"""
DIGITS = """set: {v: 'extract(.v, "([0-9]+)")'}"""


def counting(source="", totals="", more=""):
    return Pipeline.parse(COUNTING.replace("SOURCE", source).replace("TOTALS", totals) + more)


@pytest.fixture
def start(on_kafka):
    return lambda pipeline: on_kafka(pipeline, 1, system_time())


def replay(rig, pipeline=None, dry_run=False, **selection):
    """With the fixed pipeline, which the worker need not have been restarted with."""
    deployed = rig.deployed(pipeline) if pipeline else rig.pipeline
    outcome = replaying.replay(rig.cluster, deployed, Selection(**selection), dry_run=dry_run)
    rig.settle()
    return outcome


def waiting(rig):
    return [letter for letter in LetterTopic(rig.cluster, rig.pipeline) if letter.state == "waiting"]


def totals(rig):
    rig.finish()
    return [row["total"] for row in rig.output("totals")], [row["n"] for row in rig.output("seen")]


def test_a_step_alone_gets_its_letter_all_readers_get_a_sources_and_nothing_comes_twice(start):
    rig = start(counting())
    rig.send("events", [{"at": 1, "v": 1}, {"at": 2, "v": "20 kg"}, {"when": 3, "v": 300}, b"{bad"])
    fixed = Pipeline.parse(COUNTING.replace("time: .at, SOURCE", "time: .when").replace("TOTALS", DIGITS))

    assert replay(rig, counting(totals=DIGITS), dry_run=True).replayed == 3
    assert len(rig.dead_letters) == len(waiting(rig)) == 3
    # That letter would be the source's, and its replay would go to `seen` too.
    assert "events now rejects it" in next(iter(replay(rig, fixed, step="totals").refused)).reason
    assert replay(rig, counting(totals=DIGITS), step="totals").replayed == 1
    assert replay(rig, fixed).failed_again.total() == 1
    again = replay(rig, fixed)

    assert (again.replayed, again.settled) == (1, 3)
    assert [(letter.content, letter.body.origin["offset"]) for letter in waiting(rig)] == [(b"{bad", 3)]
    assert totals(rig) == ([321], [3])
    with pytest.raises(Mistake, match="streams reset"):
        replay(rig, counting(totals="group_by: [.other]"))


def test_only_the_failed_elements_of_an_exploded_message_come_again(start):
    rig = start(counting("explode: .v"))
    rig.send("events", [{"at": 1, "v": [1, "20 kg", 300, "4000 kg", "none"]}])
    rig.cluster.purge({Place(rig.pipeline.sources["events"].topic, 0): 1})

    assert replay(rig, counting("explode: .v", DIGITS), cause="kg").replayed == 2
    assert [letter.body.element for letter in waiting(rig)] == [4]
    assert totals(rig) == ([4321], [5])


def test_an_event_whose_window_has_closed_is_reported_and_changes_no_result(start):
    rig = start(counting())
    rig.send("events", [{"at": 1, "v": 1}, {"at": 2, "v": "20 kg"}, {"at": 61, "v": 300}])

    told = list(summary(replay(rig, counting(totals=DIGITS)), dry_run=False))
    assert "  1 event too late for totals: the window has closed" in told
    (letter,) = waiting(rig)
    assert letter.body.reason.startswith("late")

    with_late = counting(totals=DIGITS, more="sinks: {late: {type: kafka, input: totals.late, topic: late}}")
    with pytest.raises(Mistake, match="no worker has run with"):
        replay(rig, with_late)
    rig.restart(with_late)
    assert replay(rig).counts["totals"]["late"] == 1
    assert rig.output("late") == [{"at": 2, "v": "20"}]
    assert totals(rig) == ([1, 300], [2, 1])


def test_a_letter_with_only_fields_shows_its_original_until_that_expires(start):
    rig = start(counting("idle_timeout: 1s"))
    rig.send("events", [{"at": 59, "v": 1}])
    rig.wait("5s")
    rig.send("events", [late := b'{"at": 59, "v": 2, "note": "unread"}'])
    topic = LetterTopic(rig.cluster, rig.pipeline)
    letter = next(letter for letter in topic if letter.body.step == "totals")

    def shown():
        return list(in_full(letter, fetch_originals(rig.cluster, topic.layout, [letter]).get(letter)))[-1]

    assert letter.content is None
    assert shown() == f"original  {late.decode()}"
    rig.cluster.purge({Place(rig.pipeline.sources["events"].topic, 0): 2})
    assert "has expired" in shown()
    assert all("has expired" in cause.reason for cause in replay(rig).refused)
    assert len(waiting(rig)) == len(rig.dead_letters) == 2


def test_a_replay_that_dies_or_is_overtaken_repeats_and_loses_nothing(start, monkeypatch):
    rig, fixed = start(counting()), counting(totals=DIGITS)
    rig.send("events", [{"at": 1, "v": f"{10**power} kg"} for power in range(4)])
    monkeypatch.setattr(replaying, "PARCEL_LETTERS", 1)
    commit, run = replaying._commit, partial(replaying.replay, rig.cluster, rig.deployed(fixed), Selection())
    dead: list[Producer] = []

    def die(_, producer, records):
        producer.begin_transaction()
        for some in records:
            produce(producer, some)
        producer.flush(30)
        dead.append(producer)
        raise SystemExit

    def be_overtaken(*arguments):
        assert run().replayed == 2
        commit(*arguments)

    fates = iter([commit, die, commit, be_overtaken, commit, commit])
    monkeypatch.setattr(replaying, "_commit", lambda *arguments: next(fates)(*arguments))
    with pytest.raises(SystemExit):
        run()
    with pytest.raises(Failure, match="another replay"):
        run()

    assert replay(rig, fixed).settled == 4
    assert totals(rig) == ([1111], [4])


def test_a_rewind_settles_the_letters_whose_events_it_reads_again(start, monkeypatch):
    rig, fixed = start(counting()), counting(totals=DIGITS)
    rig.send("events", [{"at": 1, "v": "1 kg"}])
    stop = rig._stop
    monkeypatch.setattr(Reset, "check_stopped", lambda _: None)
    with monkeypatch.context() as patch:
        patch.setattr(rig, "_stop", lambda: (stop(), Reset.plan(rig.cluster, rig.pipeline, None, 0).apply()))
        rig.restart(fixed)

    assert replay(rig).replayed == 0
    assert totals(rig) == ([1], [1])


def test_a_result_that_the_next_step_rejected_goes_to_that_step_alone(start):
    chained = """
  heaviest: {<<: *step, input: labels, window: {type: tumbling, interval: 1h}, evaluate: {most: {max: .w}}, FIX}
  labels: {<<: *step, evaluate: {label: {last: .label}}}
"""
    rig = start(counting(more=chained.replace("FIX", "set: {w: .label}")))
    rig.send("events", [{"at": 1, "label": "20 kg"}, {"at": 61, "label": "3"}])
    digits = """'extract(.label, "([0-9]+)")'"""

    refused = replay(rig, counting(more=chained.replace("FIX", f"set: {{label: {digits}, w: .label}}"))).refused
    assert "shaping it again" in next(iter(refused)).reason
    assert replay(rig, counting(more=chained.replace("FIX", f"set: {{w: {digits}}}"))).replayed == 1
    rig.finish()
    assert [row["most"] for row in rig.output("heaviest")] == [20]
    assert len(rig.output("labels")) == 2


def test_a_letter_of_a_trial_run_is_not_replayed_to_workers_that_have_counted_its_event(start, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rig = start(counting(totals=DIGITS))
    rig.send("events", [{"at": 1, "v": "20 kg"}])
    run_once(trial := rig.deployed(counting()), None)

    assert "20 kg" in letters_file(trial).read_text()
    assert replay(rig).replayed == 0
    assert totals(rig)[0][-1] == 20


def test_an_avro_message_comes_again_as_avro_and_a_dry_run_registers_no_schema(start, tmp_path):
    read, written = record(at="long", v="string"), record(v="int")
    (tmp_path / "in.avsc").write_text(json.dumps(read))
    (tmp_path / "out.avsc").write_text(json.dumps(written))

    def answer(request):
        return (200, {"schema": json.dumps(read)}) if request.method == "GET" else (200, {"id": 9})

    def pipeline(shaping=""):
        sink = f"{{type: kafka, input: events, topic: out, format: avro, schema: {tmp_path}/out.avsc}}"
        more = f"schema_registry: {{url: '{registry.url}'}}\nsinks: {{out: {sink}}}"
        return counting(f"format: avro, {shaping}", more=more)

    with Proxy(None) as registry:
        registry.fault = answer
        rig = start(pipeline())
        rig.send("events", [b"\0\0\0\0\1" + apache_writes(read, {"at": 1, "v": "200 kg"})])
        fixed = pipeline(DIGITS)
        registry.requests.clear()

        assert replay(rig, pipeline(), dry_run=True).failed_again.total() == 2
        dry = replay(rig, fixed, dry_run=True)
        assert (dry.replayed, dry.failed_again.total()) == (2, 0)
        assert {request.method for request in registry.requests} == {"GET"}
        assert replay(rig, fixed).replayed == 2

    places = rig.cluster.places(rig.pipeline.sinks["out"].topic)
    with Reader(rig.cluster) as reader:
        reader.add(dict.fromkeys(places, 0))
        (message,) = [message for _, run in reader.until(rig.cluster.ends(places)) for message in run]
    assert (message.value[:5], apache_reads(written, message.value[5:])) == (b"\0\0\0\0\x09", {"v": 200})
    assert not waiting(rig)
    assert totals(rig) == ([200], [1])
