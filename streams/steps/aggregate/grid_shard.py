"""The tumbling or sliding windows of one partition."""

import msgspec
import polars as pl

from streams.events import batch
from streams.events.batch import NEVER
from streams.state.store import Store
from streams.steps.aggregate.alerts.grid import GridAlerts
from streams.steps.aggregate.alerts.ledger import Ledger
from streams.steps.aggregate.columns import END
from streams.steps.aggregate.empties import Fill
from streams.steps.aggregate.intake import Intake
from streams.steps.aggregate.panes import Panes
from streams.steps.aggregate.plan import Plan
from streams.steps.aggregate.rounds import Load, Round, last_of_round, within_reach
from streams.steps.aggregate.storage.bands import ALL_KEYS
from streams.steps.aggregate.storage.frames import extent
from streams.steps.contract import RESULTS, SLICE_ROWS, Moment, Outputs, Shard

PROGRESS = b"closed"
MOST_ROUNDS = 32


class Progress(msgspec.Struct, array_like=True):
    closed: int = NEVER
    """Every window up to this end has given its results."""
    band: int = 0
    """The next has given those of the keys below this band."""
    until: int = NEVER
    """Windows up to this end need a round even if they are empty."""


class GridShard(Shard):
    def __init__(self, plan: Plan, ledger: Ledger, store: Store, out: Outputs) -> None:
        self._plan, self._ledger, self._store, self._out = plan, ledger, store, out
        self._grid = grid = plan.window.grid
        self._bounds = grid.bounds(plan.grace)
        self._saved = store.get(PROGRESS)
        self._progress = msgspec.msgpack.decode(self._saved, type=Progress) if self._saved else Progress()
        self._panes = Panes(store, grid, plan.formula)
        self._fill = Fill(plan.fill, grid.slide, store)
        self._alerts = GridAlerts(plan, grid, ledger, store)
        self._intake = Intake(plan, grid, self._panes, self._alerts, out)
        self._next = self._next_end()

    @property
    def first_open(self) -> int:
        """The end of the first window that has given no result. A longer `grace` cannot reopen the others."""
        return self._progress.closed + self._grid.slide * (2 if self._progress.band else 1)

    def take(self, rows: pl.DataFrame, now: Moment) -> None:
        self._skip_empty(now.clock)
        self._intake.take(rows, self._progress.closed)
        self._next = self._next_end()

    def due(self) -> int | None:
        return None if self._next is None else self._next + self._plan.grace

    def advance(self, now: Moment) -> int:
        if now.clock == batch.END:
            self._progress.until = NEVER
            self._next = self._next_end()
        # Sliding windows may read much and give little, and a checkpoint between such rounds would only cost time.
        rounds, emitted = 0, self._emitted()
        while self._next is not None and self._next <= self._closable(now.clock):
            self._close(self._plan_round(self._next, now.clock))
            self._next = self._next_end()
            if (rounds := rounds + 1) == MOST_ROUNDS or self._emitted() - emitted > SLICE_ROWS // 4:
                break
        if (due := self.due()) is not None and due <= now.clock:
            return due - 1
        self._alerts.release()
        return now.clock

    def flush(self) -> None:
        self._panes.flush()
        self._fill.table.flush()
        self._alerts.flush()
        if (saved := msgspec.msgpack.encode(self._progress)) != self._saved:
            self._store.put(PROGRESS, saved)
            self._saved = saved

    def open_states(self, keys: pl.Series) -> pl.DataFrame | None:
        states = self._panes.find(keys, self.first_open, batch.END)
        return None if states is None else states.with_columns(**self._bounds)

    def _emitted(self) -> int:
        return sum(rows.height for _, rows in self._out.emitted)

    def _closable(self, clock: int) -> int:
        """The end of the last window that a clock closes."""
        return self._grid.first_end(clock - self._plan.grace) - self._grid.slide

    def _skip_empty(self, clock: int) -> None:
        """Windows that the clock has passed with nothing in them are closed too."""
        reached = self._closable(clock)
        if self._next is not None:
            reached = min(reached, self._next - self._grid.slide)
        self._progress.closed = max(self._progress.closed, reached)

    def _next_end(self) -> int | None:
        following = self._progress.closed + self._grid.slide
        if self._progress.band or following <= self._progress.until:
            return following
        earliest = self._panes.earliest()
        return None if earliest is None else max(earliest, following)

    def _plan_round(self, first: int, clock: int) -> Round:
        low, slide, final = self._progress.band, self._grid.slide, clock == batch.END
        band = min(
            self._panes.band_from(low, first),
            self._alerts.priors.band_from(low, first),
            self._fill.table.band_from(low),
            self._ledger.band_from(low),
        )
        if band != ALL_KEYS:
            return Round(band, first, first, slide, final)
        last, filled = self._closable(clock), 0 if final else self._fill.reach
        loads = [load._replace(last=load.last + filled) for load in within_reach(self._panes.loads(last))]
        loads.append(Load(first, self._progress.until, self._fill.table.weight))
        if final:
            last = max(load.last for load in loads)
        elif self._alerts.reach > slide:
            loads.append(Load(first, first + self._alerts.reach, self._ledger.weight))
        return Round(band, first, last_of_round(first, last, slide, loads), slide, final)

    def _close(self, now: Round) -> None:
        states = self._panes.read(now.band, now.first, now.last)
        if states is not None and states.height and self._fill.reach:
            self._need_rounds(extent(states[END])[1] + self._fill.reach)
        self._need_rounds(self._alerts.close(self._emit(self._fill.extend(states, now), now), now))
        if now.band.high < ALL_KEYS.high:
            self._progress.closed, self._progress.band = now.first - now.slide, now.band.high
            return
        self._progress.closed = self._fill.closed = self._ledger.closed = now.last
        self._progress.band = 0
        self._panes.drop(now.last)
        self._alerts.priors.drop(now.last)
        if now.final:
            self._progress.until = NEVER
        if self._progress.until <= now.last:
            self._fill.table.clear()

    def _emit(self, states: pl.DataFrame | None, now: Round) -> pl.DataFrame | None:
        """Gives the windows rendered."""
        if states is None or states.is_empty():
            return None
        formula = self._plan.formula
        if not set(formula.columns).issubset(states.columns):
            states = states.with_columns(**formula.empty())
        if now.first < now.last:
            states = states.sort(END)
        windows = formula.render(states.with_columns(**self._bounds), self._out)
        self._out.emit(RESULTS, self._plan.results(windows))
        return windows

    def _need_rounds(self, until: int | None) -> None:
        if until is not None:
            self._progress.until = max(self._progress.until, until)
