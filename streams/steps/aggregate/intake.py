"""Puts arriving rows in their panes. On the way it runs a fold, and looks for the events at which alerts fire."""

from functools import partial

import polars as pl

from streams.events.batch import CLOCK, KEY, NEVER, TIME
from streams.steps.aggregate.alerts.findings import TURN
from streams.steps.aggregate.alerts.grid import GridAlerts
from streams.steps.aggregate.columns import COUNT, END, FLUSHED, ROW
from streams.steps.aggregate.panes import Panes, spread
from streams.steps.aggregate.plan import Plan
from streams.steps.aggregate.storage.frames import blend, extent, pick, shrinks, stack
from streams.steps.aggregate.windows import Grid
from streams.steps.contract import SLICE_ROWS, Outputs

WINDOW = [KEY, END]


class Intake:
    def __init__(self, plan: Plan, grid: Grid, panes: Panes, alerts: GridAlerts, out: Outputs) -> None:
        self._grid, self._panes, self._alerts, self._out = grid, panes, alerts, out
        self._formula, self._crossings = plan.formula, plan.crossings
        self._so_far = grid.bounds(plan.grace) | {FLUSHED: pl.col(TIME), TURN: pl.col(CLOCK)}

    def take(self, rows: pl.DataFrame, closed: int) -> None:
        if self._formula.mergeable and not self._crossings:
            self._panes.add(rows)
            return
        for piece in rows.iter_slices(2 * SLICE_ROWS // self._grid.overlap):
            if self._crossings and self._crossings.steady and self._formula.mergeable:
                self._take_screened(piece)
            else:
                self._take_each(piece, closed)

    def _take_screened(self, rows: pl.DataFrame) -> None:
        """Works with the batch's totals, and looks at single events only in the windows that may have crossed."""
        assert self._crossings
        watched, totals = self._crossings.watched, self._panes.merge(rows) if shrinks(rows) else rows
        before = self._panes.find_near(totals[KEY], rows, NEVER)
        self._panes.add(totals)
        columns = [*WINDOW, COUNT, *watched.columns]
        parts = [pick(part, columns) for part in (before, spread(totals, self._grid)) if part is not None]
        after = watched.combine(stack(parts), WINDOW)
        suspects = self._crossings.suspects(before, after)
        if (lowering := self._crossings.lowering(rows)) is not None:
            suspects = suspects.vstack(pick(after.filter(pl.col(KEY).is_in(lowering.implode())), WINDOW))
        if suspects.height:
            events = spread(rows.filter(pl.col(KEY).is_in(suspects[KEY].implode())), self._grid)
            rows = blend(before, events).join(suspects, WINDOW, "semi", maintain_order="left")
            self._alerts.hold(self._crossings.find(rows, WINDOW, self._so_far))

    def _take_each(self, rows: pl.DataFrame, closed: int) -> None:
        changes = self._crossings.prior_paths if self._crossings else ()
        keys, back = rows[KEY].unique(), self._grid.interval if changes else 0
        before = self._panes.find_near(keys, rows, closed + self._grid.slide, back)
        priors = self._alerts.priors.closed(keys, extent(rows[END])[0] - back, closed) if changes else None
        events = spread(rows.with_columns(pl.int_range(pl.len(), dtype=pl.Int64).alias(ROW)), self._grid)
        both = blend(priors, before, events).with_columns(pl.col(ROW).fill_null(-1))
        both = self._formula.absorb(both, WINDOW, self._out, stepwise=self._crossings is not None)
        self._panes.add(self._panes.merge(rows if self._formula.mergeable else both.tail(events.height)))
        if self._crossings:
            add_priors = partial(self._alerts.priors.as_of_each_event, paths=changes) if changes else None
            self._alerts.hold(self._crossings.find(both, WINDOW, self._so_far, add_priors))
