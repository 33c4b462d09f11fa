"""Keys of groups. Equal JSON values give equal keys, in any process and any release."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
import xxhash

from streams.events import values
from streams.events.paths import Path

SEPARATOR = "\n"  # compact JSON never holds one


def key_of(parts: Sequence[pl.Expr]) -> pl.Expr:
    """One text for several columns of JSON text. A missing part is `null`."""
    if not parts:
        return pl.repeat("", pl.len())
    texts = [canonical(part).fill_null("null") for part in parts]
    return texts[0] if len(texts) == 1 else pl.concat_str(texts, separator=SEPARATOR)


def key_fields(key: pl.Expr, paths: Sequence[Path]) -> dict[Path, pl.Expr]:
    """The JSON text of each part of a key."""
    if len(paths) == 1:
        return {paths[0]: key}
    return {path: key.str.split(SEPARATOR).list.get(at) for at, path in enumerate(paths)}


def canonical(value: pl.Expr) -> pl.Expr:
    """Writes 1.0 as 1, at any depth."""
    return value.map_batches(_canonical_column, return_dtype=pl.String, is_elementwise=True)


def _canonical_column(texts: pl.Series) -> pl.Series:
    quoted = texts.str.starts_with('"')
    if quoted.all():
        return texts
    others = texts.filter(~quoted)
    with_floats = others.filter(others.str.contains(r"\.0\b|[0-9]e")).unique()
    if with_floats.is_empty():
        return texts
    return texts.replace(with_floats, values.column([_whole_floats(value) for value in values.decoded(with_floats)]))


def _whole_floats(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _whole_floats(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_whole_floats(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def stable_hash(texts: pl.Series) -> pl.Series:
    """XXH3, since Python's and Polars' own hashes differ between processes or releases."""
    hashes = map(xxhash.xxh3_64_intdigest, texts.cast(pl.Binary).to_list())
    return pl.Series(texts.name, np.fromiter(hashes, np.uint64, len(texts)))


def partition_of(keys: pl.Series, partitions: int) -> pl.Series:
    """Where a shuffle sends each key."""
    return stable_hash(keys) % partitions


def digest(text: pl.Expr) -> pl.Expr:
    """A stable 128-bit hash in hexadecimal, for use as an `_id`."""

    def hashed(texts: pl.Series) -> pl.Series:
        return pl.Series(list(map(xxhash.xxh3_128_hexdigest, texts.to_list())), dtype=pl.String)

    return text.cast(pl.Binary).map_batches(hashed, return_dtype=pl.String, is_elementwise=True)
