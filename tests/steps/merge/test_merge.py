import random

import pytest

from streams.api import Mistake, Pipeline, Run
from streams.steps.merge import waiting
from tests.steps.merge import adsb

MIDNIGHT = "2010-04-09T00:00:00"
ID = f"FW-LUC_{MIDNIGHT}"
IDENTITY = {"_id": ID, "fwot": "FW-LUC", "computed_date": MIDNIGHT}


def start(options="", source="", partitions=2):
    text = f"name: t\nsources: {{in: {{{source}}}}}\nsteps: {{m: {{type: merge, input: in, {options}}}}}"
    return Run(Pipeline.parse(text), partitions=partitions)


def message(msg_id=None, extra=None, **samples):
    listed = [{"name": name, "value": value} for name, value in samples.items()]
    return {"fwot": "FW-LUC", "computeDate": MIDNIGHT, "msg_id": msg_id, "samples": listed} | (extra or {})


def merged(events, options="", source=""):
    with start(options, source) as run:
        run.send("in", events)
        run.finish()
        assert not run.dead_letters
        return sorted(run.documents("m"), key=lambda document: document["_id"])


def test_fields_merge_the_later_arrival_wins_and_changes_are_counted():
    run = start()
    run.send("in", [message(1234, A=1, C=3)])
    run.send("in", [message(5678, A=1, B=2, C=33)], partition=1)
    assert run.output("m") == []
    run.wait("1s")
    assert run.output("m") == [IDENTITY | {"msg_id": 5678, "A": 1, "B": 2, "C": 33}]
    assert run.counts("m")["overwrites"] == 1


def test_each_document_waits_its_own_lag_through_restarts_and_is_emitted_once():
    run = start("lag: 10s", partitions=1)
    run.send("in", [message(A=1)])
    run.wait("6s")
    run.send("in", [message(B=2), message(extra={"fwot": "OTHER"}, C=3)])
    run.restart()
    run.wait("4s")
    assert run.output("m") == [IDENTITY | {"A": 1, "B": 2}]
    run.restart()
    run.send("in", [message(D=4)])
    run.restart()
    run.wait("6s")
    assert [each["fwot"] for each in run.output("m")] == ["FW-LUC", "OTHER"]
    run.wait("4s")
    run.restart()
    run.finish()
    assert run.output("m")[2:] == [IDENTITY | {"D": 4}]


def test_a_message_that_comes_after_a_month_of_others_still_counts():
    run = start(source="time: .computeDate")
    run.send("in", [message(1, A=1), message(extra={"computeDate": "2010-05-09T00:00:00"})])
    run.wait("30s")
    run.send("in", [message(A=None, B=2)])
    run.finish()
    assert IDENTITY | {"msg_id": 1, "A": 1, "B": 2} in run.documents("m")


@pytest.mark.parametrize(
    "spelling",
    [
        {"reg": "FW-LUC", "computedDate": "2010-04-09T02:00:00+02:00", "id": 7},
        {"fwot": {"reg": "FW-LUC", "type": "A320"}, "computeDate": 1270771200000, "msg_id": 7},
    ],
)
def test_every_spelling_of_the_identity_gives_the_same_document(spelling):
    assert merged([spelling | {"samples": []}]) == [IDENTITY | {"msg_id": 7}]


def test_a_sample_with_its_own_time_is_filed_under_it():
    samples = [
        {"name": "A", "value": 1, "timestamp": "2010-04-09T00:00:01.250Z"},
        {"name": "A", "value": 2},
        {"name": "B", "value": 3, "date": 1270771201.25},
    ]
    later = {"_id": f"{ID[:-1]}1.250", "computed_date": "2010-04-09T00:00:01.250", "A": 1, "B": 3}
    assert merged([message(extra={"samples": samples})]) == [IDENTITY | {"A": 2}, IDENTITY | later]


def test_numeric_strings_become_numbers_and_codes_stay_text():
    numbers = {"12": 12, "-3.5": -3.5, "0": 0, "0.25": 0.25, "1.5E3": 1500.0, "1e-3": 0.001, "+4": 4}
    codes = ["007", "-01", "00.5", "3461e2", "1" * 28, "NaN", "1e999", "1_000", "", "-", ".", "٣"]
    (document,) = merged([message(**{f"s{text}": text for text in [*numbers, *codes]})])
    assert document == IDENTITY | {f"s{text}": numbers.get(text, text) for text in [*numbers, *codes]}


def test_a_sample_named_like_an_identity_field_gets_a_prefix():
    samples = {"fwot": "x", "computed_date": "y", "msg_id": 2, "_id": "z"}
    renamed = {f"sample_{name}": value for name, value in samples.items()}
    assert merged([message(1, {"samples": samples})]) == [IDENTITY | {"msg_id": 1} | renamed]


@pytest.mark.parametrize("tags", ["BIGDATA_NO_AGG", {"id": "bigdata_no_agg"}, ["x", {"id": "BigData_No_Agg"}]])
def test_a_tagged_message_gets_a_document_of_its_own(tags):
    documents = merged([message(1, {"tags": ["x"]}, A=1), message(2, {"tags": tags}, A=2)])
    assert [(each["_id"], each["A"]) for each in documents] == [(ID, 1), (f"{ID}_2", 2)]


def test_tagged_messages_without_an_id_differ_by_their_content():
    events = [message(extra={"tags": "BIGDATA_NO_AGG"}, A=value) for value in (1, 2, 1)]
    documents = merged(events)
    assert sorted(each["A"] for each in documents) == [1, 2]
    assert all(each["_id"].startswith(f"{ID}_") for each in documents)
    assert merged(events[1:2])[0] in documents


def test_another_device_is_described_by_settings():
    options = (
        "entity: .device.serial, time: .at, time_format: dd/MM/yyyy HH:mm:ss, timezone: Europe/Paris,"
        " resolution: 1m, samples: .readings, id: .n, tags: .flags, unique_tag: raw"
    )
    event = {"device": {"serial": 7}, "at": "09/04/2010 02:00:59", "n": "a", "readings": {"t": "1.5"}}
    document = {"_id": f"7_{MIDNIGHT}", "fwot": "7", "computed_date": MIDNIGHT, "msg_id": "a", "t": 1.5}
    assert merged([event, event | {"flags": "RAW"}], options) == [document, document | {"_id": f"7_{MIDNIGHT}_a"}]


def test_odd_text_in_an_entity_or_a_name_stays_text():
    odd = 'a"\\\n✈'
    assert merged([message(odd, {"fwot": odd, "samples": {odd: odd}})]) == [
        {"_id": f"{odd}_{MIDNIGHT}", "fwot": odd, "computed_date": MIDNIGHT, "msg_id": odd, odd: odd}
    ]


@pytest.mark.parametrize(
    ("wrong", "reason"),
    [
        ({"fwot": None}, "the entity is missing"),
        ({"fwot": {"type": "A320"}}, "the entity is missing"),
        ({"fwot": ""}, "the entity is missing"),
        ({"computeDate": None}, "nothing at .computeDate or .computedDate"),
        ({"computeDate": "soon"}, '"soon" is not a real time'),
        ({"samples": None}, ".samples is not a list"),
        ({"samples": [{"value": 1}]}, "`name`"),
        ({"samples": [{"name": "B", "value": 1}, {"name": "C", "value": 1, "date": "x"}]}, '"x" is not a real time'),
    ],
)
def test_a_wrong_message_is_one_dead_letter_and_gives_nothing(wrong, reason):
    run = start()
    run.send("in", [message(extra=wrong, B=1)])
    run.send("in", [message(extra=wrong, B=1), message(A=1)])
    run.finish()
    assert [reason in letter["reason"] for letter in run.dead_letters] == [True, True]
    assert run.documents("m") == [IDENTITY | {"A": 1}]


def test_a_resolution_of_nothing_is_refused():
    with pytest.raises(Mistake, match="resolution"):
        start("resolution: 0s")


def test_the_oldest_documents_leave_early_when_too_many_wait(monkeypatch):
    monkeypatch.setattr(waiting, "MOST_BYTES", 1000)
    run = start("lag: 1h", partitions=1)
    for n in range(30):
        run.send("in", [message(extra={"fwot": f"F{n:02}"}, A=n)])
    assert 0 < len(run.output("m")) < 30
    run.restart()
    run.finish()
    assert [each["A"] for each in run.output("m")] == list(range(30))


@pytest.mark.parametrize("seed", range(3))
def test_batches_pauses_and_restarts_never_change_the_documents(seed):
    chance, expected, run = random.Random(seed), {}, start("lag: 2s")
    for _ in range(20):
        batch = []
        for _ in range(chance.randint(1, 8)):
            aircraft, samples = chance.choice("PQRST"), {chance.choice("ABCDEFGH"): chance.random()}
            batch.append(message(extra={"fwot": aircraft}, **samples))
            expected.setdefault(aircraft, IDENTITY | {"_id": f"{aircraft}_{MIDNIGHT}", "fwot": aircraft}).update(
                samples
            )
        run.send("in", batch, partition=chance.randrange(2))
        chance.choice([run.restart, lambda: run.wait("1s"), lambda: None])()
    run.finish()
    assert {each["fwot"]: each for each in run.documents("m")} == expected


def test_adsb_messages_give_one_document_for_each_aircraft_and_second(data):
    run = Run(Pipeline.parse(adsb.EXAMPLE.read_text()), partitions=2)
    run.send("messages", adsb.messages(data))
    run.finish()
    assert not run.dead_letters
    assert {each.pop("_id"): each for each in run.documents("aircraft")} == adsb.expected_documents(adsb.messages(data))


def test_a_message_with_wrong_samples_makes_no_document_when_it_is_the_batchs_only_fault():
    run = Run(Pipeline.parse("{name: t, sources: {a: {}}, steps: {m: {type: merge, input: a}}}"))
    good = {"reg": "A", "computeDate": 0, "msg_id": 1, "samples": [{"name": "s", "value": 1}]}
    run.send("a", [good, good | {"msg_id": 2, "samples": 5}, good | {"reg": "B", "samples": [{}]}])
    run.finish()
    assert [(document["fwot"], document["msg_id"]) for document in run.output("m")] == [("A", 1)]
    assert len(run.dead_letters) == 2
