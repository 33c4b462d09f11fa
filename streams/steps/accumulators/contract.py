"""What an accumulator is: columns of state that can be made from one event, and merged in any grouping."""

from abc import ABC, abstractmethod
from collections.abc import Collection

import polars as pl

from streams.events.paths import Path


class Accumulator(ABC):
    """An event is lifted to the state of a group of one; from then on there are only states to combine.

    So one definition serves before the shuffle, in stored segments and at close. State columns start with `name`.
    """

    name: str
    paths: Collection[Path]
    """The fields that `lift` and `problem` read."""

    @abstractmethod
    def lift(self) -> dict[str, pl.Expr]:
        """The state columns of each event in a batch. An event that does not count has nulls in all of them."""

    def problem(self) -> pl.Expr | None:
        """Why an event must be a dead letter, or null. It may read the lifted columns."""
        return None

    @abstractmethod
    def combine(self) -> dict[str, pl.Expr]:
        """For `group_by(...).agg`: merges states, given in order of arrival, into one of the same types."""

    @abstractmethod
    def result(self) -> pl.Expr:
        """The JSON text of a combined state. Nulls in all its columns are an empty group."""

    def running(self, group: list[str]) -> dict[str, pl.Expr] | None:
        """The state after each row of its group, for early alerts; None if that cannot be had by column."""
        return None

    def trend(self) -> int:
        """1 if more events should only raise the result, -1 if they only lower it, else 0."""
        return 0
