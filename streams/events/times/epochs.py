"""Reads numbers and numeric strings as times since 1970, without passing through floats."""

import polars as pl

DATE = r"(?:19|20|21)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
DATE_OR_EPOCH = rf'^"? *{DATE}((?:[01]\d|2[0-3])[0-5]\d)?(?:\.0)? *"?$'
"""`yyyyMMdd` and `yyyyMMddHHmm`, which are also epoch times in 1970 and 1976."""
COMPACT_TIME = r'^"? *(?:19|20|21)\d{12}(?:\d{3})?(?:\.\d+)? *"?$'
"""`yyyyMMddHHmmss`, with or without `SSS`. As epoch times they would be five centuries away."""

PLACES = 18
SECONDS, MILLISECONDS, MICROSECONDS, NANOSECONDS = 10**15, 10**18, 10**21, 10**24
"""A millisecond in each unit, as a decimal's digits."""
UNITS = {"epoch": SECONDS, "epoch_millis": MILLISECONDS}
SMALLEST = {10**11: MILLISECONDS, 10**14: MICROSECONDS, 10**17: NANOSECONDS}
"""The magnitude at which each unit takes over from the one before."""
PRESENT = range(10**9, 10**10)
"""The seconds from 2001 to 2286."""


def read_epochs(texts: pl.Series, format: str | None) -> pl.Series:
    """Epoch milliseconds, rounded down; null for what is no number. Without a format, the magnitude gives the unit."""
    numerals = texts.str.strip_chars('" ') if texts[0].startswith('"') else texts
    whole = numerals.cast(pl.Int64, strict=False)
    if not whole.has_nulls() and (unit := _shared_unit(whole, format)):
        return whole * 1000 if unit == SECONDS else whole if unit == MILLISECONDS else whole // (unit // MILLISECONDS)
    return texts.to_frame("text").select(_exactly(pl.col("text"), format)).to_series()


def _shared_unit(whole: pl.Series, format: str | None) -> int | None:
    """The unit, if all of the numbers are times of the present in it: the usual case, which needs no wide decimals."""
    numbers = whole.to_numpy()
    low, high = int(numbers.min()), int(numbers.max())
    for unit in [UNITS[format]] if format else [SECONDS, *SMALLEST.values()]:
        if low * SECONDS // unit in PRESENT and high * SECONDS // unit in PRESENT:
            return unit
    return None


def _exactly(text: pl.Expr, format: str | None) -> pl.Expr:
    digits = text.str.strip_chars('" ').cast(pl.Decimal(38, PLACES), strict=False).to_physical()
    unit = pl.lit(UNITS[format or "epoch"], pl.Int128)
    if not format:
        for smallest, larger in SMALLEST.items():
            reached = digits.abs() >= pl.lit(smallest * 10**PLACES, pl.Int128)
            unit = pl.when(reached).then(pl.lit(larger, pl.Int128)).otherwise(unit)
        digits = pl.when(~text.str.contains(f"{DATE_OR_EPOCH}|{COMPACT_TIME}")).then(digits)
    return (digits // unit).cast(pl.Int64, strict=False)
