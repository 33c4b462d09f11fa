"""Aggregations side by side, over the events of one entity or of one bucket in it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import polars as pl

from streams.events import values
from streams.events.paths import Path
from streams.steps.accumulators.composite import Composite
from streams.steps.accumulators.contract import Accumulator
from streams.steps.accumulators.totals import Count
from streams.steps.transform.clauses import Test
from streams.steps.transform.recipe import Attempt


class Stage(ABC):
    """Work that must be done on a frame of states before their results can be read."""

    scripted: bool = False

    @abstractmethod
    def prepare(self, states: pl.DataFrame, attempt: Attempt) -> pl.DataFrame: ...


class Level(Composite, Stage):
    """Its result is an object of its members, or the number of its events if it has no members."""

    def __init__(
        self, name: str, members: Mapping[Path, Accumulator], test: Test | None = None, *hidden: Accumulator
    ) -> None:
        self.count = Count(name)
        super().__init__(name, self.count, *members.values(), *hidden)
        self.members, self._test = members, test
        if test:
            self.paths, self.readings = {*self.paths, *test.paths}, [*self.readings, *test.readings]
        self.fields = {path: pl.col(member.column("result")) for path, member in members.items()}
        """The JSON text of each member, after `prepare`."""
        self.kept = pl.lit(True)
        """Whether the `bucket_selector`s pass, after `prepare`."""
        self.derived: list[Stage] = []
        self._stages: list[Stage] = [member for member in members.values() if isinstance(member, Stage)]
        self._results = {member.column("result"): member.result() for member in members.values()}
        self._types = {
            (*map(str, path.parts), *inner): kind
            for path, member in members.items()
            for inner, kind in member.mapping().items()
        }
        self.scripted = any(stage.scripted for stage in self._stages)

    def add_field(self, path: Path, value: pl.Expr, mapped_as: str) -> None:
        self.fields[path] = value
        self._types[tuple(map(str, path.parts))] = mapped_as

    def lift(self) -> dict[str, pl.Expr]:
        states = super().lift()
        return {name: pl.when(self._test.holds).then(state) for name, state in states.items()} if self._test else states

    def problem(self) -> pl.Expr | None:
        if not self._test:
            return super().problem()
        inside = super().problem()
        problems = [self._test.problem(), None if inside is None else pl.when(self._test.holds).then(inside)]
        return pl.coalesce(known) if (known := [problem for problem in problems if problem is not None]) else None

    def prepare(self, states: pl.DataFrame, attempt: Attempt) -> pl.DataFrame:
        for stage in self._stages:
            states = stage.prepare(states, attempt)
        states = states.with_columns(**self._results)
        for stage in self.derived:
            states = stage.prepare(states, attempt)
        return states

    def result(self) -> pl.Expr:
        return pl.when(self.kept).then(values.json_object(self.fields) if self.fields else self.count.result())

    def mapping(self) -> dict[tuple[str, ...], str]:
        return self._types if self.fields else self.count.mapping()
