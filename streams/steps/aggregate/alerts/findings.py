"""A finding is one alert's verdict on one window of one key: a breach, or a recovery."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from streams.events.batch import KEY
from streams.events.language.conditions import prior_column
from streams.steps.aggregate.alerts.rules import Threshold
from streams.steps.aggregate.columns import END, FLUSHED
from streams.steps.aggregate.documents import Documents
from streams.steps.aggregate.storage.frames import stack

ALERT, BREACH, TURN = "alert", "breach", "turn"
FOUND = "found"
"""The step's clock at a finding, had its events come one at a time. By default it is `TURN`."""


class Finding(NamedTuple):
    """A row of a frame of findings."""

    key: str
    alert: str
    breach: bool
    start: int
    end: int
    at: int
    mark: int
    closed: bool
    """Whether the window's close decided it, and not an event."""
    turn: int
    """Its place on the key's timeline: the clock at which it was found."""
    found: int
    value: str | None
    prior: str | None
    reason: str | None
    document: str


def findings(rows: pl.DataFrame, **parts: pl.Expr) -> pl.DataFrame:
    """A frame of findings. A part that is not given is the column of that name, or null."""
    texts = dict.fromkeys(("value", "prior", "reason"), pl.lit(None, pl.String))
    found = {} if FOUND in rows.columns else {FOUND: parts.get(TURN, pl.col(TURN))}
    return rows.select(**({name: pl.col(name) for name in Finding._fields} | texts | found | parts))


def of_threshold(rule: Threshold, rows: pl.DataFrame, documents: Documents, *, closed: bool) -> pl.DataFrame:
    """From rendered windows with `BREACH` and `TURN`. In a breach, `FLUSHED` is the time that decided it."""
    comparisons = list(rule.when.comparisons())
    shown = next((comparison for comparison in comparisons if comparison.change), comparisons[0])
    return findings(
        rows,
        alert=pl.lit(rule.id),
        at=pl.when(BREACH).then(FLUSHED).otherwise(END),
        mark=rule.mark,
        closed=pl.lit(closed),
        value=shown.path.value,
        prior=pl.col(prior_column(shown.path)) if shown.change else pl.lit(None, pl.String),
        document=documents.full,
    )


def in_breach(rules: Sequence[Threshold], windows: pl.DataFrame) -> pl.Series:
    """The keys of the windows that meet some rule."""
    return windows.filter(pl.any_horizontal(rule.when.holds() for rule in rules))[KEY]


def at_close(
    rules: Sequence[Threshold], windows: pl.DataFrame, documents: Documents, can_fire: pl.Expr
) -> pl.DataFrame:
    """The findings of closed windows that have a `TURN`."""
    found = []
    for rule in rules:
        breach = rule.when.holds() & can_fire
        flushed = pl.when(breach).then(pl.col(END) - 1).otherwise(FLUSHED)
        rows = windows.filter(breach | rule.cleared).with_columns(breach.alias(BREACH), flushed.alias(FLUSHED))
        found.append(of_threshold(rule, rows, documents, closed=True))
    return stack(found)
