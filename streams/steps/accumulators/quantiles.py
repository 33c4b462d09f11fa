"""Percentiles, from a histogram whose buckets are as narrow as its cap allows.

A bucket holds the values whose floats start with the same bits, and knows its lowest and highest. With few distinct
values each has its own. The number of bits depends only on the set of values, so the order of merging never matters.
"""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streams.events import values
from streams.events.paths import Path
from streams.steps.accumulators.lists import ROW, Listed, flatten, one
from streams.steps.accumulators.numbers import Numbers

BUCKETS = 2048
Floats = NDArray[np.float64]


class Histograms:
    """The buckets of several groups, sorted by group and value. Every answer has a number for each group."""

    def __init__(self, buckets: pl.DataFrame) -> None:
        self.buckets = buckets
        self._low, self._high, self._count = (buckets[name].to_numpy() for name in ("low", "high", "count"))
        self.rows, first, sizes = np.unique(buckets[ROW].to_numpy(), return_index=True, return_counts=True)
        self._ends = self._count.cumsum()
        self._before = self._ends[first] - self._count[first]
        self._total = self._ends[first + sizes - 1] - self._before
        self._sizes = sizes

    def quantile(self, share: float) -> Floats:
        """Interpolates between the two nearest ranks."""
        rank = (self._total - 1) * share
        below, above = self._ranked(np.floor(rank)), self._ranked(np.ceil(rank))
        return np.asarray(below + (above - below) * (rank % 1))

    def for_each_bucket(self, per_group: Floats) -> pl.Series:
        return pl.Series(np.repeat(per_group, self._sizes))

    def _ranked(self, rank: Floats) -> Floats:
        place = self._before + rank.astype(np.int64)
        at = np.searchsorted(self._ends, place, side="right")
        inside = (place - self._ends[at] + self._count[at]) / np.maximum(self._count[at] - 1, 1)
        return np.asarray(self._low[at] + (self._high[at] - self._low[at]) * inside)


def _shared_bits(left: pl.Expr, right: pl.Expr) -> pl.Expr:
    return (left.reinterpret(dtype=pl.UInt64) ^ right.reinterpret(dtype=pl.UInt64)).bitwise_leading_zeros()


class Distribution(Listed):
    mapped_as = "double"

    def __init__(self, name: str, numbers: Numbers) -> None:
        self.name, self._numbers = name, numbers
        self.paths, self.readings = [numbers.path], [numbers]

    def lift(self) -> dict[str, pl.Expr]:
        amount = self._numbers.amount
        value = pl.when(amount == 0).then(0.0).otherwise(amount)  # -0.0 has other bits
        bucket = pl.struct(low=value, high=value, count=pl.lit(1, pl.Int64))
        return {self.column("entries"): one(bucket, amount.is_not_null())}

    def problem(self) -> pl.Expr:
        return self._numbers.problem

    def tidy(self, entries: pl.DataFrame, states: pl.DataFrame) -> pl.DataFrame:
        low, high, row = pl.col.low, pl.col.high, pl.col(ROW)
        with_previous = pl.when(row == row.shift()).then(_shared_bits(low, low.shift()))
        ordered = entries.sort(ROW, "low").with_columns(shared=with_previous)
        # A row's first entry has no `shared`, and starts a bucket whatever the number of bits.
        fitting = pl.when(pl.len() > BUCKETS).then(pl.col.shared.bottom_k(BUCKETS).max())
        bits = pl.min_horizontal(_shared_bits(low, high).min(), fitting).over(ROW)
        buckets = ordered.with_columns(bucket=(pl.col.shared < bits).fill_null(True).cum_sum())
        return buckets.group_by("bucket", maintain_order=True).agg(row.first(), low.min(), high.max(), pl.sum("count"))

    def measured(self, names: Sequence[str], measure: Callable[[Histograms], Sequence[Floats]]) -> pl.Expr:
        """An object of named measures, or with the one name "" a bare number. Null for an empty group."""
        fields = {Path((name,) if name else ()): values.from_number(pl.nth(at)) for at, name in enumerate(names)}

        def rendered(lists: pl.Series) -> pl.Series:
            histograms = Histograms(flatten(lists))
            texts = pl.DataFrame(map(pl.Series, measure(histograms))).select(values.json_object(fields)).to_series()
            return texts.clear(len(lists)).scatter(histograms.rows, texts)

        return self.entries.map_batches(rendered, pl.String, is_elementwise=True)


def number_name(number: float) -> str:
    """As the name of a field, where a point would nest: 50 or 99_9."""
    return np.format_float_positional(number, trim="-").replace(".", "_")


class Percentiles(Distribution):
    def __init__(self, name: str, numbers: Numbers, percents: Sequence[float]) -> None:
        super().__init__(name, numbers)
        self._shares = {number_name(p): p / 100 for p in percents}

    def result(self) -> pl.Expr:
        return self.measured(list(self._shares), lambda groups: list(map(groups.quantile, self._shares.values())))

    def mapping(self) -> dict[tuple[str, ...], str]:
        return {(name,): "double" for name in self._shares}
