"""States that are a list of entries. Those of a whole batch are worked on at once, as one flat table."""

from abc import abstractmethod

import polars as pl

from streams.events.paths import Path
from streams.steps.accumulators.contract import Accumulator

ROW = "row"


def flatten(lists: pl.Series) -> pl.DataFrame:
    """The entries of a column of lists of structs, each with the `ROW` that it came from."""
    rows = lists.to_frame("entry").with_row_index(ROW)
    return rows.explode("entry", empty_as_null=False, keep_nulls=False).unnest("entry")


def per_row(entries: pl.DataFrame, value: pl.Expr, height: int) -> pl.Series:
    """Aggregates flat entries to a value for each row; null for a row that has none."""
    found = entries.group_by(ROW).agg(value=value)
    places = pl.repeat(None, height, dtype=pl.UInt32, eager=True).scatter(found[ROW], range(found.height))
    return found["value"].gather(places)


def one(value: pl.Expr, present: pl.Expr) -> pl.Expr:
    """A list of one value."""
    return pl.when(present).then(pl.concat_list(value))


def joined(lists: pl.Expr) -> pl.Expr:
    """In an aggregation: the group's lists, end to end."""
    return lists.explode(empty_as_null=False, keep_nulls=False)


def json_list(texts: pl.Expr) -> pl.Expr:
    """From a list of JSON texts."""
    return "[" + texts.list.join(",") + "]"


class Listed(Accumulator):
    """Its state column `entries` is a list of structs."""

    @property
    def entries(self) -> pl.Expr:
        return self.state("entries")

    def combine(self) -> dict[str, pl.Expr]:
        return {self.column("entries"): joined(self.entries)}

    def settle(self, states: pl.DataFrame) -> pl.DataFrame:
        lists = states[self.column("entries")]
        entries = flatten(lists)
        tidy = self.tidy(entries, states).select(entries.columns)
        return states.with_columns(per_row(tidy, pl.struct(pl.exclude(ROW)), states.height).alias(lists.name))

    @abstractmethod
    def tidy(self, entries: pl.DataFrame, states: pl.DataFrame) -> pl.DataFrame:
        """Merges, orders and caps the entries of each `ROW` of `states`."""


def first_in_row(most: int) -> pl.Expr:
    """Picks that many entries of each row, from entries that are sorted by row."""
    return pl.col(ROW).shift(most).ne_missing(pl.col(ROW))


class Collected(Accumulator):
    """JSON values in order of arrival, up to a cap."""

    def __init__(self, name: str, lists: pl.Expr, limit: int) -> None:
        self.name, self._lists, self._limit = name, lists, limit

    def lift(self) -> dict[str, pl.Expr]:
        return {self.column("values"): self._lists.list.head(self._limit + 1)}

    def combine(self) -> dict[str, pl.Expr]:
        # One value past the cap is kept, to show that there were more.
        return {self.column("values"): joined(self.state("values")).head(self._limit + 1)}

    def result(self) -> pl.Expr:
        kept = self.state("values").list.head(self._limit)
        return pl.when(kept.list.len() > 0).then(json_list(kept))

    def truncated(self) -> pl.Expr:
        return self.state("values").list.len() > self._limit


class Collect(Collected):
    def __init__(self, name: str, path: Path, limit: int) -> None:
        super().__init__(name, one(path.value, path.value.is_not_null()), limit)
        self.paths = [path]
