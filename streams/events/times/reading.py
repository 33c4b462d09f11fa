"""Reads times by column, and says why one is unreadable."""

import re
from functools import partial
from typing import Annotated

import polars as pl
from pydantic import AfterValidator

from streams.events.times import epochs, java_patterns
from streams.events.times.layouts import read_dates
from streams.events.times.spellings import COMMON
from streams.events.times.zones import UTC

EARLIEST, LATEST = -62_135_596_800_000, 253_402_300_799_999
LONGEST_QUOTE = 80
NUMERAL = r'^"? *[-+]?[0-9.]+(?:[eE][-+]?[0-9]+)? *"?$'
EITHER_ORDER = r'^" *(?:0?[1-9]|1[0-2])[-/](?:0?[1-9]|1[0-2])[-/][0-9]{4}\b'
SHORT_YEAR = r'^" *[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2}(?:[^0-9]|$)'


def _readable(format: str | None) -> str | None:
    if format is not None and format not in epochs.UNITS:
        java_patterns.spellings(format)
    return format


TimeFormat = Annotated[str | None, AfterValidator(_readable)]
"""How times are read: `epoch`, `epoch_millis`, a Java SimpleDateFormat pattern, or None for any usual spelling."""


def parse_time(value: pl.Expr, format: str | None = None, zone: str = UTC) -> pl.Expr:
    """Epoch milliseconds from JSON text; null where it is unreadable. `zone` applies to times without an offset."""
    read = partial(read_times, format=_readable(format), zone=zone)
    return value.map_batches(read, return_dtype=pl.Int64, is_elementwise=True)


def read_times(texts: pl.Series, format: str | None = None, zone: str = UTC) -> pl.Series:
    """`parse_time` for a column at hand, which spares a query."""
    if texts.null_count() == len(texts):
        return pl.Series(texts.name, dtype=pl.Int64).extend_constant(None, len(texts))
    if texts.has_nulls():
        texts = texts.fill_null("null")
    as_epochs = partial(epochs.read_epochs, format=format)
    if format is None:
        # No value is read by both, so the first row's guess at the order only saves work.
        readers = [as_epochs, partial(read_dates, spellings=COMMON, zone=zone)]
        first, second = readers if re.match(NUMERAL, texts[0]) else reversed(readers)
        times = first(texts)
        if times.has_nulls():
            unread = times.is_null().arg_true()
            times = times.scatter(unread, second(texts.gather(unread)))
    else:
        times = as_epochs(texts) if format in epochs.UNITS else read_dates(texts, java_patterns.spellings(format), zone)
    return _within_calendar(times).alias(texts.name)


def _within_calendar(times: pl.Series) -> pl.Series:
    low, high = times.min(), times.max()
    if isinstance(low, int) and isinstance(high, int) and (low < EARLIEST or high > LATEST):
        return times.set((times < EARLIEST) | (times > LATEST), None)
    return times


def time_problem(value: pl.Expr, format: str | None = None, option: str = "time_format") -> pl.Expr:
    """Why a value that `parse_time` gave null for is unreadable. `option` is the setting that holds the format."""
    reason: pl.Expr
    if format is not None:
        reason = pl.lit(f"is not a real time in the form of {option}: {format}")
    else:
        both = "could be day first or month first"
        reason = (
            pl.when(value.str.contains(EITHER_ORDER))
            .then(pl.lit(f"is ambiguous: it {both}; set {option} to a pattern such as dd/MM/yyyy or MM/dd/yyyy"))
            .when(value.str.contains(SHORT_YEAR))
            .then(pl.lit(f"is ambiguous: its year has two digits; set {option} to a pattern such as dd/MM/yy"))
            .when(value.str.contains(epochs.DATE_OR_EPOCH))
            .then(
                pl.lit(f"is ambiguous: a date or an epoch time; set {option} to a pattern such as yyyyMMdd, or epoch")
            )
            .otherwise(pl.lit(f"is not a real time in ISO 8601 or since the epoch; for another form, set {option}"))
        )
    told = pl.concat_str(pl.lit("the time"), value.str.head(LONGEST_QUOTE), reason, separator=" ")
    return told.fill_null("the time is missing")
