"""The ways of writing a date that are read without a `time_format`."""

import re

from streams.events.times.layouts import MONTHS, WEEKDAYS, Spellings, any_of

YEAR = r"(?P<year>\d{4})"
MONTH = r"(?P<month>\d\d?)"
MONTH_NAME = rf"(?P<month>(?i:sept)|{any_of(MONTHS)})\.?"
DAY = r"(?P<day>\d\d?)"
NTH_DAY = rf"{DAY}(?:st|nd|rd|th|\.)?"
WEEKDAY = rf"(?:{any_of(WEEKDAYS)},? +)?"

HALF_DAY = r"(?i:[ap]m)"
CLOCK = (
    rf"(?:(?P<half_day_hour_from_1>\d\d?)(?=[\d:.,]*(?: |\xe2\x80\xaf)?{HALF_DAY})|(?P<hour>\d\d?)(?=:))"
    r"(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?)?"
    rf"(?:(?: |\xe2\x80\xaf)?(?P<half_day>{HALF_DAY}))?"  # recent Java and browsers put a narrow space there
)
COMPACT_CLOCK = r"(?P<hour>\d\d)(?P<minute>\d\d)(?:(?P<second>\d\d)(?:[.,]?(?P<fraction>\d+))?)?"
OFFSET = r"(?:GMT|UTC)?(?P<offset_sign>[+-])(?P<offset_hour>\d\d|\d(?!\d))(?::?(?P<offset_minute>\d\d))?"
ZONE_REMARK = r"(?: [A-Z]+| \([\w ]+\)|\[[\w/+-]+\])?"
ZONE = rf"(?: ?(?:{OFFSET}{ZONE_REMARK}|(?P<zone>[A-Za-z]{{1,5}})(?:\[UTC\])?))?"
TIME = rf"(?:(?:[Tt_:]|,? +(?:at |@ )?){CLOCK}{ZONE})?"

COMMON: Spellings = tuple(
    re.compile(rf'"? *{spelling} *"?'.encode())
    for spelling in (
        rf"{YEAR}[-/.]{MONTH}[-/.]{DAY}{TIME}",
        rf"{YEAR}(?P<month>\d\d)(?P<day>\d\d)(?:[Tt _]|(?=\d{{6}}(?:\d{{3}})?(?!\d))){COMPACT_CLOCK}{ZONE}",
        rf"{DAY}\. ?{MONTH}\. ?{YEAR}{TIME}",
        rf"(?P<either>\d\d?)[-/](?P<other>\d\d?)[-/]{YEAR}{TIME}",
        rf"{WEEKDAY}{NTH_DAY}[-/ ]?{MONTH_NAME},?[-/ ]?{YEAR}{TIME}",
        rf"{WEEKDAY}{MONTH_NAME} +{NTH_DAY},? {YEAR}{TIME}",
        rf"{WEEKDAY}{MONTH_NAME} +{DAY} {CLOCK}{ZONE} {YEAR}",
        rf"{YEAR}[-/ ]{MONTH_NAME}[-/ ]{DAY}{TIME}",
    )
)
