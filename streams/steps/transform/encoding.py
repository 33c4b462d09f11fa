"""Turns rows into bytes and back, by column.

This is Polars' row format, which is fifteen times as fast as its JSON. Polars keeps it private, so only this module
names it, and a test holds the bytes that stored state depends on.
"""

import polars as pl


def pack_rows(frame: pl.DataFrame) -> pl.Series:
    return frame._row_encode(unordered=True, output="binary")


def unpack_rows(packed: pl.Series, schema: pl.Schema) -> pl.DataFrame:
    return packed._row_decode(schema.names(), schema.dtypes(), unordered=True, output="binary").struct.unnest()


def sortable(*columns: pl.Expr) -> pl.Expr:
    """Bytes that compare as the columns do, one after the other, with nulls first."""
    return pl.struct(column.alias(str(at)) for at, column in enumerate(columns))._row_encode().cast(pl.Binary)
