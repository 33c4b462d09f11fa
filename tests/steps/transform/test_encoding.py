"""Stored entities must open in every later release, so the expected bytes are spelt out from the format's rules."""

import struct

import msgspec
import polars as pl
import pytest

from streams.events.batch import OFFSET, TIME
from streams.events.paths import Path
from streams.steps.transform.encoding import layout, pack_rows, unpack_rows
from streams.steps.transform.ranking import Ranks
from streams.steps.transform.values import NumbersOrDates

INNER = pl.List(pl.Struct({"hash": pl.UInt64, "raw": pl.Binary}))
SCHEMA = pl.Schema(
    {
        "whole": pl.Int128,
        "real": pl.Float64,
        "text": pl.String,
        "list": pl.List(pl.Struct({"term": pl.String, "count": pl.Int64, "inner": INNER})),
        "flag": pl.Boolean,
    }
)
ENTRIES = [
    {"term": "x", "count": -1, "inner": [{"hash": 2**64 - 1, "raw": b"\0"}, {"hash": None, "raw": None}]},
    {"term": None, "count": None, "inner": None},
]
ROWS = [(-(2**70) + 5, 1.5, "é", ENTRIES, True), (None,) * 5, (2**63, -0.0, "", ENTRIES[::-1], False)]


def test_the_bytes_of_a_stored_row_do_not_change():
    first = (-(2**70) + 5).to_bytes(16, "little", signed=True) + struct.pack("<dqqB", 1.5, 2, 1, 0b1111_0000)
    entries = struct.pack("<qqBqqB", -1, 2, 0b1100_0000, 0, 0, 0)
    inner = struct.pack("<QBQB", 2**64 - 1, 0b1000_0000, 0, 0)
    expected = [first, "é", entries, ["x", None], [inner, b""], [[b"\0", None], []]]
    assert pack_rows(pl.DataFrame(ROWS[:1], SCHEMA, orient="row")) == [msgspec.msgpack.encode(expected)]


@pytest.mark.parametrize("rows", [ROWS, ROWS[1:2], []])
def test_rows_come_back_as_they_were(rows):
    unpacked = unpack_rows(pack_rows(pl.DataFrame(rows, SCHEMA, orient="row")), SCHEMA)
    assert (unpacked.rows(), unpacked.schema) == (rows, SCHEMA)


def test_the_layout_tells_the_order_of_an_entrys_parts():
    assert layout(pl.Schema({"n": pl.Int128, "l": INNER})) == {
        "n": "int128",
        "l": [["hash", "uint64"], ["raw", "bytes"]],
    }


def test_the_bytes_of_a_stored_rank_do_not_change():
    batch = pl.DataFrame({".s": [str(2**53 + 1), '"é"'], TIME: [-1, 1], OFFSET: [2, None]})
    [ranks] = Ranks(NumbersOrDates(Path(("s",))), greatest=True).read(batch)
    assert ranks.to_list() == [
        bytes.fromhex("c340000000000000 8000000000000001 0000 7fffffffffffffff 8000000000000002"),
        bytes.fromhex("0010000000000000 8000000000000000 c3a90000 8000000000000001 8000000000000000"),
    ]
