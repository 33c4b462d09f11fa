"""Reads written dates by column.

Values that differ only in their digits share a layout. A regular expression is matched once per layout to find where
each part stands, and NumPy reads those places in all of the rows. A spelling is such an expression, on JSON text. Its
groups are named after the parts, with an optional `__suffix` that keeps the names apart.
"""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from streams.events.settings import DAY, HOUR, MINUTE, SECOND
from streams.events.times import zones

Spellings = tuple[re.Pattern[bytes], ...]
Parts = dict[str, Any]
"""Each is one number for all rows, or an array."""

MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()  # noqa: SIM905
WORDS = (
    {"am": 0, "pm": 12, "+": 1, "-": -1}
    | {
        spelling: number
        for names in (MONTHS, WEEKDAYS)
        for number, name in enumerate(names, 1)
        for spelling in (name, name[:3])
    }
    | {"sept": 9}
)
RANGES = {
    "year": (1, 9999),
    "month": (1, 12),
    "week": (1, 53),
    "weekday": (1, 7),
    "hour": (0, 23),
    "hour_from_1": (1, 24),
    "half_day_hour": (0, 11),
    "half_day_hour_from_1": (1, 12),
    "minute": (0, 59),
    "second": (0, 59),
    "millisecond": (0, 999),
    "offset_hour": (0, 23),
    "offset_minute": (0, 59),
}
FIRST_SHORT_YEAR = 1950  # Java's century moves with the day, which a replay must not
LONGEST_TEXT = 400
UNREAD = np.iinfo(np.int64).min
MONTH_STARTS = np.arange("0000-01", "10001-02", dtype="datetime64[M]").astype("datetime64[D]").astype(np.int32)
"""In days since 1970, by months since the year 0."""


def any_of(names: list[str]) -> str:
    """Matches the English names, whole or cut to three letters."""
    return "(?i:" + "|".join([*names, *(name[:3] for name in names)]) + ")"


def read_dates(texts: pl.Series, spellings: Spellings, zone: str) -> pl.Series:
    """Epoch milliseconds, by the first spelling that matches each value; null where there is no such date."""
    times = np.full(len(texts), UNREAD)
    local = np.zeros(len(texts), bool)
    for match, rows, digits in _layouts(texts, spellings):
        if (parts := _parts(match, digits, zone)) is not None:
            times[rows] = _milliseconds(parts)
            local[rows] = "offset_sign" not in parts
    read = pl.Series(times)
    if (unread := times == UNREAD).any():
        read = read.scatter(np.flatnonzero(unread), None)
    if zone == zones.UTC or not local.any():
        return read
    shown = pl.col("shown")
    return (
        read.to_frame("shown")
        .select(pl.when(pl.Series(local)).then(zones.from_local(shown, zone)).otherwise(shown))
        .to_series()
    )


def _layouts(texts: pl.Series, spellings: Spellings) -> Iterator[tuple[re.Match[bytes], Any, NDArray[np.uint8]]]:
    """For each layout that has a spelling: the match, its rows, and their digits with a column for each character."""
    characters = np.frombuffer((texts.str.join("\n").item() + "\n").encode(), np.uint8)
    digits = characters - ord("0")
    digits *= digits < 10
    layouts = (characters - digits).tobytes()
    first = layouts[: layouts.index(b"\n") + 1]
    if len(first) * len(texts) == len(layouts) and first * len(texts) == layouts:
        if match := _match(first[:-1], spellings):
            yield match, slice(None), digits.reshape(len(texts), -1)
        return
    each = pl.Series("layout", [layouts[:-1].decode()]).str.split("\n").explode()
    sizes = each.str.len_bytes().to_numpy().astype(np.int64) + 1
    starts = sizes.cumsum() - sizes
    groups = each.to_frame().with_row_index().group_by("layout").agg("index")
    for at, layout in enumerate(groups["layout"].cast(pl.Binary)):
        if match := _match(layout, spellings):
            rows = groups["index"][at].to_numpy()
            yield match, rows, sliding_window_view(digits, len(layout))[starts[rows]]


def _match(layout: bytes, spellings: Spellings) -> re.Match[bytes] | None:
    if len(layout) > LONGEST_TEXT:
        return None
    return next(filter(None, (spelling.fullmatch(layout) for spelling in spellings)), None)


def _parts(match: re.Match[bytes], digits: NDArray[np.uint8], zone: str) -> Parts | None:
    parts: Parts = {"valid": True}
    for group, text in match.groupdict().items():
        if not text:
            continue
        name, (start, end) = group.partition("__")[0], match.span(group)
        if name == "zone":
            if (offset := zones.named_offsets(zone).get(text.decode().lower())) is None:
                return None
            parts |= {"offset_sign": 1, "offset": offset}
        elif not text.isdigit():
            parts[name] = WORDS[text.decode().lower()]
        elif name == "fraction":
            parts["millisecond"] = _number(digits, start, min(end, start + 3)) * 10 ** max(0, 3 - len(text))
        elif name == "short_year":
            parts["year"] = FIRST_SHORT_YEAR + (_number(digits, start, end) - FIRST_SHORT_YEAR) % 100
        elif name.startswith("literal_"):
            parts["valid"] &= digits[:, start] == int(name[-1])
        else:
            parts[name] = _number(digits, start, end)
    return parts


def _number(digits: NDArray[np.uint8], start: int, end: int) -> NDArray[np.int32]:
    number = digits[:, start].astype(np.int32)
    for place in range(start + 1, end):
        number *= 10
        number += digits[:, place]
    return number


def _milliseconds(parts: Parts) -> Any:
    valid, part = parts["valid"], parts.get
    if "either" in parts:  # day and month in an unknown order: only one that is above 12, or a tie, settles it
        either, other = parts["either"], parts["other"]
        parts["month"], parts["day"] = np.minimum(either, other), np.maximum(either, other)
        valid &= (parts["day"] > 12) | (either == other)
    for name in parts.keys() & RANGES.keys():
        valid &= (parts[name] >= RANGES[name][0]) & (parts[name] <= RANGES[name][1])
    days, exists = _days(parts)
    if "hour" in parts or "hour_from_1" in parts:
        hour = part("hour", part("hour_from_1", 0) % 24)
        if "half_day" in parts:
            valid &= (hour >= 12) == bool(parts["half_day"])
    else:
        hour = part("half_day_hour", part("half_day_hour_from_1", 0) % 12) + part("half_day", 0)
    offset = part("offset", 0) + part("offset_hour", 0) * HOUR + part("offset_minute", 0) * MINUTE
    time = hour * HOUR + part("minute", 0) * MINUTE + part("second", 0) * SECOND + part("millisecond", 0)
    return np.where(valid & exists, days * np.int64(DAY) + (time - part("offset_sign", 0) * offset), UNREAD)


def _days(parts: Parts) -> tuple[Any, Any]:
    """Days since 1970, and whether the calendar has such a day."""
    january = parts.get("year", 1970) * 12
    if "day" not in parts and "day_of_year" in parts:
        month, months, day = january, 12, parts["day_of_year"]
    elif "day" not in parts and "week" in parts:  # weeks start on Sunday, and the first holds 1 January
        first, following = (day - (day + 4) % 7 for day in (_start(january), _start(january + 12)))
        days = first + (parts["week"] - 1) * 7 + parts.get("weekday", 7) % 7
        return days, days < following
    else:
        month, months, day = january + (parts.get("month", 1) - 1), 1, parts.get("day", 1)
    days = _start(month) + (day - 1)
    return days, (day >= 1) & (days < _start(month + months))


def _start(month: Any) -> Any:
    return MONTH_STARTS.take(month, mode="clip")
