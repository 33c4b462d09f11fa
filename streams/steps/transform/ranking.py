"""Picks the event that sorts first or last by a field, for `latest` and `top_metrics`."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from streams.events import values
from streams.events.batch import OFFSET, TIME, Batch
from streams.events.paths import Path
from streams.steps.accumulators.contract import Reading, read
from streams.steps.accumulators.extremes import Edge
from streams.steps.accumulators.lists import ROW, per_row
from streams.steps.transform.values import Dates, NumbersOrDates, spread

SIGN = np.uint64(2**63)


def _sortable(*columns: pl.Series) -> pl.Series:
    """Bytes that compare as the columns do, one after the other. They are Int64 or Float64, and have no nulls."""
    words = np.empty((len(columns[0]), len(columns)), ">u8")
    for at, column in enumerate(columns):
        numbers = column.to_numpy() + 0  # makes 0.0 of -0.0
        bits = numbers.view(np.uint64)
        words[:, at] = np.where(numbers < 0, ~bits, bits ^ SIGN) if column.dtype.is_float() else bits ^ SIGN
    return pl.Series(words.view(f"V{8 * len(columns)}")[:, 0].tolist(), dtype=pl.Binary)


@dataclass(frozen=True)
class Ranks(Reading):
    """Bytes that order events by a field, then by time and offset. They are stored, so they must never change.

    Text comes before numbers and dates. As in Elasticsearch, an array counts as its best value, and no value is worst.
    """

    numbers: NumbersOrDates
    greatest: bool

    def read(self, batch: Batch) -> list[pl.Series]:
        value, amount = self.numbers.path.value, self.numbers.amount
        stand_in = (
            pl.when(value.is_not_null()).then(-sys.float_info.max).otherwise(-np.inf if self.greatest else np.inf)
        )
        text = values.text(pl.when(amount.is_null()).then(value)).fill_null("")
        found = read(spread(batch[self.numbers.path.name]), [self.numbers]).select(
            ROW,
            amount=amount.fill_null(stand_in),
            rounded_off=(self.numbers.whole - amount.cast(pl.Int128, strict=False)).fill_null(0).cast(pl.Int64),
            text=(text.str.replace_all("\0", "\0\1", literal=True) + "\0\0").cast(pl.Binary),
        )
        ranks = _sortable(found["amount"], found["rounded_off"]) + found["text"]
        if found.height > batch.height:
            best = pl.max("rank") if self.greatest else pl.min("rank")
            ranks = per_row(found.with_columns(rank=ranks), best, batch.height)
        return [(ranks + _sortable(batch[TIME], batch[OFFSET].fill_null(0).cast(pl.Int64))).alias(str(self))]


class Ranked(Edge):
    """The value of the event whose `sort` field is greatest, or least."""

    def __init__(self, name: str, value: pl.Expr, paths: Sequence[Path], sort: Path, dates: Dates, last: bool) -> None:
        super().__init__(name, sort, last=last, value=value)
        self._ranks = None if sort == dates.field else Ranks(NumbersOrDates(sort, dates.zone), last)
        self.paths = [*paths, sort] if self._ranks else paths
        self.readings = [self._ranks] if self._ranks else []

    def order(self) -> pl.Expr:
        return pl.col(str(self._ranks)) if self._ranks else super().order()
