"""What an accumulator is: columns of state that can be made from one event, and merged in any grouping."""

from abc import ABC, abstractmethod
from collections.abc import Collection

import polars as pl

from streams.events.batch import Batch
from streams.events.paths import Path

SPAN = "span"
"""The milliseconds that a state covers. Rendering a rate needs this column beside the state."""


class Reading(ABC):
    """Columns made from a field. Equal readings are made once a batch, however many accumulators use them."""

    @abstractmethod
    def read(self, batch: Batch) -> list[pl.Series]: ...


def read(batch: Batch, readings: Collection[Reading]) -> Batch:
    return batch.hstack([column for reading in readings for column in reading.read(batch)])


class Accumulator(ABC):
    """An event is lifted to the state of a group of one; from then on there are only states to combine.

    So one definition serves before the shuffle, in stored segments and at close. State columns start with `name`.
    """

    name: str
    paths: Collection[Path] = ()
    """The fields that `readings`, `lift` and `problem` read."""
    readings: Collection[Reading] = ()
    mapped_as: str | None = None
    """The Elasticsearch type of the result, or of each number inside it; None where that depends on the events."""

    @abstractmethod
    def lift(self) -> dict[str, pl.Expr]:
        """The state columns of each event in a batch. Nulls in all of them are an event that does not count."""

    def problem(self) -> pl.Expr | None:
        """Why an event must be a dead letter, or null."""
        return None

    @abstractmethod
    def combine(self) -> dict[str, pl.Expr]:
        """For `group_by(...).agg`: merges states, given in order of arrival."""

    def settle(self, states: pl.DataFrame) -> pl.DataFrame:
        """Follows `combine`, to bring its columns back to their types and within their bounds."""
        return states

    @abstractmethod
    def result(self) -> pl.Expr:
        """The JSON text of a state. Nulls in all its columns are an empty group."""

    def truncated(self) -> pl.Expr | None:
        """Whether the state has dropped values at a cap; None if it has no cap."""
        return None

    def running(self, group: list[str]) -> dict[str, pl.Expr] | None:
        """The state after each row of its group, for early alerts; None if that cannot be had by column."""
        return None

    def trend(self) -> int:
        """1 if more events should only raise the result, -1 if they only lower it, else 0."""
        return 0

    def mapping(self) -> dict[tuple[str, ...], str]:
        """Elasticsearch types, by their place inside the result."""
        return {(): self.mapped_as} if self.mapped_as else {}

    def column(self, part: str) -> str:
        return f"{self.name}:{part}"

    def state(self, part: str) -> pl.Expr:
        return pl.col(self.column(part))
