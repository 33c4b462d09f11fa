"""What a step's routing and its shards share, worked out once from the settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from streams.events.batch import CLOCK, Batch
from streams.steps.aggregate.alerts.crossings import Crossings
from streams.steps.aggregate.alerts.rules import Absent, Rule, Threshold
from streams.steps.aggregate.columns import FLUSHED
from streams.steps.aggregate.documents import Documents
from streams.steps.aggregate.formula import Formula
from streams.steps.aggregate.late import LateEvents
from streams.steps.aggregate.windows import Session, Window


@dataclass(frozen=True)
class Plan:
    window: Window
    grace: int
    fill: int
    formula: Formula
    documents: Documents
    late: LateEvents
    rules: Sequence[Rule]
    partitions: int

    @cached_property
    def thresholds(self) -> list[Threshold]:
        return [rule for rule in self.rules if isinstance(rule, Threshold)]

    @cached_property
    def absences(self) -> list[Absent]:
        return [rule for rule in self.rules if isinstance(rule, Absent)]

    @cached_property
    def crossings(self) -> Crossings | None:
        """None without early alerts."""
        early = [rule for rule in self.thresholds if rule.early]
        return Crossings(early, self.formula, self.documents) if early else None

    @cached_property
    def reads_events(self) -> bool:
        """Whether some alert needs each event's time and clock."""
        return bool(self.crossings or self.absences)

    @property
    def delay(self) -> int:
        """How far behind the clock a result's time may be."""
        return self.grace + (self.window.gap if isinstance(self.window, Session) else 0)

    @property
    def alerts_delay(self) -> int:
        """An early alert has the time of its event, which may be anywhere in an open window."""
        return self.delay + (self.window.interval if self.crossings and not isinstance(self.window, Session) else 0)

    def results(self, windows: pl.DataFrame) -> Batch:
        """Each has the clock at which it fell due, so that a later step cannot tell how many closed at once."""
        return self.documents.results(windows).hstack([(windows[FLUSHED] - (self.delay + 1)).alias(CLOCK)])
