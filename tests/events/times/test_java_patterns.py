import random
import shutil
from itertools import groupby
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from streams.events.times import EARLIEST, LATEST, TimeFormat, format_time
from tests.events.times.test_times import VALUE, ms, read
from tests.services import Unavailable, children

BOTH_WAYS = [
    "yyyy-MM-dd HH:mm:ss",
    "yyyyMMddHHmmssSSS",
    "yyMMddHHmm",
    "d/M/y H:m:s.S",
    "EEE, d MMM yyyy hh:mm a Z",
    "EEEE dd MMMM yy KK:mm a z G",
    "yyyy-MM-dd'T'kk:mm:ss.SSSSSSXXX",
    "yyyyDDD HHmmXX",
    "YYYY-'W'ww-u",
    "LLL yyyyy",
    "h 'o''clock' a, \"dd\" \\MM% [yyyy] 07",
    "HH:mm",
]
WRITTEN_ONLY = ["Y YY w W F u D DDD E EEEEE MMMMM X ZZZZZ yyy SS ''", "yyyy zzzz"]
ZONES = ["UTC", "GMT", "Europe/Paris", "America/New_York", "Australia/Sydney", "Asia/Tokyo", "GMT+05:30"]


def written(times, pattern, zone):
    return pl.DataFrame({"value": times}).select(format_time(VALUE, pattern, zone)).to_series().to_list()


def test_patterns_are_written_and_read_as_java_does():
    if not shutil.which("java"):
        raise Unavailable("java is not installed")
    chance = random.Random(1)
    changes = ["2024-03-31T01:00", "2024-10-27T01:00", "2024-11-03T06:00", "2024-04-06T16:00"]
    times = [ms(change) + minutes * 60_000 for change in changes for minutes in (-61, -1, 0, 59)]
    times += [ms(f"{year}-01-01") + days * 86_400_000 for year in range(2015, 2023) for days in range(-7, 8, 2)]
    times += [chance.randrange(ms("1980-01-01"), ms("2037-01-01")) for _ in range(40)]
    cases = [(pattern, zone, time) for pattern in BOTH_WAYS + WRITTEN_ONLY for zone in ZONES for time in times]
    answers = children.run(
        ["java", "-XX:TieredStopAtLevel=1", Path(__file__).with_name("DatePatterns.java")],
        input="".join("\t".join(map(str, case)) + "\n" for case in cases),
        check=True,
    ).stdout.splitlines()
    for (pattern, zone), group in groupby(zip(cases, answers, strict=True), lambda pair: pair[0][:2]):
        texts, readings = map(list, zip(*(answer.split("\t") for _, answer in group), strict=True))
        assert written(times, pattern, zone) == texts, (pattern, zone)
        if pattern in BOTH_WAYS:
            assert read(texts, pattern, zone) == list(map(int, readings)), (pattern, zone)


@pytest.mark.parametrize(
    ("pattern", "text", "time"),
    [
        ("yyyy-MM-dd HH:mm:ss", " 2021-6-7  8:9:1", "2021-06-07T08:09:01"),
        ("yyyy-MM-dd HH:mm:ss.SSS", "2021-06-07 08:09:01.7", "2021-06-07T08:09:01.007"),
        ("yy-MM-dd", "2021-06-07", "2021-06-07"),
        ("yy-MM-dd", "50-06-07", "1950-06-07"),
        ("dd MMM yyyy", "07 JUNE 2021", "2021-06-07"),
        ("yyyy-MM-dd hh:mm", "2021-06-07 12:15", "2021-06-07T00:15"),
        ("yyyyMMdd", 20210607, "2021-06-07"),
        ("yyyy年M月d日", "2021年6月7日", "2021-06-07"),
        ("yyyy-MM-dd HH:mm Z", "2021-06-07 08:00 PDT", "2021-06-07T15:00"),
    ],
)
def test_reading_is_as_forgiving_as_javas(pattern, text, time):
    assert read([text], pattern) == [ms(time)]


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        ("yyyy-MM-dd", "2021-06-31"),
        ("yyyy-MM-dd", "2021-06-07 08:00"),
        ("yyyy-MM-dd", "21-06-07"),
        ("yyyy-MM-dd", "999999999-999999999-999999999"),
        ("yyyy-DDD", "2021-366"),
        ("YYYY-ww", "2021-53"),
        ("HH:mm:ss.SSSSSS", "08:09:01.654321"),
        ("yyyyMMddHHmmss", "20210607080901999"),
        ("yyyyMMddHHmmss", "202106070809"),
        ("HH:mmX", "08:00+05:30"),
        ("HH:mmXXX", "08:00+0530"),
        ("HH:mmZ", "08:00Z"),
        ("HH:mm a", "08:00 PM"),
        ("HH:mm:00", "08:00:30"),
    ],
)
def test_nothing_rolls_over_and_no_text_is_ignored(pattern, text):
    assert read([text], pattern) == [None]


@pytest.mark.parametrize(
    ("pattern", "reason"),
    [
        ("yyyy-MM-ddTHH:mm", "T in .* is not a pattern letter"),
        ("yyyy 'at", "never closed"),
        ("HH:mmXXXX", "X, XX or XXX"),
        ("%Y-%m-%d", "strftime"),
        ("YYYY-MM-dd", "calendar year is y"),
        ("yyyy-MM-DD", "day of the month is d"),
        ("ISO8601", "not a pattern letter"),
        ("--", "no part of a time"),
        ("y" * 1000, "200 characters"),
    ],
)
def test_a_wrong_pattern_is_refused_with_its_reason(pattern, reason):
    with pytest.raises(ValidationError, match=reason):
        TypeAdapter(TimeFormat).validate_python(pattern)


PIECES = st.builds(str.__mul__, st.sampled_from("GyYMLwWDdFEuaHkKhmsSzZX'%0 -\"\\"), st.integers(1, 12))


@settings(max_examples=400)
@given(
    st.lists(PIECES | st.characters(), max_size=6).map("".join),
    st.integers(EARLIEST, LATEST),
    st.text(),
    st.sampled_from(ZONES),
)
def test_any_pattern_gives_values_or_a_clear_error(pattern, time, junk, zone):
    try:
        [text] = written([time], pattern, zone)
        times = read([text, junk], pattern, zone)
    except ValueError as error:
        assert type(error) is ValueError and (repr(pattern) in str(error) or "characters" in str(error))
    else:
        assert isinstance(text, str)
        assert all(time is None or EARLIEST <= time <= LATEST for time in times)
