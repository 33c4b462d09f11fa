"""The JSON text of Avro's simple and logical types."""

from decimal import Decimal

import numpy as np
import polars as pl

from streams.events import values
from streams.events.fields import decode_each
from streams.events.times import iso
from streams.formats.avro.walk import Found, Walk

PER_MILLISECOND = {"millis": 1, "micros": 1000, "nanos": 1_000_000}
DAY = 86_400_000
YEAR_1, YEAR_10000 = -62_135_596_800_000, 253_402_300_800_000
LONGEST_DECIMAL = 1000
TIMES = {
    ("int", "date"),
    ("int", "time-millis"),
    ("long", "time-micros"),
    *(("long", f"{zone}timestamp-{unit}") for zone in ("", "local-") for unit in PER_MILLISECOND),
}


def scalar_text(found: Found, walk: Walk) -> pl.Series:
    type = found.type
    match type.kind:
        case "null":
            return nulls(len(found.rows))
        case "boolean":
            return pl.Series(walk.data[found.starts] != 0).cast(pl.String)
        case "int" | "long":
            return _time(found) if (type.kind, type.logical) in TIMES else pl.Series(found.numbers).cast(pl.String)
        case "float" | "double":
            return _floats(found, walk)
        case "enum":
            return values.column(type.symbols).gather(found.numbers)
        case "string":
            return _strings(found, walk)
        case _:
            return _binary(found, walk)


def nulls(count: int) -> pl.Series:
    return pl.Series(dtype=pl.String).extend_constant(None, count)


def _floats(found: Found, walk: Walk) -> pl.Series:
    kind = np.dtype("<f4" if found.type.kind == "float" else "<f8")
    at_every_byte = np.ndarray(len(walk.data) - kind.itemsize + 1, kind, walk.data, strides=(1,))
    numbers = at_every_byte[found.starts]
    texts = pl.Series(numbers).cast(pl.String)
    finite = np.isfinite(numbers)
    return texts if finite.all() else texts.zip_with(pl.Series(finite), '"' + texts + '"')


def _slices(found: Found, walk: Walk) -> pl.Expr:
    data = pl.lit(pl.Series([walk.bytes]))  # Polars copies a plain literal over and over
    return pl.lit(pl.select(data.bin.slice(pl.lit(found.starts), pl.lit(found.end - found.starts))).to_series())


def _strings(found: Found, walk: Walk) -> pl.Series:
    try:
        return pl.select(values.from_text(_slices(found, walk).cast(pl.String))).to_series()
    except pl.exceptions.ComputeError:
        texts, problems = decode_each(bytes.decode, pl.select(_slices(found, walk)).to_series().to_list())
        walk.reject(found.rows[list(problems)], "a string is not UTF-8")
        return values.column([text or "" for text in texts])


def _binary(found: Found, walk: Walk) -> pl.Series:
    type, slices = found.type, _slices(found, walk)
    if type.logical == "decimal":
        walk.reject(found.rows[found.end - found.starts > LONGEST_DECIMAL], "a decimal is too long")
        contents = pl.select(slices.bin.head(LONGEST_DECIMAL)).to_series()
        return values.column([_decimal(content, type.scale) for content in contents])
    if (type.logical, type.size) == ("uuid", 16):
        text = slices.bin.encode("hex").str.replace("(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")
    else:
        text = slices.bin.encode("base64")
    return pl.select(values.from_text(text)).to_series()


def _decimal(content: bytes, scale: int) -> str:
    number = Decimal(f"{int.from_bytes(content, signed=True)}e-{scale}")
    return f"{number:f}" if scale <= LONGEST_DECIMAL else str(number)


def _time(found: Found) -> pl.Series:
    kind, _, unit = str(found.type.logical).rpartition("-")
    per_millisecond = PER_MILLISECOND.get(unit, 1)
    milliseconds, finer = np.divmod(found.numbers, per_millisecond)
    if unit == "date":
        milliseconds = milliseconds.clip(YEAR_1, YEAR_10000 // 100_000) * DAY
    first, end = (0, DAY) if kind == "time" else (YEAR_1, YEAR_10000)
    # Databases mark "for ever" with the largest number. It stays a number, and spoils no other field.
    in_range = (milliseconds >= first) & (milliseconds < end)
    text = iso(pl.lit(pl.Series(milliseconds * in_range)))
    if per_millisecond > 1:
        digits = pl.lit(pl.Series(finer)).cast(pl.String).str.zfill(len(str(per_millisecond)) - 1)
        text = text.str.strip_suffix("Z") + digits + pl.lit("Z")
    if kind != "timestamp":
        text = text.str.head(10) if unit == "date" else text.str.slice(11 if kind == "time" else 0).str.head(-1)
    texts = pl.select(pl.concat_str(pl.lit('"'), text, pl.lit('"'))).to_series()
    return texts if in_range.all() else texts.zip_with(pl.Series(in_range), pl.Series(found.numbers).cast(pl.String))
