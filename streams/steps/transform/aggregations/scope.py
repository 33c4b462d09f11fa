"""Lets an accumulator, which knows one value an event, count every element of an array."""

from functools import cached_property

import polars as pl

from streams.events.batch import Batch
from streams.events.paths import EVENT
from streams.steps.accumulators.composite import Composite
from streams.steps.accumulators.contract import Accumulator, Reading
from streams.steps.accumulators.lists import ROW
from streams.steps.accumulators.results import PROBLEM, Results
from streams.steps.transform.values import SCRIPT_PROBLEM, Dates, Values


class _Lifting(Reading):
    """Lifts each value of one field for all of its accumulators, and combines those of each event."""

    def __init__(self, name: str, of: Values, beside: Values | None) -> None:
        self.problem = f"{name}:{PROBLEM}"
        self.accumulators: list[Accumulator] = []
        self._of, self._beside = of, beside

    @cached_property
    def _results(self) -> Results:
        return Results({EVENT: Composite("", *self.accumulators)})

    def read(self, batch: Batch) -> list[pl.Series]:
        found = self._of.of(batch)
        if self._beside:
            other = self._beside.one_of(batch)[found[ROW]]
            found = found.with_columns(
                other[self._beside.path.name], pl.coalesce(SCRIPT_PROBLEM, other[SCRIPT_PROBLEM])
            )
        lifted = self._results.lift_unscreened(found)
        problems = lifted[SCRIPT_PROBLEM]
        if PROBLEM in lifted.columns:
            problems = lifted[PROBLEM].zip_with(problems.is_null(), problems) if self._scripted else lifted[PROBLEM]
        lifted = lifted[[ROW, *self._results.columns]].hstack([problems.alias(self.problem)])
        if found.height > batch.height:
            lifted = self._results.combine(lifted, [ROW], pl.col(self.problem).drop_nulls().first()).sort(ROW)
        return [column for column in lifted if column.name != ROW]

    @property
    def _scripted(self) -> bool:
        return bool(self._of.script or (self._beside and self._beside.script))


class _Lifted(Composite):
    """An accumulator whose states a `_Lifting` has already made."""

    def __init__(self, inner: Accumulator, lifting: _Lifting, *read: Values) -> None:
        super().__init__(inner.name, inner)
        self.paths, self.readings = [path for of in read for path in of.paths], [lifting]
        self._inner, self._problem = inner, pl.col(lifting.problem)

    def lift(self) -> dict[str, pl.Expr]:
        return {name: pl.col(name) for name in self._inner.lift()}

    def problem(self) -> pl.Expr:
        return self._problem

    def mapping(self) -> dict[tuple[str, ...], str]:
        return self._inner.mapping()


class Scope:
    """Aggregations that see the same events. They read each field once between them."""

    def __init__(self, dates: Dates) -> None:
        self.dates = dates
        self._liftings: dict[object, _Lifting] = {}

    def over(self, of: Values, accumulator: Accumulator, beside: Values | None = None) -> Accumulator:
        """`beside` is a second field, with one value an event, that the accumulator also reads."""
        # Only those that read a field in the same way can share its problems.
        sharing = (of, beside, tuple(accumulator.readings))
        lifting = self._liftings.setdefault(sharing, _Lifting(accumulator.name, of, beside))
        lifting.accumulators.append(accumulator)
        return _Lifted(accumulator, lifting, of, *filter(None, [beside]))
