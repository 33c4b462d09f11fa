"""What any source, step or sink may do to the events that enter it."""

from collections.abc import Collection
from functools import cached_property
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from streams.events.batch import Batch
from streams.events.fields import with_fields
from streams.events.language.conditions import Condition
from streams.events.language.expressions import Expression
from streams.events.paths import EVENT, ORIGIN_FIELDS, Path
from streams.events.report import Report
from streams.events.settings import OneOrMore, Settings
from streams.events.shaping.conversions import Conversion, TypeName
from streams.events.shaping.edits import Assign, Drop, Edit, Keep, Replace
from streams.events.shaping.explode import explode
from streams.events.shaping.rewriting import plan

Paths = set[Path]  # inside `Shaping`, `set` is a setting


def _is_a_field(path: Path) -> Path:
    if path == EVENT or any(isinstance(part, int) for part in path.parts):
        raise ValueError(f"{path} is not a named field; the whole event and single elements of lists cannot be changed")
    if path.within(ORIGIN_FIELDS):
        raise ValueError(f"{path} is not inside the event; copy it there with set: {{name: {path}}}")
    return path


Target = Annotated[Path, AfterValidator(_is_a_field)]


class Shaping(Settings):
    where: Condition | None = None
    """Only the events that meet this condition enter."""
    set: dict[Target, Expression] = Field(default={}, max_length=200)
    """Fields to write, each from an expression, in this order."""
    keep: OneOrMore[Target] | None = Field(default=None, min_length=1)
    """The only fields that are left."""
    drop: OneOrMore[Target] = ()
    """Fields to remove."""

    @model_validator(mode="after")
    def _keeps_or_drops(self) -> Self:
        if self.keep and self.drop:
            raise ValueError("give keep or drop, not both")
        return self

    @cached_property
    def _edits(self) -> tuple[Edit, ...]:
        last = [Keep(self.keep)] if self.keep else [Drop(self.drop)] if self.drop else []
        return (*(Assign((path,), expression) for path, expression in self.set.items()), *last)

    def reads(self, wanted: Collection[Path]) -> Paths:
        """The fields that must be read for `shape` to give the wanted ones."""
        return {*plan(self._edits, frozenset(wanted)).reads, *(self.where.paths if self.where else ())}

    def shape(self, batch: Batch, wanted: Collection[Path], report: Report) -> Batch:
        """Gives the events that pass, with a column for each wanted field as it stands after shaping."""
        if self.where:
            entered = batch.height
            batch = with_fields(batch, self.where.paths).filter(self.where.holds())
            if batch.height < entered:
                report.count("filtered", entered - batch.height)
        return plan(self._edits, frozenset(wanted)).run(batch, report) if self._edits else batch


class SourceShaping(Shaping):
    explode: Target | None = None
    """A list, each element of which becomes an event with the element in the list's place."""
    types: dict[Target, TypeName] = Field(default={})
    """Fields to convert to `integer`, `number`, `boolean` or `string`, or to parse as `json`."""

    @cached_property
    def _conversions(self) -> tuple[Edit, ...]:
        return tuple(Replace((path,), Conversion(path, name)) for path, name in self.types.items())

    def unpack_reads(self, wanted: Collection[Path]) -> Paths:
        """The fields that must be read for `unpack` to give the wanted ones."""
        reads = plan(self._conversions, frozenset(wanted)).reads
        return {self.explode, *reads} if self.explode else {*reads}

    def unpack(self, batch: Batch, wanted: Collection[Path], report: Report) -> Batch:
        """Applies `explode`, then `types`. The time is read afterwards, so it may lie inside an element."""
        if not self.explode and not self.types:
            return batch
        conversions = plan(self._conversions, frozenset(wanted))
        if self.explode:
            batch = explode(batch, self.explode, conversions.reads, report)
        return conversions.run(batch, report)
