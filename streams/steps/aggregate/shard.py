"""One partition of an `aggregate` step: its windows, its absence alerts, and the incidents that they share."""

from itertools import islice

import polars as pl

from streams.events.batch import CLOCK, DOCUMENT, NEVER, TIME
from streams.events.report import Report
from streams.state.store import Store
from streams.steps.aggregate.alerts.absence import Absence, prefix_of
from streams.steps.aggregate.alerts.ledger import Ledger
from streams.steps.aggregate.columns import END, EXPECTED
from streams.steps.aggregate.grid_shard import GridShard
from streams.steps.aggregate.plan import Plan
from streams.steps.aggregate.session_shard import SessionShard
from streams.steps.aggregate.storage.frames import extent
from streams.steps.aggregate.windows import Session
from streams.steps.contract import Firing, Moment, Outputs, Shard
from streams.steps.sightings import Sightings


class AggregateShard(Shard):
    def __init__(self, plan: Plan, store: Store, out: Outputs, sightings: Sightings) -> None:
        self._plan, self._out, self._sightings = plan, out, sightings
        self._grid = plan.window.grid
        self._ledger = ledger = Ledger(plan.rules, plan.documents, plan.alerts_delay, store, out)
        for alert in ledger.removed:
            store.delete_many([key for key, _ in store.scan(prefix_of(alert))])
        self._absences = [Absence(rule, plan, ledger, store) for rule in plan.absences]
        self._windows: SessionShard | GridShard
        if isinstance(plan.window, Session):
            self._windows = SessionShard(plan, plan.window, ledger, store, out)
        else:
            self._windows = GridShard(plan, ledger, store, out)
        self._parts: list[Shard] = [self._windows, *self._absences]

    def take(self, rows: pl.DataFrame, now: Moment) -> None:
        if EXPECTED in rows.columns:
            for absence in self._absences:
                absence.expect_from(extent(rows[EXPECTED])[0])
            rows = rows.filter(pl.col(EXPECTED).is_null())
        # Routing has found most late events, but idleness may have closed a window since.
        first_open = max(self._grid.first_end(now.clock - self._plan.grace), self._windows.first_open)
        if rows.height and extent(rows[END])[0] < first_open:
            rows = rows.with_columns(pl.col(END).clip(lower_bound=first_open))
        rows = self._plan.late.set_aside(rows, self._out)
        if rows.is_empty():
            return
        if self._plan.reads_events:
            rows = _with_times(rows, now.clock)
        for part in self._parts:
            part.take(rows, now)

    def due(self) -> int | None:
        return min((due for part in self._parts if (due := part.due()) is not None), default=None)

    def advance(self, now: Moment) -> int:
        self._sightings.review(self._out, now)
        if self._ledger.removed:
            self._ledger.retire(now.clock)
            if self._ledger.removed:
                return NEVER
        return min([part.advance(now) for part in self._parts])

    def flush(self) -> None:
        for part in self._parts:
            part.flush()
        self._ledger.flush()

    def firing(self, most: int) -> list[Firing]:
        return list(islice(self._ledger.incidents(most), most))

    def open_windows(self, keys: pl.Series) -> list[str]:
        if (states := self._windows.open_states(keys)) is None or states.is_empty():
            return []
        return self._plan.documents.results(self._plan.formula.render(states, Report("")))[DOCUMENT].to_list()


def _with_times(rows: pl.DataFrame, clock: int) -> pl.DataFrame:
    """Rows that were queued before an alert was added may lack what it reads."""
    if CLOCK in rows.columns and not rows[CLOCK].has_nulls():
        return rows
    lacking = [pl.lit(None, pl.Int64).alias(column) for column in (TIME, CLOCK) if column not in rows.columns]
    # At the latest time that they may have, they cannot make a key look absent.
    return rows.with_columns(lacking).with_columns(
        pl.col(TIME).fill_null(pl.col(END) - 1), pl.col(CLOCK).fill_null(clock)
    )
