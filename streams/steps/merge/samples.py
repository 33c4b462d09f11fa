"""Reads the samples of events as parts: objects of values by name, each of one event and one time."""

import re
from collections.abc import Collection
from typing import Any

import msgspec
import polars as pl

from streams.events import values
from streams.events.fields import decode_each
from streams.events.paths import Path

ENTITY, DATE, MESSAGE = "fwot", "computed_date", "msg_id"
RESERVED = frozenset((ENTITY, DATE, MESSAGE, "_id"))
ROW, OWN_TIME, FIELDS = "row", "own_time", "fields"

# Codes stay text: those with leading zeros, with more digits than 64 bits hold, or in hexadecimal such as 3461e2.
NUMERAL = re.compile(
    r"[-+]?(?:(0|[1-9][0-9]{0,17})|(?:(?:0|[1-9][0-9]{0,17})\.[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?|[1-9][eE][-+]?[0-9]{1,2})"
)

Fields = dict[str, Any]
Parts = tuple[pl.DataFrame, dict[int, str]]
"""`ROW`, `OWN_TIME` and `FIELDS` of each part, and the reason for each row that has none."""


class Sample(msgspec.Struct, gc=False):
    name: str | int
    value: Any = None
    timestamp: Any = None
    date: Any = None


_decode_event = msgspec.json.Decoder(Fields).decode
_decode_samples = msgspec.json.Decoder(list[Sample] | Fields).decode


def read_fields(documents: pl.Series, skipped: Collection[str]) -> Parts:
    """Takes each top-level field as a sample."""
    events, problems = decode_each(_decode_event, documents.fill_null("null").to_list())
    rows = [row for row in range(len(events)) if row not in problems]
    return _frame(rows, [None] * len(rows), [_cleaned(events[row], skipped) for row in rows]), problems


def read_lists(lists: pl.Series, path: Path) -> Parts:
    decoded, problems = decode_each(_decode_samples, lists.fill_null("null").to_list())
    rows, times, parts = [], [], []
    for row, samples in enumerate(decoded):
        if row not in problems:
            for time, fields in [(None, samples)] if isinstance(samples, dict) else _runs(samples):
                rows.append(row)
                times.append(time)
                parts.append(_cleaned(fields))
    reasons = {row: f"{path} is not a list of {{name, value}}: {reason}" for row, reason in problems.items()}
    return _frame(rows, times, parts), reasons


def _runs(samples: list[Sample]) -> list[tuple[Any, Fields]]:
    """Cuts a list where the time changes or a name comes again, so that merging the pieces keeps its order."""
    runs: list[tuple[Any, Fields]] = []
    for sample in samples:
        name, time = str(sample.name), sample.date if sample.timestamp is None else sample.timestamp
        if not runs or runs[-1][0] != time or name in runs[-1][1]:
            runs.append((time, {}))
        runs[-1][1][name] = sample.value
    return runs or [(None, {})]


def _cleaned(fields: Fields, skipped: Collection[str] = ()) -> Fields:
    """Leaves out nulls, which would erase what an earlier message gave."""
    cleaned = {
        name: _number(numeral) if type(value) is str and (numeral := NUMERAL.fullmatch(value)) else value
        for name, value in fields.items()
        if value is not None and name not in skipped
    }
    if not RESERVED.isdisjoint(cleaned):
        for name in RESERVED.intersection(cleaned):
            renamed = f"sample_{name}"
            while renamed in cleaned:
                renamed = f"sample_{renamed}"
            cleaned[renamed] = cleaned.pop(name)
    return cleaned


def _number(numeral: re.Match[str]) -> int | float:
    return int(numeral[0]) if numeral[1] else float(numeral[0])


def _frame(rows: list[int], times: list[Any], parts: list[Fields]) -> pl.DataFrame:
    return pl.DataFrame([pl.Series(ROW, rows, pl.UInt32), values.column(times, OWN_TIME), values.column(parts, FIELDS)])
