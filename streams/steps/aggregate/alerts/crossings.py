"""Early alerts: finds the very events at which windows go into breach."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from operator import or_

import polars as pl

from streams.events.batch import KEY, TIME
from streams.events.language.conditions import prior_column
from streams.events.report import Report
from streams.steps.aggregate.alerts.findings import BREACH, of_threshold
from streams.steps.aggregate.alerts.rules import Threshold
from streams.steps.aggregate.columns import END
from streams.steps.aggregate.documents import Documents
from streams.steps.aggregate.formula import Formula
from streams.steps.aggregate.storage.frames import extent, pick, stack

CROSSES = "crosses"
Priors = Callable[[pl.DataFrame], pl.DataFrame]


class Crossings:
    def __init__(self, rules: Sequence[Threshold], formula: Formula, documents: Documents) -> None:
        self._rules, self._formula, self._documents = rules, formula, documents
        self._paths = {path for rule in rules for path in rule.when.paths}
        self.prior_paths = {path for rule in rules for path in rule.when.prior_paths}
        self.watched = formula.only(self._paths)
        """The part of the formula that the rules read."""
        self.steady = all(rule.steady for rule in rules)
        """Whether `suspects` can tell, from a batch's totals, which windows may have crossed in it."""

    def suspects(self, before: pl.DataFrame | None, after: pl.DataFrame) -> pl.DataFrame:
        """The `KEY` and `END` of windows that have come into breach between two of their states."""
        after, found = self._rendered(after), []
        for rule in self._rules:
            crossed = pick(after.filter(rule.when.holds()), [KEY, END])
            if crossed.height and rule.edges and before is not None:
                crossed = crossed.join(self._rendered(before).filter(rule.when.holds()), [KEY, END], "anti")
            found.append(crossed)
        return stack(found)

    def lowering(self, events: pl.DataFrame) -> pl.Series | None:
        """The keys with a negative value, whose sums may have crossed and come back."""
        numbers = (events[column] for column in self.watched.columns if events[column].dtype.is_numeric())
        negative = [pl.col(column.name) < 0 for column in numbers if (extent(column)[0] or 0) < 0]
        return events.filter(pl.any_horizontal(negative))[KEY] if negative else None

    def find(
        self, rows: pl.DataFrame, by: list[str], bounds: Mapping[str, pl.Expr], priors: Priors | None = None
    ) -> pl.DataFrame | None:
        """The findings of absorbed rows, in order. An earlier state has no `TIME`.

        `bounds` give each row its window so far, `FLUSHED` and `TURN`, and `priors` adds the prior window's fields.
        """
        rows = rows.with_columns(**bounds)
        running = self._rendered(self.watched.so_far(rows, by, pl.lit(True)))
        running = priors(running) if priors else running
        flags = {rule.id: self._crosses(rule, by) for rule in self._rules}
        marks = running.select(*map(prior_column, self.prior_paths), **flags)
        crosses = reduce(or_, (marks[rule.id] for rule in self._rules))
        if not crosses.any():
            return None
        rows = rows.hstack([*marks, crosses.alias(CROSSES), crosses.alias(BREACH)])
        states = self._formula.so_far(rows, by, pl.col(CROSSES))
        windows = self._documents.with_fields(self._formula.render(states, Report("")), self._paths)
        found = [of_threshold(rule, _where(windows, rule.id), self._documents, closed=False) for rule in self._rules]
        return stack(found)

    def _crosses(self, rule: Threshold, by: list[str]) -> pl.Expr:
        holds = rule.when.holds()
        crosses = holds & pl.col(TIME).is_not_null()
        if rule.edges:
            return crosses & ~holds.shift(fill_value=False).over(by)
        return crosses & pl.struct(*by, rule.mark.alias("mark"), crosses.alias(CROSSES)).is_first_distinct()

    def _rendered(self, states: pl.DataFrame) -> pl.DataFrame:
        # A result that cannot be rendered is reported once, when its window closes.
        return self._documents.with_fields(self.watched.render(states, Report("")), self._paths)


def _where(rows: pl.DataFrame, flag: str) -> pl.DataFrame:
    return rows if rows[flag].all() else rows.filter(flag)
