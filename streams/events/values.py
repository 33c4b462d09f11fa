"""Reads typed values out of columns of JSON text, and writes them back."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
import polars as pl

from streams.events.paths import Path

NULL_LINE = b"null\n"
_encoder = msgspec.json.Encoder(order="deterministic")


def encode(value: Any) -> str:
    """One value's JSON text as a column holds it: compact, with sorted keys."""
    return _encoder.encode(value).decode()


def column(values: Sequence[Any], name: str = "") -> pl.Series:
    """A column of JSON text from Python values. None becomes null."""
    return from_lines(lines_of(values), name)


def lines_of(values: Sequence[Any]) -> bytes:
    return _encoder.encode_lines(values)


def from_lines(lines: bytes, name: str = "") -> pl.Series:
    count = len(lines) // len(NULL_LINE)
    if not lines or (lines.startswith(NULL_LINE) and lines == NULL_LINE * count):  # a field that no event has
        return pl.Series(name, dtype=pl.String).extend_constant(None, count)
    texts = pl.read_lines(lines).to_series().alias(name).rechunk()
    return texts.set(nulls, None) if (nulls := texts == "null").any() else texts


def decoded(values: pl.Series) -> list[Any]:
    """The Python values of a column of JSON text."""
    return msgspec.json.Decoder().decode_lines(values.fill_null("null").str.join("\n").item())


def is_text(value: pl.Expr) -> pl.Expr:
    return value.str.starts_with('"')


def text(value: pl.Expr) -> pl.Expr:
    """A string without its quotes and escapes; any other value as its JSON."""
    return pl.coalesce(pl.when(is_text(value)).then(value).str.json_decode(pl.String), value)


def number(value: pl.Expr) -> pl.Expr:
    """A number or numeric string as Float64; null for anything else."""
    parsed = _numeral(value).cast(pl.Float64, strict=False)
    return pl.when(parsed.is_finite()).then(parsed)


def whole(value: pl.Expr) -> pl.Expr:
    """The exact value of a number that is written without a fraction and fits in 64 bits; null for anything else."""
    return _numeral(value).cast(pl.Int64, strict=False)


def _numeral(value: pl.Expr) -> pl.Expr:
    return value.str.strip_chars('" ')


def from_text(plain: pl.Expr) -> pl.Expr:
    wrapped = pl.struct(plain.alias("_")).struct.json_encode()
    return pl.when(plain.is_not_null()).then(wrapped.str.strip_prefix('{"_":').str.strip_suffix("}"))


def from_number(amount: pl.Expr) -> pl.Expr:
    """JSON has no infinity, so an overflow is null."""
    return pl.when(amount.is_finite()).then(amount.cast(pl.String))


def json_object(fields: Mapping[Path, pl.Expr]) -> pl.Expr:
    """An object with each column of JSON text at its path. A null is written as `null`."""
    pieces: list[str | pl.Expr] = []
    for piece in _pieces([(path.parts, value) for path, value in fields.items()]):
        if isinstance(piece, str) and pieces and isinstance(pieces[-1], str):
            pieces[-1] += piece
        else:
            pieces.append(piece)
    return pl.concat_str([pl.lit(piece) if isinstance(piece, str) else piece for piece in pieces])


def _pieces(fields: list[tuple[tuple[str | int, ...], pl.Expr]]) -> Iterable[str | pl.Expr]:
    # A value at the object's own path stands for everything inside it.
    if whole_values := [value for parts, value in fields if not parts]:
        yield whole_values[-1].fill_null("null")
        return
    yield "{"
    for at, name in enumerate(dict.fromkeys(parts[0] for parts, _ in fields)):
        yield ("," if at else "") + encode(str(name)) + ":"
        yield from _pieces([(parts[1:], value) for parts, value in fields if parts[0] == name])
    yield "}"
