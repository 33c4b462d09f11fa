from datetime import UTC, datetime, timedelta, timezone

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from streams.events import values
from streams.events.times import EARLIEST, LATEST, Zone, format_time, iso, parse_time, time_problem

VALUE = pl.col("value")
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def read(written, format=None, zone="UTC"):
    return values.column(written, "value").to_frame().select(parse_time(VALUE, format, zone)).to_series().to_list()


def ms(time):
    moment = datetime.fromisoformat(time) if isinstance(time, str) else time
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) // timedelta(milliseconds=1)


READABLE = {
    "2024-03-04T10:00": [
        *(1709546400, 1709546400000, 1709546400000000, 1709546400000000000, 1709546400.0, 1.7095464e18),
        *("1709546400", " 1709546400000 ", "1.7095464e9", "2024-03-04T10:00:00Z", "2024-03-04t10:00:00z"),
        *("2024-03-04 10:00", "2024-03-04T11:00:00+01:00", "2024-03-04T15:30+0530", "2024-03-04 05:00:00-05"),
        *("2024/03/04 10:00", "2024.3.4 10:00", "04.03.2024 10:00", "4.3.2024, 10:00:00", " 2024-03-04 10:00 "),
        *("4 Mar 2024 10:00", "04-MAR-2024 10:00", "March 4th, 2024 at 10 am", "Mar 4, 2024 @ 10:00:00.000"),
        *("Mon, 4 Mar 2024 11:00:00 +0100", "Mon, 04 Mar 2024 10:00:00 GMT", "Mon, 04 Mar 2024 05:00:00 EST"),
        *("04/Mar/2024:10:00:00 +0000", "Mon Mar  4 10:00:00 2024", "Mon Mar 04 11:00:00 CET 2024"),
        *("2024-03-04 11:00:00 +0100 CET", "2024-03-04T11:00+01:00[Europe/Paris]", "2024-03-04 10:00:00 UTC"),
        *("Mon Mar 04 2024 11:00:00 GMT+0100 (Central European Standard Time)", "2024-03-04 10:00\u202fAM"),
        *("20240304T100000Z", "20240304100000", 20240304100000, 20240304100000000),
    ],
    "2024-03-04T10:00:00.123": [
        *(1709546400.123, "1709546400.1239", 1709546400123.9, 1709546400123999, "1709546400123999999"),
        *("2024-03-04 10:00:00,123", "2024-03-04T10:00:00.123999999Z", "20240304100000123"),
    ],
    "2024-03-04T10:00:00.500": ["2024-03-04T10:00:00.5", "2024-03-04T10:00:00.50Z"],
    "2024-12-25": ["2024-12-25", "25.12.2024", "12/25/2024", "25/12/2024", "25-12-2024", "12/25/2024 12:00 AM"],
    "2024-12-25T12:05": ["12/25/2024 12:05 PM", "Dec 25, 2024 12:05:00pm"],
    "2024-04-04": ["04/04/2024"],
    "2024-02-29": ["2024-02-29"],
    "1970-01-01": [0, "0"],
    "1969-12-31T23:59:58.500": [-1.5],
    "0001-01-01": ["0001-01-01"],
    "9999-12-31T23:59:59.999": ["9999-12-31T23:59:59.999Z"],
}
UNREADABLE = [
    *(None, True, {}, [1709546400], "", " ", "-", "now", "NaN", "inf", "1e999", 10**30, 1e300, "é", "10:00", "12 34"),
    *("2023-02-29", "2024-04-31", "2024-13-01", "2024-00-10", "2024-03-00", "2024-03-04T25:00", "2024-03-04T10:60"),
    *("2024-03-04 13:00 PM", "2024-03-04T10:00+25:00", "2024-03-04T10:00Zjunk", "2024-03-04 10:00 IST", "2024-03"),
    *("03/04/2024", "3-4-2024 10:00", "13/13/2024", "12.25.2024", "24-03-04", "03/04/24", "0000-01-01"),
    *(20240304, "20240304", 202403041015, 20240304.0, 20241304101500, "20240230101500"),
    *("0001-01-01T00:00+01:00", "9999-12-31T23:59-01:00", -99_999_999_999, "2024-03-04T10:00:00." + "0" * 1000),
]
CASES = [(value, ms(time)) for time, spellings in READABLE.items() for value in spellings]
CASES += [(value, None) for value in UNREADABLE]


def test_each_usual_spelling_is_read_and_all_else_is_null():
    assert [(value, read([value])[0]) for value, _ in CASES] == CASES


@given(st.lists(st.sampled_from(CASES)))
def test_a_reading_never_depends_on_the_rest_of_the_batch(cases):
    assert read([value for value, _ in cases]) == [time for _, time in cases]


@given(
    st.lists(st.integers(-(2**64), 2**64) | st.floats(), max_size=5), st.sampled_from([None, "epoch", "epoch_millis"])
)
def test_any_number_is_read_alike_alone_and_beside_text(numbers, format):
    times = read(["junk", *numbers], format)[1:]
    assert times == [read([number], format)[0] for number in numbers]
    assert all(time is None or EARLIEST <= time <= LATEST for time in times)


OFFSETS = st.integers(-14 * 60, 14 * 60).map(lambda minutes: timezone(timedelta(minutes=minutes)))


@given(st.lists(st.datetimes(datetime(2, 1, 1), datetime(9998, 1, 1), timezones=st.none() | OFFSETS)))
def test_iso_8601_is_read_and_written_as_python_does(moments):
    times = list(map(ms, moments))
    assert read([moment.isoformat() for moment in moments]) == times
    expected = [(EPOCH + timedelta(milliseconds=time)).isoformat(timespec="milliseconds")[:-6] + "Z" for time in times]
    assert pl.DataFrame({"value": times}, {"value": pl.Int64}).select(iso(VALUE)).to_series().to_list() == expected


def test_a_named_unit_overrides_the_magnitude():
    assert read([1500, "20240304", 1.5, "2024-03-04"], "epoch_millis") == [1500, 20240304, 1, None]
    assert read([1500, 20240304, 1709546400000], "epoch") == [1500_000, 20240304_000, None]


def test_the_zone_applies_only_to_times_without_an_offset():
    written = ["2024-07-01 12:00", "2024-07-01T12:00Z", 1719835200]
    assert read(written, zone="Europe/Paris") == [ms("2024-07-01T10:00"), *[ms("2024-07-01T12:00")] * 2]
    assert read(written[:1], zone="-03:30") == [ms("2024-07-01T15:30")]


def test_a_skipped_time_moves_forward_and_a_repeated_time_is_the_later():
    times = read(["2024-03-10 02:30", "2024-11-03 01:30"], zone="America/New_York")
    assert times == [ms("2024-03-10T07:30"), ms("2024-11-03T06:30")]


def test_an_abbreviation_means_what_it_does_in_the_given_zone():
    assert read(["2024-03-04 10:00 CST"], zone="Asia/Shanghai") == [ms("2024-03-04T02:00")]
    assert read(["2024-03-04 10:00 IST"], zone="Asia/Kolkata") == [ms("2024-03-04T04:30")]


@pytest.mark.parametrize(
    ("value", "format", "words"),
    [
        ("03/04/2024 10:00", None, ["03/04/2024", "day first or month first", "time_format"]),
        ("03/04/24", None, ["two digits", "time_format"]),
        (20240304, None, ["ambiguous", "yyyyMMdd"]),
        ("2024-03-04", "dd.MM.yyyy", ["2024-03-04", "dd.MM.yyyy"]),
        (None, None, ["missing"]),
    ],
)
def test_the_reason_names_the_cause_and_the_cure(value, format, words):
    reason = values.column([value], "value").to_frame().select(time_problem(VALUE, format)).item()
    assert [word for word in words if word not in reason] == []


def test_a_time_outside_the_calendar_is_written_as_null():
    times = pl.DataFrame({"value": [2**62, -(2**62), None]})
    assert times.select(format_time(VALUE, "yyyy z", "Europe/Paris")).to_series().to_list() == [None] * 3


@pytest.mark.parametrize(("zone", "advice"), [("europe/paris", "Europe/Paris?"), ("../x", "such as"), ("", "such as")])
def test_an_unknown_zone_is_refused_with_advice(zone, advice):
    with pytest.raises(ValidationError) as refusal:
        TypeAdapter(Zone).validate_python(zone)
    assert advice in str(refusal.value)
