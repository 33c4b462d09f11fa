"""The setting that names a window's results: `{total: {sum: .bytes}, n: {count: {}}}`."""

from graphlib import CycleError, TopologicalSorter
from itertools import permutations
from typing import Annotated, Any, Self

from pydantic import AliasChoices, ConfigDict, Field, RootModel, model_validator

from streams.events.language.conditions import Condition
from streams.events.language.expressions import Expression
from streams.events.paths import Path
from streams.events.settings import Settings
from streams.steps.accumulators.composite import Filtered
from streams.steps.accumulators.contract import Accumulator
from streams.steps.accumulators.distinct import EXACT, Cardinality
from streams.steps.accumulators.extremes import Edge, Extreme
from streams.steps.accumulators.lists import Collect
from streams.steps.accumulators.numbers import Numbers
from streams.steps.accumulators.quantiles import Percentiles
from streams.steps.accumulators.results import Results
from streams.steps.accumulators.totals import Average, Count, Rate, Sum


class OfEvents(Settings):
    field: Path | None = None
    """The field to read. A bare path stands for `{field: PATH}`."""

    @model_validator(mode="before")
    @classmethod
    def _bare_path(cls, body: object) -> object:
        return {"field": body} if isinstance(body, str) else body


class OfField(OfEvents):
    field: Path
    """The field to read. A bare path stands for `{field: PATH}`."""


class CollectSettings(OfField):
    limit: int = Field(10_000, ge=1, le=1_000_000)
    """The most values to keep. The earliest arrivals stay."""


class CardinalitySettings(OfField):
    precision_threshold: int = Field(EXACT, ge=0, le=40_000)
    """The count is exact up to this many values. Less than the default has no effect."""


Percents = Annotated[tuple[Annotated[float, Field(ge=0, le=100)], ...], Field(min_length=1, max_length=1000)]
USUAL_PERCENTS = (1, 5, 25, 50, 75, 95, 99)


class PercentilesSettings(OfField):
    percents: Percents = USUAL_PERCENTS
    """Each gives a field of the result: 99.9 is `99_9`."""


class NamedResult(Settings):
    """One kind of result, and optionally a `where`."""

    count: OfEvents | None = None
    """The number of events, or of those that have the field."""
    sum: OfField | None = None
    """The total, which is exact while every value is a whole number."""
    min: OfField | None = Field(None, validation_alias=AliasChoices("min", "minimum"))
    """The least number. Also `minimum`."""
    max: OfField | None = Field(None, validation_alias=AliasChoices("max", "maximum"))
    """The greatest number. Also `maximum`."""
    avg: OfField | None = Field(None, validation_alias=AliasChoices("avg", "average"))
    """The mean. Also `average`."""
    rate: OfEvents | None = None
    """Events, or the field's total, for each second of the window."""
    first: OfField | None = None
    """The earliest value that is not missing."""
    last: OfField | None = None
    """The latest value that is not missing."""
    collect: CollectSettings | None = None
    """The values, as a list in order of arrival."""
    cardinality: CardinalitySettings | None = None
    """The number of distinct values."""
    percentiles: PercentilesSettings | None = None
    """An object with a number for each percent."""
    expression: Expression | None = None
    """A value worked out from the other results."""
    where: Condition | None = None
    """Only events that meet this count towards the result."""

    @model_validator(mode="before")
    @classmethod
    def _not_a_word(cls, body: object) -> object:
        if isinstance(body, str):
            raise ValueError("write a result as {KIND: PATH}, such as {sum: .bytes}, or as {count: {}}")
        return body

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        kinds = [kind for kind in type(self).model_fields if kind != "where"]
        if len([kind for kind in kinds if getattr(self, kind) is not None]) != 1:
            raise ValueError(f"a result is exactly one of {', '.join(kinds)}, such as {{count: {{}}}}")
        if self.expression is not None and self.where is not None:
            raise ValueError("an expression reads other results, not events; give `where` to those results")
        return self

    def build(self, name: str) -> Accumulator:
        built = self._unfiltered(name)
        return built if self.where is None else Filtered(built, self.where.holds(), self.where.paths)

    def _unfiltered(self, name: str) -> Accumulator:
        if self.sum:
            return Sum(name, Numbers(self.sum.field))
        if self.avg:
            return Average(name, Numbers(self.avg.field))
        if extreme := self.min or self.max:
            return Extreme(name, Numbers(extreme.field), greatest=extreme is self.max)
        if edge := self.first or self.last:
            return Edge(name, edge.field, last=edge is self.last)
        if self.collect:
            return Collect(name, self.collect.field, self.collect.limit)
        if self.cardinality:
            return Cardinality(name, self.cardinality.field, self.cardinality.precision_threshold)
        if self.percentiles:
            return Percentiles(name, Numbers(self.percentiles.field), self.percentiles.percents)
        if self.rate:
            return Rate(Sum(name, Numbers(self.rate.field)) if self.rate.field else Count(name))
        assert self.count
        return Count(name, self.count.field)


class NamedResults(RootModel[dict[Path, NamedResult]]):
    """Results by name. A dotted name nests."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    @model_validator(mode="after")
    def _names_fit_together(self) -> Self:
        if not self.root:
            raise ValueError("name at least one result, such as {n: {count: {}}}")
        check_names(list(self.root))
        self._derived()
        return self

    def build(self) -> Results:
        return Results({path: one.build(f"result{path}") for path, one in self._accumulated().items()}, self._derived())

    def fingerprint(self) -> dict[str, object]:
        """Expressions, conditions and percents have no part in the layout of state, so they may change."""
        free: Any = {"where": True, "percentiles": {"percents"}}
        stored = self._accumulated().items()
        return {path.name: one.model_dump(mode="json", exclude=free, exclude_none=True) for path, one in stored}

    def _accumulated(self) -> dict[Path, NamedResult]:
        return {path: one for path, one in self.root.items() if one.expression is None}

    def _derived(self) -> dict[Path, Expression]:
        """The expressions, each after those that it reads."""
        derived = {path: one.expression for path, one in self.root.items() if one.expression is not None}
        reads = {path: [self._holder(read) for read in value.paths] for path, value in derived.items()}
        try:
            return {path: derived[path] for path in TopologicalSorter(reads).static_order() if path in derived}
        except CycleError as cycle:
            raise ValueError(f"the expression of {cycle.args[1][0]} depends on itself") from None

    def _holder(self, read: Path) -> Path:
        for path in self.root:
            if read.within(path):
                return path
        raise ValueError(f"an expression reads {read}, but the results are {', '.join(map(str, self.root))}")


def check_names(paths: list[Path]) -> None:
    """Refuses names that cannot stand together in one object."""
    for path in paths:
        if not path.parts or any(isinstance(part, int) for part in path.parts):
            raise ValueError(f"{path} cannot name a result; use a field name, with dots to nest")
    for inner, outer in permutations(paths, 2):
        if inner.within(outer):
            raise ValueError(f"the names {outer} and {inner} clash: one would overwrite the other")
