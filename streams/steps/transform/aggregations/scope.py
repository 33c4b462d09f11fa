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
        self.accumulators: list[Accumulator] = []
        self.paths = [*of.paths, *(beside.paths if beside else ())]
        self._of, self._beside = of, beside
        self._scripted = bool(of.script or (beside and beside.script))
        self._problems = {kind: f"{name}:{kind}" for kind in (SCRIPT_PROBLEM, PROBLEM)}

    @cached_property
    def _results(self) -> Results:
        return Results({EVENT: Composite("", *self.accumulators)})

    def problem_for(self, accumulator: Accumulator) -> pl.Expr | None:
        """Those that judge a field's values all judge them alike. A count takes any value."""
        concerns = {SCRIPT_PROBLEM: self._scripted, PROBLEM: accumulator.problem() is not None}
        columns = [self._problems[kind] for kind, concerned in concerns.items() if concerned]
        return pl.coalesce(columns) if columns else None

    def read(self, batch: Batch) -> list[pl.Series]:
        found = self._of.of(batch)
        if self._beside:
            other = self._beside.one_of(batch)[found[ROW]]
            found = found.with_columns(
                other[self._beside.path.name], pl.coalesce(SCRIPT_PROBLEM, other[SCRIPT_PROBLEM])
            )
        lifted = self._results.lift_unscreened(found)
        problems = [kind for kind in self._problems if kind in lifted.columns]
        if found.height > batch.height:
            lifted = self._results.combine(lifted, [ROW], pl.col(problems).drop_nulls().first()).sort(ROW)
        states = [lifted[name] for name in self._results.columns]
        return states + [lifted[kind].alias(self._problems[kind]) for kind in problems]


class _Lifted(Composite):
    """An accumulator whose states a `_Lifting` has already made."""

    def __init__(self, inner: Accumulator, lifting: _Lifting) -> None:
        super().__init__(inner.name, inner)
        self.paths, self.readings = lifting.paths, [lifting]
        self._inner, self._problem = inner, lifting.problem_for(inner)

    def lift(self) -> dict[str, pl.Expr]:
        return {name: pl.col(name) for name in self._inner.lift()}

    def problem(self) -> pl.Expr | None:
        return self._problem

    def mapping(self) -> dict[tuple[str, ...], str]:
        return self._inner.mapping()


class Scope:
    """Aggregations that see the same events. They read each field once between them."""

    def __init__(self, dates: Dates) -> None:
        self.dates = dates
        self._liftings: dict[tuple[Values, Values | None], _Lifting] = {}

    def over(self, of: Values, accumulator: Accumulator, beside: Values | None = None) -> Accumulator:
        """`beside` is a second field, with one value an event, that the accumulator also reads."""
        lifting = self._liftings.setdefault((of, beside), _Lifting(accumulator.name, of, beside))
        lifting.accumulators.append(accumulator)
        return _Lifted(accumulator, lifting)
