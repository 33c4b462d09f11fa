import json
from collections import Counter

import polars as pl
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from streams.events import values
from streams.events.batch import DOCUMENT, OFFSET
from streams.events.fields import with_fields
from streams.events.paths import EVENT, ORIGIN_FIELDS, Path
from streams.events.report import Report
from streams.events.shaping import Shaping, SourceShaping
from streams.formats.contract import Messages
from streams.formats.json import Json


def paths(*names):
    return {Path.parse(name) for name in names}


def through(shaping, events, wanted=(".",)):
    """What a source does, reading only what the settings ask for. Gives the batch and the report."""
    source, report, wanted = SourceShaping(**shaping), Report("source"), paths(*wanted)
    raw = [event if isinstance(event, bytes) else json.dumps(event).encode() for event in events]
    about = pl.DataFrame({OFFSET: pl.Series(range(len(raw)), dtype=pl.Int64)})
    about = about.with_columns(pl.lit('{"file":"north"}').alias(ORIGIN_FIELDS.name))
    unshaped = source.reads(wanted)
    reads = [path for path in source.unpack_reads(unshaped) if not path.within(ORIGIN_FIELDS)]
    batch = source.unpack(
        Json().decode(Messages(pl.Series(raw, dtype=pl.Binary), about), reads, report), unshaped, report
    )
    return source.shape(batch, wanted, report), report


def shaped(events, **shaping):
    batch, report = through(shaping, events)
    assert not report.letters
    return list(map(json.loads, batch[DOCUMENT]))


def test_where_comes_before_set_and_set_before_keep():
    events = [{"n": 2, "price": "1.5"}, {"n": -1, "price": 9}]
    assert shaped(events, where=".n greater 0", set={"n": "0 - .n", "sum": ".n * .price"}, keep="sum") == [{"sum": -3}]


def test_set_nests_dotted_names_and_writes_null_for_a_missing_operand():
    result = shaped([{"a": {"x": 1}, "b": 5}], set={"a.y": ".nothing + 1", "b.c": True, "d": '"text"'})
    assert result == [{"a": {"x": 1, "y": None}, "b": {"c": True}, "d": "text"}]


def test_a_quoted_name_is_set_as_one_key_and_found_under_either_spelling():
    assert shaped([{"a": {"b": 1}}], set={'"a.b"': 2}) == [{"a": {}, "a.b": 2}]
    assert through({"set": {'"a.b"': 2}}, [{"a": {"b": 1}}], ["a.b"])[0][".a.b"].to_list() == ["2"]


def test_drop_and_keep_reach_flat_dotted_keys():
    event = {"user.name": "x", "user": {"mail": "y"}, "username": 1, "host.ip": 2, "host.os": 3}
    assert shaped([event], drop=["user", "host.ip"]) == [{"username": 1, "host.os": 3}]
    assert shaped([event], keep=["user", "host.ip"]) == [{"user.name": "x", "user": {"mail": "y"}, "host.ip": 2}]
    assert shaped([event], keep=["other"]) == [{}]


def test_drop_and_keep_reach_through_lists_and_set_never_overwrites_one():
    event = {"lines": [{"card": 1, "price": 2}, {"card": 3}]}
    assert shaped([event], drop="lines.card") == shaped([event], keep="lines.price") == [{"lines": [{"price": 2}, {}]}]
    assert through({"drop": "lines.card"}, [event], ["lines[0].card"])[0][".lines[0].card"].to_list() == [None]
    assert "inside a list" in through({"set": {"lines.tax": 0}}, [event])[1].letters[0].reason


def test_an_element_that_lacks_a_field_does_not_get_its_neighbours():
    batch, _ = through({"explode": "l"}, [{"l": [{"x": 1}, {}]}, {"l.x": 2}], ["l.x"])
    assert batch[".l.x"].to_list() == ["1", None, "2"]


def test_a_rewritten_event_keeps_its_order_and_its_digits():
    batch, _ = through({"drop": "x"}, [b'{"z": 0.12345678901234567890123, "x": 1, "a": 123456789012345678901234}'])
    assert batch[DOCUMENT].item() == '{"z":0.12345678901234567890123,"a":123456789012345678901234}'


def test_a_non_number_in_arithmetic_is_a_dead_letter_and_spares_its_neighbours():
    batch, report = through({"set": {"b": ".a * 2"}}, [{"a": 1}, {"a": "x"}, {"a": 3}], ["b"])
    assert batch[".b"].to_list() == ["2", "6"]
    assert [(letter.reason, letter.original) for letter in report.letters] == [
        ('.a is not a number: "x"', '{"a": "x"}')
    ]


def test_only_what_the_wanted_fields_need_is_read():
    shaping = Shaping(where=".w exists", set={"a": ".x + 1", "b": ".a * .y", "c": ".z"}, drop=["d", "e.f"])
    assert shaping.reads(paths("b", "d.x", "g")) == paths("w", "x", "y", "g")
    assert shaping.reads(paths("e")) == paths("w", "e")


def test_without_shaping_the_batch_is_not_touched():
    batch, source = pl.DataFrame({".a": ["1"]}), SourceShaping()
    assert source.shape(source.unpack(batch, paths("a"), Report("")), paths("a"), Report("")) is batch


def test_the_origin_can_be_tested_and_copied_but_is_not_in_the_event():
    result = shaped([{"a": 1}], where=".@origin.file equal north", set={"reader": ".@origin.file"})
    assert result == [{"a": 1, "reader": "north"}]
    batch, _ = through({"keep": "a"}, [{"a": 1}], [".@origin.file"])
    assert batch[".@origin.file"].to_list() == ['"north"']


def test_explode_puts_each_element_in_the_place_of_its_list():
    events = [{"id": 1, "l": [{"x": 1}, 2, None]}, {"id": 2, "l": []}, {"id": 3}, {"id": 4, "l": "one"}]
    assert shaped(events, explode="l") == [
        *({"id": 1, "l": element} for element in ({"x": 1}, 2, None)),
        {"id": 3},
        {"id": 4, "l": "one"},
    ]
    assert through({"explode": "l"}, events)[1].counts == {"empty_lists": 1}


def test_explode_gives_every_event_of_the_otto_sessions(data):
    lines = (data / "otto-sessions/train.jsonl").read_bytes().splitlines()
    batch, _ = through({"explode": "events"}, lines, ["session", "events.ts"])
    expected = Counter((s["session"], e["ts"]) for s in map(json.loads, lines) for e in s["events"])
    assert Counter(zip(values.decoded(batch[".session"]), values.decoded(batch[".events.ts"]), strict=True)) == expected


@pytest.mark.parametrize(
    ("event", "reason"),
    [({"l": [0] * 100_001}, "at most 100,000"), ({"l": [0] * 50_000, "pad": "x" * 10_000}, "more than 256 MB")],
)
def test_a_message_that_explodes_past_the_limit_is_one_dead_letter(event, reason):
    batch, report = through({"explode": "l"}, [event, {"l": [1, 2]}])
    assert batch[DOCUMENT].to_list() == ['{"l":1}', '{"l":2}']
    assert [reason in letter.reason for letter in report.letters] == [True]


def test_dead_letters_from_a_long_list_do_not_each_copy_the_message():
    _, report = through({"explode": "l", "types": {"l": "integer"}}, [{"l": ["x"] * 5000}], ["l"])
    assert len(report.letters) == 5000
    assert all(letter.original is None and letter.fields for letter in report.letters)


@pytest.mark.parametrize(
    ("type", "given", "expected"),
    [
        ("integer", ["17850.0", " 7 ", "9007199254740993.00", 3.0, "1e3", "-007"], [17850, 7, 2**53 + 1, 3, 1000, -7]),
        ("number", ["2.55", "9007199254740993", ".5", ""], [2.55, 2**53 + 1, 0.5, None]),
        ("boolean", ["TRUE", "no", 1, False], [True, False, True, False]),
        ("json", ['{"x": [1, 1]}', [2], "null"], [{"x": [1, 1]}, [2], None]),
        ("string", [7, "a", {"b": "c"}], ["7", "a", '{"b":"c"}']),
    ],
)
def test_types_convert_and_leave_a_missing_field_missing(type, given, expected):
    result = shaped([*({"a.b": value} for value in given), {}], types={"a.b": type})
    assert json.dumps(result) == json.dumps([*({"a.b": value} for value in expected), {}])


@pytest.mark.parametrize(("type", "value"), [("integer", "1.5"), ("number", "NaN"), ("number", [1]), ("boolean", "2")])
def test_a_value_that_is_not_of_its_type_is_a_dead_letter(type, value):
    batch, report = through({"types": {"a": type}}, [{"a": value}])
    assert batch.is_empty()
    assert f" {type}: {values.encode(value)}" in report.letters[0].reason


@pytest.mark.parametrize(
    ("shaping", "message"),
    [
        ({"keep": "a", "drop": "b"}, "not both"),
        ({"drop": ".l[0]"}, "not a named field"),
        ({"set": {".@origin.file": ".a"}}, "not inside the event"),
        ({"keep": []}, "at least 1"),
    ],
)
def test_mistakes_are_refused(shaping, message):
    with pytest.raises(ValidationError, match=message):
        Shaping(**shaping)


NAMES = ["a", "b", "a.b", "a.c", "a.b.c", "b.a", '"a.b"']
names, plain = st.sampled_from(NAMES), st.sampled_from(NAMES[:-1])
nested = st.recursive(
    st.integers(0, 9),
    lambda inner: st.dictionaries(st.sampled_from("abc"), inner, max_size=3) | st.lists(inner, max_size=2),
    max_leaves=6,
)
flat = st.dictionaries(st.sampled_from(["a.b.c", "a.c", "b.a"]), st.integers(0, 9))
shapings = st.builds(
    dict.__or__,
    st.fixed_dictionaries({}, optional={"explode": plain, "set": st.dictionaries(plain, names.map(".".__add__))}),
    st.dictionaries(st.sampled_from(["keep", "drop"]), st.lists(names, min_size=1, max_size=3), max_size=1),
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    shapings,
    st.lists(st.dictionaries(st.sampled_from("ab"), nested) | flat, max_size=4),
    st.sets(names | st.sampled_from(["a[0]", "a[1].b"]), min_size=1),
)
def test_a_field_read_alone_is_what_the_shaped_event_holds(shaping, events, wanted):
    alone, _ = through(shaping, events, wanted)
    whole, report = through(shaping, events)
    assume(not report.letters)
    whole = with_fields(whole[[EVENT.name]], paths(*wanted))
    for path in paths(*wanted):
        assert alone[path.name].to_list() == whole[path.name].to_list(), path
