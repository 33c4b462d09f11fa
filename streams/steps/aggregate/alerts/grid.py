"""Threshold alerts on tumbling and sliding windows.

One batch may hold the events of many windows. So that its size changes nothing, an early finding waits until the
windows that had closed before its event have been judged: each key has one timeline, ordered by the clock.
"""

import polars as pl

from streams.events.batch import KEY
from streams.events.report import Report
from streams.state.packing import pack, unpack
from streams.state.store import Store
from streams.steps.aggregate.alerts.findings import ALERT, TURN, at_close, in_breach
from streams.steps.aggregate.alerts.ledger import Ledger
from streams.steps.aggregate.alerts.priors import Priors
from streams.steps.aggregate.columns import END, FLUSHED, UNTIL
from streams.steps.aggregate.empties import empty_windows
from streams.steps.aggregate.plan import Plan
from streams.steps.aggregate.rounds import Round
from streams.steps.aggregate.storage.frames import blend, extent
from streams.steps.aggregate.windows import Grid

WAITING = b"findings"
GIVEN = "given"
"""Marks a window that gave a result. The others are judged only to see whether an incident is over."""


class GridAlerts:
    def __init__(self, plan: Plan, grid: Grid, ledger: Ledger, store: Store) -> None:
        self._plan, self._rules, self._ledger, self._store = plan, plan.thresholds, ledger, store
        self._bounds = grid.bounds(plan.grace)
        self._paths = {path for rule in self._rules for path in rule.paths}
        prior_paths = {path for rule in self._rules for path in rule.prior_paths}
        self.priors = Priors(plan, grid, prior_paths, store)
        self.reach = grid.slide + (grid.interval if prior_paths else 0)
        """Past this, every empty window has the same verdict."""
        self._waiting: pl.DataFrame | None = None
        self._is_stored = (stored := store.get(WAITING)) is not None
        if stored:
            self.hold(unpack(stored).filter(pl.col(ALERT).is_in([rule.id for rule in self._rules])))

    def hold(self, found: pl.DataFrame | None) -> None:
        """Takes early findings, to be recorded in their turn."""
        if found is not None:
            self._waiting = blend(self._waiting, found)

    def release(self) -> None:
        """Records the early findings. No window is due."""
        if self._waiting is not None:
            self._ledger.record(self._waiting.sort(TURN, maintain_order=True))
            self._waiting = None

    def close(self, windows: pl.DataFrame | None, now: Round) -> int | None:
        """Judges a round's rendered windows. Gives the end of the last empty window that must be judged after them."""
        if not self._rules:
            return None
        early = self._early_findings(now.last + self._plan.grace)
        priors = self.priors.exchange(windows, now.band, now.first, now.last)
        keys = self._ledger.firing(now.band)
        if early is not None:
            keys = keys.append(now.band.of(early)[KEY])
        if windows is not None:
            windows = self._with_fields(windows, priors)
            keys = keys.append(in_breach(self._rules, windows))
        found, until = None, None
        if len(keys):
            if windows is not None:
                windows = windows.filter(pl.col(KEY).is_in(keys.implode())).with_columns(pl.lit(True).alias(GIVEN))
                until = extent(windows[END])[1] + self.reach if windows.height else None
            found = self._judge(windows, keys, priors, now)
        if found is not None or early is not None:
            self._ledger.record(blend(found, early).sort(TURN, maintain_order=True))
        return until

    def flush(self) -> None:
        self.priors.flush()
        if self._waiting is not None or self._is_stored:
            self._is_stored = self._waiting is not None
            self._store.put(WAITING, None if self._waiting is None else pack(self._waiting))

    def _early_findings(self, clock: int) -> pl.DataFrame | None:
        """Takes those that come before a clock."""
        if self._waiting is None:
            return None
        before = self._waiting[TURN] < clock
        early, self._waiting = self._waiting.filter(before), None if before.all() else self._waiting.filter(~before)
        return early

    def _judge(
        self, windows: pl.DataFrame | None, keys: pl.Series, priors: pl.DataFrame | None, now: Round
    ) -> pl.DataFrame | None:
        if not now.final:
            until = pl.lit(now.first - now.slide + self.reach, pl.Int64).alias(UNTIL)
            empty = empty_windows(windows, keys.unique().to_frame().with_columns(until), self.reach, now)
            if empty.height:
                empty = empty.with_columns(pl.lit(False).alias(GIVEN), **self._bounds, **self._plan.formula.empty())
                windows = blend(windows, self._with_fields(self._plan.formula.render(empty, Report("")), priors))
        if windows is None:
            return None
        return at_close(
            self._rules, windows.with_columns(pl.col(FLUSHED).alias(TURN)), self._plan.documents, pl.col(GIVEN)
        )

    def _with_fields(self, windows: pl.DataFrame, priors: pl.DataFrame | None) -> pl.DataFrame:
        windows = self._plan.documents.with_fields(windows, self._paths)
        return windows if priors is None else windows.join(priors, [KEY, END], "left")
