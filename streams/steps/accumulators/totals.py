"""Counts, sums, averages and rates: states whose columns simply add up."""

from collections.abc import Collection

import polars as pl

from streams.events import values
from streams.events.paths import Path
from streams.steps.accumulators.contract import SPAN, Accumulator
from streams.steps.accumulators.numbers import Numbers, quotient


class Additive(Accumulator):
    def combine(self) -> dict[str, pl.Expr]:
        return {name: pl.col(name).sum() for name in self.lift()}

    def running(self, group: list[str]) -> dict[str, pl.Expr] | None:
        return {name: pl.col(name).fill_null(0).cum_sum().over(group) for name in self.lift()}

    def total(self, part: str) -> pl.Expr:
        return self.state(part).fill_null(0)


class Count(Additive):
    """Counts events, or those that have a field."""

    mapped_as = "long"

    def __init__(self, name: str, path: Path | None = None) -> None:
        self.name, self._path = name, path
        self.paths: Collection[Path] = [path] if path else []

    def lift(self) -> dict[str, pl.Expr]:
        one = self._path.value.is_not_null().cast(pl.Int64) if self._path else pl.lit(1, pl.Int64)
        return {self.column("count"): one}

    def amount(self) -> pl.Expr:
        return self.total("count")

    def result(self) -> pl.Expr:
        return self.amount().cast(pl.String)

    def trend(self) -> int:
        return 1


class Sum(Additive):
    mapped_as = "double"

    def __init__(self, name: str, numbers: Numbers) -> None:
        self.name, self.numbers = name, numbers
        self.paths, self.readings = [numbers.path], [numbers]

    def lift(self) -> dict[str, pl.Expr]:
        return {self.column("whole"): self.numbers.whole, self.column("real"): self.numbers.real}

    def problem(self) -> pl.Expr:
        return self.numbers.problem

    def amount(self) -> pl.Expr:
        return self.total("whole").cast(pl.Float64) + self.total("real")

    def result(self) -> pl.Expr:
        exact = self.total("whole").cast(pl.String)
        return pl.when(self.total("real") == 0).then(exact).otherwise(values.from_number(self.amount()))

    def trend(self) -> int:
        return 1


class Average(Sum):
    def lift(self) -> dict[str, pl.Expr]:
        return super().lift() | {self.column("count"): self.numbers.amount.is_not_null().cast(pl.Int64)}

    def mean(self) -> pl.Expr:
        return quotient(self.amount(), self.total("count"))

    def result(self) -> pl.Expr:
        return values.from_number(self.mean())

    def trend(self) -> int:
        return 0


class Rate(Additive):
    """A count or sum for each second of `SPAN`."""

    mapped_as = "double"

    def __init__(self, of: Count | Sum) -> None:
        self._of = of
        self.name, self.paths, self.readings = of.name, of.paths, of.readings

    def lift(self) -> dict[str, pl.Expr]:
        return self._of.lift()

    def problem(self) -> pl.Expr | None:
        return self._of.problem()

    def result(self) -> pl.Expr:
        return values.from_number(quotient(self._of.amount() * 1000.0, pl.col(SPAN)))
