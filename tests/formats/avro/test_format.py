import json
import random
from base64 import b64encode
from datetime import UTC, date, datetime, time
from decimal import Decimal
from itertools import count

import polars as pl
import pytest

from streams.events import values
from streams.events.paths import Path
from streams.events.report import Report
from streams.formats.avro.encoding import Encoder
from streams.formats.avro.format import PlainAvro
from streams.formats.avro.schema import Schema
from streams.formats.contract import Messages
from tests.formats.decoding import apache_reads, apache_writes, decode, reasons, record

SCALARS = {
    "null": [None],
    "boolean": [True, False],
    "int": [0, -1, 64, 2**31 - 1, -(2**31)],
    "long": [0, 1_700_000_000_000, 2**63 - 1, -(2**63)],
    "float": [0.0, 1.5, -0.25],
    "double": [0.1, -1e300, 5e-324, 95.0],
    "string": ["", "a", 'é"\\\n\x00😀', "long " * 40],
    "bytes": [b"", b"\xff\x00"],
}
KEYS = ["a", "b", "a.b", 'q"']
NUMBERS = count()


def generated(chance, depth, kind=None):
    """A schema, and a function that makes a value of it."""
    kinds = [*SCALARS, "enum", "fixed"] + ["record", "array", "map", "union"] * 3 * (depth > 0)
    kind, name = kind or chance.choice(kinds), f"T{next(NUMBERS)}"
    match kind:
        case "enum":
            return {"type": kind, "name": name, "symbols": ["X", "Y"]}, lambda: chance.choice("XY")
        case "fixed":
            return {"type": kind, "name": name, "size": 3}, lambda: chance.randbytes(3)
        case "record":
            fields = {key: generated(chance, depth - 1) for key in chance.sample("abcd", chance.randint(1, 4))}
            schema = record(name, **{key: type for key, (type, _) in fields.items()})
            return schema, lambda: {key: make() for key, (_, make) in fields.items()}
        case "array":
            items, make = generated(chance, depth - 1)
            return {"type": kind, "items": items}, lambda: [make() for _ in range(chance.randint(0, 3))]
        case "map":
            items, make = generated(chance, depth - 1)
            return {"type": kind, "values": items}, lambda: {
                k: make() for k in chance.sample(KEYS, chance.randint(0, 3))
            }
        case "union":
            chosen = chance.sample(["null", "long", "string", "array", "record"], chance.randint(1, 4))
            branches = [generated(chance, depth - 1, each) for each in chosen]
            return [type for type, _ in branches], lambda: chance.choice(branches)[1]()
    return kind, lambda: chance.choice(SCALARS[kind])


def as_json(value):
    return json.loads(json.dumps(value, default=lambda content: b64encode(content).decode()))


def plain(schema, reader=None):
    return PlainAvro(Schema(json.dumps(schema)), reader and Schema(json.dumps(reader)))


@pytest.mark.parametrize("seed", range(60))
def test_generated_schemas_are_read_and_written_as_apache_does(seed):
    schema, make = generated(random.Random(seed), 4, "record")
    messages = [apache_writes(schema, make()) for _ in range(1 + seed % 7)]
    events = [as_json(apache_reads(schema, message)) for message in messages]
    paths = [".", ".a", ".b", ".a.b", ".a.a.b", ".c[1]", ".d[0].a", ".b.a[0]", ".nothing"]
    columns, report = decode(plain(schema), messages, paths)
    assert report.letters == []
    assert columns == [list(map(Path.parse(path).find, events)) for path in paths]
    written = map(Encoder(Schema(json.dumps(schema))).encode, map(json.dumps, events))
    assert [as_json(apache_reads(schema, message)) for message in written] == events


@pytest.mark.parametrize("seed", range(30))
def test_a_damaged_message_is_read_as_apache_reads_it_or_rejected_and_never_harms_a_neighbour(seed):
    chance = random.Random(seed)
    schema, make = generated(chance, 3, "record")
    messages = [bytearray(apache_writes(schema, make())) for _ in range(20)]
    for message in messages[::2]:
        at = chance.randint(0, len(message))
        message[at : at + chance.choice([0, 1, 100])] = chance.randbytes(chance.choice([0, 1, 12]))
    (events,), report = decode(plain(schema), list(map(bytes, messages)))
    kept = dict(zip((row for row in range(20) if row not in reasons(report)), events, strict=True))
    for row in range(1, 20, 2):
        assert kept[row] == as_json(apache_reads(schema, messages[row]))
    for row in kept:
        assert kept[row].keys() == apache_reads(schema, messages[row]).keys()


def test_apaches_own_schema_of_every_type_is_read(data):
    schema = json.loads((data / "avro/interop.avsc").read_text())
    event = {
        "intField": 12,
        "longField": 15234324,
        "stringField": "hey",
        "boolField": True,
        "floatField": 1234.0,
        "doubleField": -1234.0,
        "bytesField": b"12312adf",
        "nullField": None,
        "arrayField": [5.0, 0.0],
        "mapField": {"a": {"label": "a"}},
        "unionField": [b"x"],
        "enumField": "C",
        "fixedField": b"1019181716151413",
        "recordField": {"label": "outer", "children": [{"label": "inner", "children": []}]},
    }
    assert decode(plain(schema), [apache_writes(schema, event)])[0] == [[as_json(event)]]


def test_an_object_is_the_same_key_as_it_is_in_json():
    schema = record(a=record("Inner", z="int", m={"type": "map", "values": "double"}))
    event = {"a": {"z": 1, "m": {"y": 1.5, "x y": 2.0, "x": 0.1}}}
    about = pl.DataFrame({"offset": [0]})
    messages = Messages(pl.Series([apache_writes(schema, event)]), about)
    batch = plain(schema).decode(messages, [Path.parse("a")], Report(""))
    assert batch[".a"].item() == values.encode(event["a"])


MOMENT = datetime(2024, 3, 4, 10, 0, 0, 123456, UTC)
LOGICAL = [
    ({"type": "bytes", "precision": 30, "scale": 2}, "decimal", Decimal("-123456789012345678901.10"), None),
    ({"type": "fixed", "name": "F", "size": 4, "precision": 8, "scale": 8}, "decimal", Decimal("1e-8"), "0.00000001"),
    ({"type": "int"}, "date", date(1969, 12, 31), "1969-12-31"),
    ({"type": "int"}, "time-millis", time(1, 2, 3, 4000), "01:02:03.004"),
    ({"type": "long"}, "time-micros", time(1, 2, 3, 4), "01:02:03.000004"),
    ({"type": "long"}, "timestamp-millis", MOMENT, "2024-03-04T10:00:00.123Z"),
    ({"type": "long"}, "timestamp-micros", MOMENT, "2024-03-04T10:00:00.123456Z"),
    ({"type": "long"}, "timestamp-nanos", -1, "1969-12-31T23:59:59.999999999Z"),
    ({"type": "long"}, "local-timestamp-millis", 1, "1970-01-01T00:00:00.001"),
    ({"type": "long"}, "local-timestamp-millis", 2**63 - 1, 2**63 - 1),
    ({"type": "string"}, "uuid", "0f8fad5b-d9cb-469f-a165-70867728950e", None),
    ({"type": "fixed", "name": "F", "size": 16}, "uuid", bytes(range(16)), "00010203-0405-0607-0809-0a0b0c0d0e0f"),
    ({"type": "long"}, "unheard-of", 5, 5),
]


@pytest.mark.filterwarnings("ignore::avro.errors.IgnoredLogicalType")
@pytest.mark.parametrize(("type", "logical", "value", "form"), LOGICAL)
def test_logical_types_have_their_documented_forms_both_ways(type, logical, value, form):
    schema = record(a=["null", type | {"logicalType": logical}])
    messages = [apache_writes(schema, {"a": each}) for each in (value, None)]
    assert decode(plain(schema), messages, ["a"])[0] == [[form or str(value), None]]
    assert Encoder(Schema(json.dumps(schema))).encode(json.dumps({"a": form or str(value)})) == messages[0]


def test_not_a_number_is_text_and_so_never_a_zero():
    schema = record(a="double")
    messages = [apache_writes(schema, {"a": float(text)}) for text in ("nan", "-inf", "1")]
    assert decode(plain(schema), messages, ["a"])[0] == [["NaN", "-inf", 1]]


def test_a_readers_schema_gives_its_names_defaults_and_symbols():
    writer = record(old="int", gone="string", state={"type": "enum", "name": "S", "symbols": ["A", "NEW"]})
    reader = record(new="long", extra="string", state={"type": "enum", "name": "S", "symbols": ["A"], "default": "A"})
    reader["fields"][0]["aliases"], reader["fields"][1]["default"] = ["old"], "none"
    message = apache_writes(writer, {"old": 1, "gone": "x", "state": "NEW"})
    columns, _ = decode(plain(writer, reader), [message], [".", "extra", "gone"])
    assert columns == [[{"new": 1, "state": "A", "extra": "none"}], ["none"], [None]]


def test_a_single_object_is_known_by_its_fingerprint():
    # The fingerprint of "int" is 0x7275d51a3f395c8f in Avro's own test vectors.
    assert Schema('"int"').single_object_header == b"\xc3\x01" + (0x7275D51A3F395C8F).to_bytes(8, "little")
    schema = record(a="int")
    header = Schema(json.dumps(schema)).single_object_header
    columns, report = decode(plain(schema), [header + b"\2", b"\4", b"\xc3\x01" + bytes(8) + b"\2"], ["a"])
    assert columns == [[1, 2]]
    assert "fingerprint" in reasons(report)[2]


def test_a_list_may_come_in_blocks_that_state_their_size():
    message = bytes([3, 4, 2, 4, 2, 6, 0])
    assert decode(plain(record(a={"type": "array", "items": "int"})), [message], ["a"])[0] == [[[1, 2, 3]]]


@pytest.mark.parametrize(
    ("type", "good", "bad", "reason"),
    [
        ("string", b"\0", b"\2\xff", "not UTF-8"),
        ("string", b"\0", b"\4a", "ends before"),
        ("string", b"\0", b"", "ends before"),
        ("string", b"\0", b"\1", "out of range"),
        ("long", b"\0", b"\0\0", "left over"),
        ("long", b"\0", b"\xff" * 11, "64 bits"),
        ({"type": "array", "items": "null"}, b"\0", b"\xfe" * 8 + b"\1\0", "limit"),
        ({"type": "array", "items": "null"}, b"\0", b"\x80\x80\2\0", "more items than it can hold"),
        (["null", "Event"], b"\0", b"\2" * 5000 + b"\0", "nested deeper"),
    ],
)
def test_a_bad_message_is_a_dead_letter_that_says_why(type, good, bad, reason):
    (events,), report = decode(plain(record(a=type)), [good, bad, good])
    assert len(events) == 2
    assert reason in reasons(report)[1]


def test_a_record_that_holds_itself_is_read_down_to_the_limit():
    (events,), _ = decode(plain(record(a=["null", "Event"])), [b"\2" * 99 + b"\0"])
    assert json.dumps(events[0]).count("{") == 100


def test_a_schema_that_no_data_can_end_gives_dead_letters():
    assert "nested deeper" in reasons(decode(plain(record(a="Event", b="Event")), [b""])[1])[0]
