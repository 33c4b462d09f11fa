"""The open windows of a grid. Sliding windows share panes, so that an event is stored once."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from streams.events.batch import KEY, NEVER
from streams.state.store import Store
from streams.steps.aggregate.columns import COUNT, END, LAST_END
from streams.steps.aggregate.formula import Formula
from streams.steps.aggregate.rounds import Load
from streams.steps.aggregate.storage.bands import Band
from streams.steps.aggregate.storage.frames import extent, pick, stack
from streams.steps.aggregate.storage.piles import Piles
from streams.steps.aggregate.windows import Grid

FAR_SLIDES, MOST_STRETCHES = 128, 32


class Panes:
    """A pane holds the rows that count in the same windows: those from `END` to `LAST_END`."""

    def __init__(self, store: Store, grid: Grid, formula: Formula) -> None:
        self._grid, self._formula = grid, formula
        self._overlap = grid.overlap if formula.mergeable else 1
        self._reach = (self._overlap - 1) * grid.slide
        self._by = [KEY, END, LAST_END] if self._reach else [KEY, END]
        self._columns = [*self._by, COUNT, *formula.columns]
        self._piles = Piles(
            store, b"pane", self.merge, time=self._by[-1], read_together=self._overlap, spacing=grid.slide
        )
        self.flush = self._piles.flush

    def add(self, rows: pl.DataFrame) -> None:
        self._piles.add(pick(rows, self._columns))

    def earliest(self) -> int | None:
        """No window with a row ends before this."""
        last = self._piles.earliest()
        return None if last is None else last - self._reach

    def loads(self, end: int) -> Iterator[Load]:
        """The panes of the windows up to `end`, in order."""
        return (Load(last - self._reach, last, weight) for last, weight in self._piles.weights(end + self._reach))

    def band_from(self, low: int, end: int) -> Band:
        return self._piles.band_from(low, end, end + self._reach)

    def read(self, band: Band, first: int, last: int) -> pl.DataFrame | None:
        """The state of each window that ends from `first` to `last`, for a band of keys."""
        return self._windows(self._piles.read(band, first, last + self._reach, again=bool(self._reach)), first, last)

    def find(self, keys: pl.Series, first: int, last: int) -> pl.DataFrame | None:
        """As `read`, for some keys."""
        return self._windows(self._piles.find(keys, first, last + self._reach), first, last)

    def find_near(self, keys: pl.Series, rows: pl.DataFrame, first: int, back: int = 0) -> pl.DataFrame | None:
        """The states, from `first` on, that rows of these keys count in, or that end up to `back` before those.

        Partitions that are far apart in time share a batch, and the backlog between them is not worth reading.
        """
        grid, last = self._grid, extent(rows[LAST_END])[1]
        found = (
            self.find(keys, max(first, low - back), min(last, high + grid.interval - 1))
            for low, high in _stretches(rows[END], 2 * grid.interval + FAR_SLIDES * grid.slide)
        )
        states = [part for part in found if part is not None]
        return stack(states) if states else None

    def drop(self, closed: int) -> None:
        self._piles.drop(closed)

    def merge(self, rows: pl.DataFrame) -> pl.DataFrame:
        """One row for each key and pane."""
        return self._formula.combine(rows, self._by)

    def _windows(self, frames: list[pl.DataFrame], first: int, last: int) -> pl.DataFrame | None:
        if not frames:
            return None
        rows = stack(frames)
        if self._reach:
            # Lists must come out in one order, however the rows were stored.
            rows = spread(rows.sort(LAST_END, END, maintain_order=True), self._grid, first, last)
        return self._formula.combine(rows, [KEY, END])


def _stretches(times: pl.Series, far: int) -> list[tuple[int, int]]:
    """The first and last of each run of times, where the longest gaps beyond `far` divide the runs."""
    low, high = extent(times)
    if high - low <= far:
        return [(low, high)]
    ordered = times.unique().sort().to_numpy()
    gaps = np.diff(ordered)
    cuts = sorted(at for at in gaps.argsort()[1 - MOST_STRETCHES :] if gaps[at] > far)
    return list(
        zip([low, *(int(ordered[at + 1]) for at in cuts)], [*(int(ordered[at]) for at in cuts), high], strict=True)
    )


def spread(rows: pl.DataFrame, grid: Grid, first: int = NEVER, last: int = -NEVER) -> pl.DataFrame:
    """A row for each window that a row counts in, leaving out those that end before `first` or after `last`."""
    if grid.overlap == 1:
        return rows
    low, high = pl.col(END).clip(lower_bound=first), pl.col(LAST_END).clip(upper_bound=last)
    rows = rows.filter(low <= high)
    if first == last:
        return rows.with_columns(low)
    return rows.with_columns(pl.int_ranges(low, high + 1, grid.slide)).explode(END)
