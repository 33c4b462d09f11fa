import json

import polars as pl

from streams.events.batch import DOCUMENT, ID, KEY
from streams.events.report import Report
from streams.sinks.kafka import KafkaSettings
from streams.steps.contract import Context


def records(columns):
    sink = KafkaSettings(type="kafka", input="a", topic="out").build(Context("test", "out"))
    return sink.route(pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String)), Report("out")).rows()


def test_the_id_comes_first_and_a_delete_is_a_tombstone():
    assert records({DOCUMENT: ['{"a":1}', " { }", None], ID: ["x", "y", "z"]}) == [
        (b"x", b'{"_id":"x","a":1}'),
        (b"y", b'{"_id":"y"}'),
        (b"z", None),
    ]


def test_the_steps_id_takes_the_place_of_the_events_own():
    documents = ['{"_id":"own","a":{"_id":1}}', '{"_id":7}']
    assert records({DOCUMENT: documents, ID: ["x", "y"]}) == [
        (b"x", b'{"_id":"x","a":{"_id":1}}'),
        (b"y", b'{"_id":"y"}'),
    ]
    assert records({DOCUMENT: documents[1:], ID: [None]}) == [(None, b'{"_id":7}')]


def test_an_odd_id_stays_text():
    [(_, value)] = records({DOCUMENT: ['{"a":1}'], ID: ['x","b":"\\\n']})
    assert json.loads(value) == {"_id": 'x","b":"\\\n', "a": 1}


def test_a_document_goes_on_one_line():
    assert records({DOCUMENT: ['{\r\n  "a": "x\\ny"\n}\n']}) == [(None, b'{"a": "x\\ny"}')]


def test_the_record_key_is_the_group():
    groups = ['"web"', '"a\\"b"', "1", '"a\\""\n{"b":1}', "", "null"]
    keys = [key for key, _ in records({DOCUMENT: ["{}"] * 6, KEY: groups})]
    assert keys == [b"web", b'a"b', b"1", b'["a\\"",{"b":1}]', b"[]", b"null"]
