"""Writes times by column."""

from typing import Annotated

import polars as pl
from pydantic import AfterValidator

from streams.events.settings import SECOND
from streams.events.times import epochs, java_patterns
from streams.events.times.java_writing import written
from streams.events.times.reading import EARLIEST, LATEST
from streams.events.times.zones import UTC


def _writable(format: str | None) -> str | None:
    if format is not None and format not in epochs.UNITS:
        java_patterns.tokens(format)
    return format


OutputFormat = Annotated[str | None, AfterValidator(_writable)]
"""How times are written. It also takes the patterns that cannot be read back, such as `EEEE`."""


def format_time(time: pl.Expr, format: str | None = None, zone: str = UTC) -> pl.Expr:
    """Plain text from epoch milliseconds. Without a format it is ISO 8601, with the zone's offset."""
    if format in epochs.UNITS:
        return (time // SECOND if format == "epoch" else time).cast(pl.String)
    known = pl.when(time.is_between(EARLIEST, LATEST)).then(time.cast(pl.Int64))
    usual = "yyyy-MM-dd'T'HH:mm:ss.SSS" + ("'Z'" if zone == UTC else "XXX")
    return written(known, usual if format is None else format, zone)


def iso(time: pl.Expr) -> pl.Expr:
    """Plain text such as `1970-01-01T00:00:00.000Z`."""
    return format_time(time)
