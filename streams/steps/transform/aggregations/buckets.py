"""The settings of `terms`, `rare_terms` and `range`."""

from collections import Counter
from functools import partial
from typing import Self

import polars as pl
from pydantic import Field, model_validator

from streams.events import values
from streams.events.batch import TIME
from streams.events.paths import Path
from streams.events.settings import Settings
from streams.steps.accumulators.contract import Accumulator
from streams.steps.accumulators.quantiles import number_name
from streams.steps.accumulators.totals import Sum
from streams.steps.transform.aggregations.scope import Scope
from streams.steps.transform.aggregations.terms import MOST_TERMS, Selection
from streams.steps.transform.clauses import Test, any_value
from streams.steps.transform.values import Dates, FieldName, OfValuesOrDefault, Values, dates_as_numbers


class TermsSettings(OfValuesOrDefault):
    size: int = Field(10, ge=1, le=MOST_TERMS)
    """How many of the most frequent values to show."""
    min_doc_count: int = Field(1, ge=1, le=2**62)
    """The fewest events that a shown value has."""
    shard_size: int | None = None
    """Accepted and unneeded."""

    def selection(self) -> Selection:
        return Selection(size=self.size, fewest=self.min_doc_count)


class RareTermsSettings(OfValuesOrDefault):
    max_doc_count: int = Field(1, ge=1, le=100)
    """The most events that a shown value has."""
    precision: float | None = None
    """Accepted and unneeded, since the counts are exact."""

    def selection(self) -> Selection:
        return Selection(most=self.max_doc_count, rarest_first=True)


class Between(Settings):
    from_: float | None = Field(None, alias="from", allow_inf_nan=False)
    """The least number in the range."""
    to: float | None = Field(None, allow_inf_nan=False)
    """The first number past it."""
    key: str | None = None
    """Its name. By default `FROM-TO`, with `*` for an open end and `_` for a decimal point."""

    def name(self) -> Path:
        return Path((self.key or "-".join("*" if end is None else number_name(end) for end in (self.from_, self.to)),))

    def holds(self, amount: pl.Expr) -> pl.Expr:
        low, high = -float("inf") if self.from_ is None else self.from_, float("inf") if self.to is None else self.to
        return amount.is_between(low, high, closed="left")


class _Screen(Sum):
    """Makes a dead letter of a value that is no number, and stores nothing."""

    def lift(self) -> dict[str, pl.Expr]:
        return {}


class RangeSettings(Settings):
    field: FieldName
    """The field to read."""
    ranges: list[Between] = Field(min_length=1, max_length=200)
    """They may overlap."""
    missing: float | None = None
    """The value of an event that has none."""
    keyed: bool = False
    """Has no effect on a document, as in Elasticsearch."""

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        [(name, count)] = Counter(one.name() for one in self.ranges).most_common(1)
        if count > 1:
            raise ValueError(f"two ranges are named {name.parts[0]!r}; give each its own key")
        return self

    def tests(self, dates: Dates) -> dict[Path, Test]:
        if self.field == dates.field:
            return {one.name(): Test(one.holds(pl.col(TIME))) for one in self.ranges}
        return {one.name(): any_value(self.field, partial(self._within, one, dates)) for one in self.ranges}

    def screen(self, name: str, scope: Scope) -> Accumulator:
        of = Values(self.field, scope.dates)
        return scope.over(of, _Screen(name, of.numbers))

    def _within(self, between: Between, dates: Dates, value: pl.Expr) -> pl.Expr:
        amount = values.number(dates_as_numbers(value, dates.zone))
        return between.holds(amount.fill_null(pl.lit(self.missing, pl.Float64)))
