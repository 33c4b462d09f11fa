import json

import pytest

from streams.formats.json import Json
from streams.formats.limits import MAX_BYTES, MAX_DEPTH, MAX_VALUES
from tests.formats.decoding import decode, reasons


def holding(value):
    return b'{"n":1,"odd":' + value + b"}"


def nested(depth):
    return b"[" * depth + b"]" * depth


TOO_MUCH = {
    "a huge exponent": (b"[1e999 ]", "out of range"),
    "a huge fraction": (b"9" * 400 + b".5", "out of range"),
    "many digits and a small exponent": (b"9" * 220 + b"E+99", "out of range"),
    "thousands of digits": (b"9" * 5000, "out of range"),
    "half a surrogate pair": (b'"\\udc00"', "surrogate"),
    "bytes that are not text": (b'"\xff"', "utf-8"),
    "deep nesting": (nested(MAX_DEPTH + 1), "nested"),
    "nesting past Python's stack": (nested(100_000), "nested"),
    "too many values": (b"[" + b"0," * MAX_VALUES + b"0]", "limit"),
    "too many bytes": (b'"' + b"x" * MAX_BYTES + b'"', "limit"),
}


@pytest.mark.parametrize("path", [".", ".odd"])
@pytest.mark.parametrize("case", TOO_MUCH)
def test_what_could_not_be_decoded_later_is_a_dead_letter_now(case, path):
    value, reason = TOO_MUCH[case]
    (numbers, _), report = decode(Json(), [holding(b"1"), holding(value), holding(b"2")], [".n", path])
    assert numbers == [1, 1]
    assert reason in reasons(report)[1].lower()


def test_no_depth_near_the_end_of_pythons_stack_raises():
    messages = [holding(nested(depth)) for depth in range(800, 1010)]
    for path in (".", ".odd", ".odd[0]"):
        assert len(decode(Json(), messages, [path])[1].letters) == len(messages)


def test_what_only_looks_dangerous_is_read():
    odd = [json.loads(nested(MAX_DEPTH - 1)), "[" * 500, "1e999]", "9" * 5000, 1e300, 10**300, [{"a": [1]}] * 300]
    (events,), report = decode(Json(), [holding(json.dumps(value).encode()) for value in odd])
    assert ([event["odd"] for event in events], report.letters) == (odd, [])
