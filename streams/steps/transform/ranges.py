"""The `range` query, whose bounds are numbers, texts, dates or date math."""

import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from streams.events.batch import CLOCK, TIME
from streams.events.language import operators
from streams.events.paths import Path
from streams.events.times import parse_time
from streams.events.times.zones import UTC, Zone
from streams.steps.accumulators.lists import ROW, per_row
from streams.steps.transform.calendar import date_math
from streams.steps.transform.clauses import Clause, Test, any_value, exists
from streams.steps.transform.values import Dates, Scalar, dates_as_numbers, spread

NOW = pl.when(pl.col(CLOCK) > -(2**61)).then(CLOCK).otherwise(TIME)
NUMERAL = r"-?[0-9]{1,300}(\.[0-9]+)?"
Compare = Callable[[Any, Any], Any]
Period = list[tuple[pl.Expr, Compare]]
"""Bounds in epoch milliseconds."""
BUILT_IN_FORMATS = ("strict_date_optional_time", "date_optional_time", "strict_date_optional_time_nanos", "date_time")


def _number_or_text(bound: Scalar) -> Scalar:
    if isinstance(bound, str) and re.fullmatch(NUMERAL, bound):
        return float(bound) if "." in bound else int(bound)
    return bound


class Range(Clause):
    gt: Scalar | None = None
    """Greater than a number, a text, a date or date math."""
    gte: Scalar | None = None
    """At least."""
    lt: Scalar | None = None
    """Less than."""
    lte: Scalar | None = None
    """At most."""
    format: str | None = None
    """How the bounds are written: `epoch_millis`, `epoch_second` or Java patterns, joined by `||`."""
    time_zone: Zone = UTC
    """The zone of bounds that have no offset, and of rounding."""

    def test(self, path: Path, dates: Dates) -> Test:
        if not (bounds := self._bounds()):
            return exists(path)
        if dated := self.dated_bounds(path, path == dates.field or self.format is not None):
            if len(dated) < len(bounds):
                raise ValueError(f"the range of {path} has one bound that is a date and one that is not")
            return dates_within(path, [dated], dates)

        def passes(value: pl.Expr, bound: Scalar, compare: Compare) -> pl.Expr:
            compared = value if isinstance(bound, str) else dates_as_numbers(value, dates.zone)
            return operators.ordered(compared, compare, bound)

        plain = [(_number_or_text(bound), compare) for bound, compare in bounds]
        return any_value(path, lambda value: pl.all_horizontal(passes(value, *each) for each in plain))

    def dated_bounds(self, path: Path, is_date: bool) -> Period:
        """Those that are dates. If the field is known to be one, all must be, and a number is an epoch time."""
        dated = []
        for bound, compare in self._bounds():
            if is_date or isinstance(_number_or_text(bound), str):
                if (time := self._time(str(bound), compare in (operator.gt, operator.le))) is not None:
                    dated.append((time, compare))
                elif is_date:
                    raise ValueError(f"{path} is compared with {bound!r}, which is not a date")
        return dated

    def _bounds(self) -> list[tuple[Scalar, Compare]]:
        bounds = [(self.gt, operator.gt), (self.gte, operator.ge), (self.lt, operator.lt), (self.lte, operator.le)]
        return [(bound, compare) for bound, compare in bounds if bound is not None]

    def _time(self, text: str, round_up: bool) -> pl.Expr | None:
        names = (self.format or BUILT_IN_FORMATS[0]).replace("epoch_second", "epoch").split("||")
        formats = [None if name in BUILT_IN_FORMATS else name for name in names]
        times = (date_math(text, NOW, format, self.time_zone, round_up=round_up) for format in formats)
        return next((time for time in times if time is not None), None)


def dates_within(path: Path, periods: Sequence[Period], dates: Dates) -> Test:
    def within(time: pl.Expr) -> pl.Expr:
        inside = [pl.all_horizontal(compare(time, bound) for bound, compare in period) for period in periods]
        return pl.any_horizontal(time.is_null() & False, *inside).fill_null(False)

    def judge(columns: Sequence[pl.Series]) -> pl.Series:
        texts, *clocks = columns
        found = spread(texts)
        found = found.hstack([column.gather(found[ROW]) for column in clocks])
        passes = found.select(ROW, passes=within(parse_time(path.value, zone=dates.zone)))
        return per_row(passes, pl.col.passes.any(), len(texts))

    if path == dates.field:
        return Test(within(pl.col(TIME)))
    return Test(pl.map_batches([path.value, CLOCK, TIME], judge, pl.Boolean, is_elementwise=True), frozenset([path]))
