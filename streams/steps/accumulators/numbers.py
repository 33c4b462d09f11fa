"""Reads a field as numbers. Whole ones are kept apart from the others, so that they stay exact."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from streams.events.batch import Batch
from streams.events.paths import Path
from streams.steps.accumulators.contract import Reading

LARGEST_WHOLE = 1e25  # 128 bits hold the sum of 10^13 of them
SHOWN = 100
_NO_TEXT, _NO_WHOLE, _NO_REAL = (pl.Series([None], dtype=dtype) for dtype in (pl.String, pl.Int128, pl.Float64))


def blank(height: int) -> pl.Series:
    """A column of text that is all nulls, made without a query."""
    return _NO_TEXT.new_from_index(0, height)


def quotient(dividend: pl.Expr, divisor: pl.Expr) -> pl.Expr:
    """Polars multiplies by the reciprocal of a constant column, which would let the last digit depend on the batch."""

    def divided(pair: Sequence[pl.Series]) -> pl.Series:
        with np.errstate(all="ignore"):
            return pl.Series(pair[0].to_numpy() / pair[1].to_numpy(), nan_to_null=True)

    return pl.map_batches([dividend.cast(pl.Float64), divisor], divided, pl.Float64, is_elementwise=True)


@dataclass(frozen=True)
class Numbers(Reading):
    path: Path

    @property
    def whole(self) -> pl.Expr:
        """The value if it is written without a fraction, as Int128."""
        return pl.col(f"whole {self}")

    @property
    def real(self) -> pl.Expr:
        """The value if it is not `whole`, as Float64."""
        return pl.col(f"real {self}")

    @property
    def amount(self) -> pl.Expr:
        """Either kind of value, as Float64."""
        return pl.col(f"amount {self}")

    @property
    def problem(self) -> pl.Expr:
        return pl.col(f"problem {self}")

    def read(self, batch: Batch) -> list[pl.Series]:
        return self.parse(batch[self.path.name])

    def parse(self, texts: pl.Series) -> list[pl.Series]:
        """Most batches hold plain numbers of one kind, so each repair runs only when a batch needs it."""
        numerals, amount = texts, texts.cast(pl.Float64, strict=False)
        problem = blank(len(texts))
        if amount.null_count() > texts.null_count() or amount.is_infinite().any():
            numerals = texts.str.strip_chars('" ')
            amount = numerals.cast(pl.Float64, strict=False)
            amount = amount.zip_with(amount.is_finite(), _NO_REAL)
            if amount.null_count() > texts.null_count():
                wrong = texts.set(amount.is_not_null(), None)
                problem = f"{self.path} is not a number: " + wrong.str.head(SHOWN)
        whole = numerals.cast(pl.Int128, strict=False)
        real = amount
        if whole.null_count() < len(whole):
            exact = whole.is_not_null() & (amount < LARGEST_WHOLE) & (amount > -LARGEST_WHOLE)
            whole, real = whole.zip_with(exact, _NO_WHOLE), amount.zip_with(~exact, _NO_REAL)
        parts = {"whole": whole, "real": real, "amount": amount, "problem": problem}
        return [column.alias(f"{part} {self}") for part, column in parts.items()]
