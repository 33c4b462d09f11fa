"""Accumulators that are made of others."""

from collections.abc import Collection

import polars as pl

from streams.events.paths import Path
from streams.steps.accumulators.contract import Accumulator


class Composite(Accumulator):
    """Its state is that of all its parts."""

    def __init__(self, name: str, *parts: Accumulator) -> None:
        self.name, self.parts = name, parts
        self.paths = {path for part in parts for path in part.paths}
        self.readings = list(dict.fromkeys(reading for part in parts for reading in part.readings))

    def lift(self) -> dict[str, pl.Expr]:
        return {name: state for part in self.parts for name, state in part.lift().items()}

    def problem(self) -> pl.Expr | None:
        problems: list[pl.Expr] = []
        for part in self.parts:
            if (problem := part.problem()) is not None and not any(map(problem.meta.eq, problems)):
                problems.append(problem)
        return pl.coalesce(problems) if problems else None

    def combine(self) -> dict[str, pl.Expr]:
        return {name: state for part in self.parts for name, state in part.combine().items()}

    def settle(self, states: pl.DataFrame) -> pl.DataFrame:
        for part in self.parts:
            states = part.settle(states)
        return states

    def result(self) -> pl.Expr:
        """That of the first part, unless a subclass has more to say."""
        return self.parts[0].result()

    def truncated(self) -> pl.Expr | None:
        capped = [hit for part in self.parts if (hit := part.truncated()) is not None]
        return pl.any_horizontal(capped) if capped else None

    def running(self, group: list[str]) -> dict[str, pl.Expr] | None:
        states = [part.running(group) for part in self.parts]
        return None if None in states else {name: state for part in states if part for name, state in part.items()}


class Filtered(Composite):
    """An accumulator that sees only some of the events."""

    def __init__(self, inner: Accumulator, holds: pl.Expr, paths: Collection[Path] = ()) -> None:
        super().__init__(inner.name, inner)
        self.paths = {*inner.paths, *paths}
        self._inner, self._holds = inner, holds

    def lift(self) -> dict[str, pl.Expr]:
        return {name: pl.when(self._holds).then(state) for name, state in self._inner.lift().items()}

    def problem(self) -> pl.Expr | None:
        problem = self._inner.problem()
        return None if problem is None else pl.when(self._holds).then(problem)

    def trend(self) -> int:
        return self._inner.trend()

    def mapping(self) -> dict[tuple[str, ...], str]:
        return self._inner.mapping()
