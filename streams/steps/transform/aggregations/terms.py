"""`terms` and `rare_terms`: a bucket for each value, with a count or with aggregations of its own."""

from dataclasses import dataclass

import polars as pl

from streams.events import keys, values
from streams.events.batch import KEY, Batch
from streams.events.paths import EVENT
from streams.steps.accumulators.contract import Reading
from streams.steps.accumulators.lists import ROW, Listed, first_in_row, flatten, one, per_row
from streams.steps.accumulators.results import PROBLEM, Results
from streams.steps.transform.aggregations.level import Level, Stage
from streams.steps.transform.groups import date_text
from streams.steps.transform.recipe import Attempt
from streams.steps.transform.values import SCRIPT_PROBLEM, Values

MOST_TERMS = 10_000
"""An entity with more keeps the most frequent."""
TERM = "term"
"""The JSON string that names a bucket. So 5 and "5" share one, as a document cannot have a name twice."""
NUMBER = "number"
"""The term, if an event had it as a number. It orders buckets of equal counts."""


@dataclass(frozen=True)
class Selection:
    """Which buckets a document shows."""

    size: int = MOST_TERMS
    fewest: int = 1
    most: int = 2**62
    rarest_first: bool = False


class TermBuckets(Listed, Reading, Stage):
    def __init__(self, name: str, of: Values, inside: Level, selection: Selection) -> None:
        self.name, self._of, self._inside, self._selection = name, of, inside, selection
        self._results, self._count = Results({EVENT: inside}), inside.count.column("count")
        self.paths, self.readings, self.scripted = {*of.paths, *inside.paths}, [self], inside.scripted
        self._entry = pl.struct(TERM, NUMBER, *sorted(self._results.columns))

    def read(self, batch: Batch) -> list[pl.Series]:
        terms = self._of.of(batch).select(ROW, SCRIPT_PROBLEM, **self._term())
        several = terms.height > batch.height
        if several:
            terms = terms.unique([ROW, TERM], keep="first", maintain_order=True)
        lifted = self._results.lift_unscreened(batch)
        inside = pl.col(PROBLEM) if PROBLEM in lifted.columns else pl.lit(None, pl.String)
        lifted = lifted.select(*self._results.columns, inside.alias(PROBLEM))[terms[ROW]].hstack(terms)
        present = pl.col(TERM).is_not_null()
        problem = pl.coalesce(SCRIPT_PROBLEM, pl.when(present).then(PROBLEM))
        if several:
            lists = (
                lifted.group_by(ROW, maintain_order=True).agg(self._entry.filter(present), problem.first()).drop(ROW)
            )
        else:
            lists = lifted.select(one(self._entry, present), problem)
        return [column.alias(self.column(part)) for column, part in zip(lists, ("entries", PROBLEM), strict=True)]

    def _term(self) -> dict[str, pl.Expr]:
        value = self._of.path.value
        other = keys.canonical(pl.when(~values.is_text(value)).then(value))
        term = date_text(value) if self._of.is_time else pl.coalesce(values.from_text(other), value)
        return {TERM: term, NUMBER: value.cast(pl.Float64, strict=False)}

    def lift(self) -> dict[str, pl.Expr]:
        return {self.column("entries"): self.entries}

    def problem(self) -> pl.Expr:
        return self.state(PROBLEM)

    def tidy(self, entries: pl.DataFrame, states: pl.DataFrame) -> pl.DataFrame:
        buckets = self._results.combine(entries, [ROW, TERM], pl.max(NUMBER))
        # One past the cap is kept, to show that there were more.
        return self._ranked(buckets, rarest_first=False).filter(first_in_row(MOST_TERMS + 1))

    def _ranked(self, buckets: pl.DataFrame, rarest_first: bool) -> pl.DataFrame:
        order = [ROW, self._count, NUMBER, pl.col(TERM).str.strip_suffix('"')]
        return buckets.sort(order, descending=[False, not rarest_first, False, False])

    def prepare(self, states: pl.DataFrame, attempt: Attempt) -> pl.DataFrame:
        buckets, wanted = flatten(states[self.column("entries")]), self._selection
        buckets = buckets.hstack([states[KEY].gather(buckets[ROW])])
        if self.scripted:  # every bucket's script must see its events, whether or not the bucket is shown
            buckets = self._inside.prepare(buckets, attempt)
            states = states.with_columns(per_row(buckets, self._entry, states.height).alias(self.column("entries")))
        shown = buckets.filter(pl.col(self._count).is_between(wanted.fewest, wanted.most))
        shown = (self._ranked(shown, rarest_first=True) if wanted.rarest_first else shown).filter(
            first_in_row(wanted.size)
        )
        if not self.scripted:
            shown = self._inside.prepare(shown, attempt)
        members = shown.select(ROW, member=pl.col(TERM) + ":" + self._inside.result())
        listed = per_row(members, pl.col.member.str.join(","), states.height)
        return states.with_columns(listed.alias(self.column("listed")))

    def result(self) -> pl.Expr:
        return "{" + self.state("listed").fill_null("") + "}"

    def truncated(self) -> pl.Expr:
        capped = self.entries.list.len() > MOST_TERMS
        if (inside := self._inside.truncated()) is None:
            return capped

        def any_inside(lists: pl.Series) -> pl.Series:
            return per_row(flatten(lists).select(ROW, hit=inside), pl.col.hit.any(), len(lists))

        return capped | self.entries.map_batches(any_inside, pl.Boolean, is_elementwise=True)

    def mapping(self) -> dict[tuple[str, ...], str]:
        return {(): "flattened"}
