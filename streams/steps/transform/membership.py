"""Gives each event the keys of its entities: one for each combination of its groups' values."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from streams.events import keys
from streams.events.batch import KEY, Batch
from streams.events.paths import Path
from streams.steps.accumulators.contract import read
from streams.steps.accumulators.lists import ROW, per_row
from streams.steps.accumulators.numbers import blank
from streams.steps.accumulators.results import PROBLEM
from streams.steps.transform.groups import Grouping
from streams.steps.transform.values import SCRIPT_PROBLEM, Dates

MOST_ENTITIES = 10_000
"""For one event. Several arrays multiply."""
PIECE_ROWS = 100_000


class Membership:
    def __init__(self, groupings: Mapping[Path, Grouping], dates: Dates) -> None:
        # In order of name, so that the order in the file has no effect on keys and ids.
        names = sorted(groupings, key=str)
        self._groups = [(groupings[name], groupings[name].values(dates, groupings[name].points)) for name in names]
        self._keys = [(by.key(of), pl.coalesce(SCRIPT_PROBLEM, by.problem(of))) for by, of in self._groups]
        self.paths = {path for _, of in self._groups for path in of.paths}
        parts, groups = keys.key_fields(pl.col(KEY), names), dict(zip(names, self._groups, strict=True))
        self.fields = {name: groups[name][0].written(parts[name], groups[name][1]) for name in groupings}
        """The JSON text of each group in a document, from `KEY`."""
        self.mapping = {name: by.mapped_as(of) for name, (by, of) in groups.items()}

    def of(self, batch: Batch) -> Iterator[tuple[Batch, pl.DataFrame, pl.Series]]:
        """A piece of the batch; the `KEY`s that each `ROW` of it has, in order of row; and each event's problem.

        Arrays multiply, so the pieces are cut to have about `PIECE_ROWS` keys.
        """
        problems = blank(batch.height)
        parts = []
        for (by, of), (key, problem) in zip(self._groups, self._keys, strict=True):
            found = read(of.of(batch), by.readings(of)).with_columns(key.alias(KEY))
            found = found.select(ROW, KEY, problem.alias(PROBLEM))
            if found[PROBLEM].null_count() < found.height:
                problems = problems.fill_null(per_row(found, pl.col(PROBLEM).drop_nulls().first(), batch.height))
            if found.height > batch.height:
                found = found.unique([ROW, KEY], maintain_order=True)
            parts.append(found[[ROW, KEY]].fill_null("null") if by.missing_bucket else found[[ROW, KEY]])
        if all(part.height == batch.height for part in parts):
            joined = pl.concat_str([pl.lit(part[KEY]) for part in parts], separator=keys.SEPARATOR)
            members = parts[0] if len(parts) == 1 else parts[0].with_columns(joined.alias(KEY))
            yield batch, members.drop_nulls() if members[KEY].has_nulls() else members, problems
            return
        counts = np.prod([part[ROW].unique_counts().to_numpy() for part in parts], axis=0, dtype=float)
        too_many = np.flatnonzero(counts > MOST_ENTITIES)
        problems = problems.scatter(too_many, f"its arrays put it in more than {MOST_ENTITIES:,} groups")
        counts[too_many] = 0
        parts[0] = parts[0].filter(~pl.col(ROW).is_in(pl.Series(too_many, dtype=pl.UInt32).implode()))
        cuts = (np.flatnonzero(np.diff(counts.cumsum() // PIECE_ROWS)) + 1).tolist()
        for first, end in zip([0, *cuts], [*cuts, batch.height], strict=True):
            members = _combinations([part[slice(*map(part[ROW].search_sorted, (first, end)))] for part in parts])
            yield batch[first:end], members.drop_nulls().with_columns(pl.col(ROW) - first), problems[first:end]


def _combinations(parts: list[pl.DataFrame]) -> pl.DataFrame:
    members = parts[0]
    for part in parts[1:]:
        paired = members.join(part, on=ROW, suffix=" next", maintain_order="left")
        members = paired.select(ROW, pl.concat_str(KEY, f"{KEY} next", separator=keys.SEPARATOR))
    return members
