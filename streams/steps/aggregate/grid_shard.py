"""One partition of a step with tumbling or sliding windows."""

import msgspec
import polars as pl

from streams.events.batch import NEVER
from streams.state.store import Store
from streams.steps.accumulators.contract import SPAN
from streams.steps.aggregate.columns import END, FLUSHED, LAST_END, START
from streams.steps.aggregate.panes import Panes
from streams.steps.aggregate.piles import ALL_KEYS, LEAF_WEIGHT, Band
from streams.steps.aggregate.plan import Plan
from streams.steps.aggregate.windows import Grid
from streams.steps.contract import RESULTS, Moment, Outputs, Shard

PROGRESS = b"closed"


class Progress(msgspec.Struct, array_like=True):
    closed: int = NEVER
    """Every window up to this end has given its results."""
    band: int = 0
    """The next has given those of the keys below this band."""


class GridShard(Shard):
    """Closes windows in rounds: many small windows at once, or one band of a large window's keys."""

    def __init__(self, plan: Plan, grid: Grid, store: Store, out: Outputs) -> None:
        self._plan, self._grid, self._store, self._out = plan, grid, store, out
        self._saved = store.get(PROGRESS)
        self._progress = msgspec.msgpack.decode(self._saved, type=Progress) if self._saved else Progress()
        self._panes = Panes(store, grid, plan.formula)
        self._next = self._next_end()
        self._bounds = {
            START: pl.col(END) - grid.interval,
            FLUSHED: pl.col(END) + plan.grace,
            SPAN: pl.lit(grid.interval, pl.Int64),
        }

    def take(self, rows: pl.DataFrame, now: Moment) -> None:
        self._skip_empty(now.clock)
        self._panes.add(self._in_time(rows, self._grid.first_end(now.clock - self._plan.grace)))
        self._next = self._next_end()

    def due(self) -> int | None:
        return None if self._next is None else self._next + self._plan.grace

    def advance(self, now: Moment) -> int:
        if self._next is not None and self._next <= (closable := self._closable(now.clock)):
            self._close_round(self._next, closable)
            self._next = self._next_end()
        due = self.due()
        return now.clock if due is None else min(now.clock, due - 1)

    def flush(self) -> None:
        self._panes.flush()
        if (saved := msgspec.msgpack.encode(self._progress)) != self._saved:
            self._store.put(PROGRESS, saved)
            self._saved = saved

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
        if self._progress.band:
            return following
        earliest = self._panes.earliest()
        return None if earliest is None else max(earliest, following)

    def _in_time(self, rows: pl.DataFrame, first_open: int) -> pl.DataFrame:
        """Sets the late rows aside. Routing has found most of them, but idleness may have closed a window since."""
        earliest: int = rows[END].min()  # type: ignore[assignment]
        if earliest < first_open:
            rows = rows.with_columns(pl.col(END).clip(lower_bound=first_open))
        if (late := rows[END] > rows[LAST_END]).any():
            self._plan.late.report(rows.filter(late), self._out)
            return rows.filter(~late)
        return rows

    def _close_round(self, first: int, closable: int) -> None:
        band = self._panes.band_from(self._progress.band, first, first)
        last = self._round_end(first, closable) if band == ALL_KEYS else first
        self._close(band, first, last)
        if band.high < ALL_KEYS.high:
            self._progress = Progress(first - self._grid.slide, band.high)
        else:
            self._progress = Progress(last)
            self._panes.drop(last)

    def _round_end(self, first: int, closable: int) -> int:
        """The last window that can close together with the first, within the bound on a round."""
        slide, loads = self._grid.slide, self._panes.loads()
        last = min(closable, max((until for _, until, _ in loads), default=first))
        while last > first:
            shares = (((min(until, last) - max(since, first)) // slide + 1) * size for since, until, size in loads)
            if sum(share for share in shares if share > 0) <= LEAF_WEIGHT // 2:
                break
            last = first + (last - first) // slide // 2 * slide
        return max(first, last)

    def _close(self, band: Band, first: int, last: int) -> None:
        states = self._panes.read(band, first, last)
        if states is None or states.is_empty():
            return
        if first < last:
            states = states.sort(END)
        windows = self._plan.formula.render(states.with_columns(**self._bounds), self._out)
        self._out.emit(RESULTS, self._plan.documents.results(windows))
