"""Counts distinct values by keeping their smallest hashes: all of them for a small group, so its count is exact."""

import polars as pl

from streams.events import keys
from streams.events.paths import Path
from streams.steps.accumulators.lists import ROW, Listed, first_in_row, one

EXACT = 4096
"""The usual number of hashes kept. The standard error beyond it is one over its square root."""


def _hashes(texts: pl.Series) -> pl.Series:
    return keys.stable_hash(texts.fill_null(""))


class Cardinality(Listed):
    mapped_as = "long"

    def __init__(self, name: str, path: Path, exact: int = EXACT) -> None:
        self.name, self.paths, self._value, self._kept = name, [path], path.value, max(exact, EXACT) + 1

    def lift(self) -> dict[str, pl.Expr]:
        hashed = keys.canonical(self._value).map_batches(_hashes, pl.UInt64, is_elementwise=True)
        return {self.column("entries"): one(pl.struct(hash=hashed), self._value.is_not_null())}

    def tidy(self, entries: pl.DataFrame, states: pl.DataFrame) -> pl.DataFrame:
        return entries.unique().sort(ROW, "hash").filter(first_in_row(self._kept))

    def result(self) -> pl.Expr:
        held = self.entries.list.len().fill_null(0).cast(pl.Int64)
        # Hashes are spread evenly, so the share of their range that the smallest ones cover tells how many there are.
        covered = self.entries.list.last().struct.field("hash").cast(pl.Float64) / 2.0**64
        estimate = ((self._kept - 1) / covered).round().cast(pl.Int64, strict=False).clip(self._kept)
        return pl.when(held < self._kept).then(held).otherwise(estimate).cast(pl.String)

    def trend(self) -> int:
        return 1
