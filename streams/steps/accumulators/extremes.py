"""The least and greatest number, and the earliest and latest value."""

import polars as pl

from streams.events import values
from streams.events.batch import OFFSET, TIME
from streams.events.paths import Path
from streams.steps.accumulators.contract import Accumulator
from streams.steps.accumulators.numbers import Numbers


class Extreme(Accumulator):
    mapped_as: str | None = "double"

    def __init__(self, name: str, numbers: Numbers, *, greatest: bool) -> None:
        self.name, self.numbers, self._greatest = name, numbers, greatest
        self.paths, self.readings = [numbers.path], [numbers]

    def lift(self) -> dict[str, pl.Expr]:
        return {self.column("whole"): self.numbers.whole, self.column("real"): self.numbers.real}

    def problem(self) -> pl.Expr:
        return self.numbers.problem

    def combine(self) -> dict[str, pl.Expr]:
        return {name: pl.max(name) if self._greatest else pl.min(name) for name in self.lift()}

    def running(self, group: list[str]) -> dict[str, pl.Expr]:
        so_far = pl.Expr.cum_max if self._greatest else pl.Expr.cum_min
        return {name: so_far(pl.col(name)).forward_fill().over(group) for name in self.lift()}

    def result(self) -> pl.Expr:
        whole, real = self.state("whole"), self.state("real")
        beyond = real > whole.cast(pl.Float64) if self._greatest else real < whole.cast(pl.Float64)
        return pl.when(whole.is_null() | beyond).then(values.from_number(real)).otherwise(whole.cast(pl.String))

    def trend(self) -> int:
        return 1 if self._greatest else -1


def event_order() -> pl.Expr:
    """One number that rises with an event's time, and then with its offset."""
    return pl.col(TIME).cast(pl.Int128) * pl.lit(2**64, pl.Int128) + pl.col(OFFSET).fill_null(0).cast(pl.Int128)


class Edge(Accumulator):
    """The first or last value that is not missing: by time, then offset, then arrival."""

    def __init__(self, name: str, path: Path, *, last: bool, value: pl.Expr | None = None) -> None:
        self.name, self.paths, self._last = name, [path], last
        self._value = path.value if value is None else value

    def order(self) -> pl.Expr:
        return event_order()

    def lift(self) -> dict[str, pl.Expr]:
        order = pl.when(self._value.is_not_null()).then(self.order())
        return {self.column("order"): order, self.column("value"): self._value}

    def combine(self) -> dict[str, pl.Expr]:
        order, value = self.state("order"), self.state("value")
        # `arg_max` finds the first of equals, and the last is wanted.
        chosen = value.reverse().get(order.reverse().arg_max()) if self._last else value.get(order.arg_min())
        return {self.column("order"): order.max() if self._last else order.min(), self.column("value"): chosen}

    def running(self, group: list[str]) -> dict[str, pl.Expr]:
        order = self.state("order")
        best = (order.cum_max() if self._last else order.cum_min()).forward_fill()
        leads = order == best if self._last else best.ne_missing(best.shift())
        value = pl.when(leads).then(self.state("value")).forward_fill()
        return {self.column("order"): best.over(group), self.column("value"): value.over(group)}

    def result(self) -> pl.Expr:
        return self.state("value")
