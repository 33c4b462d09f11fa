"""The latest row of each key, read and written a frame at a time."""

from collections.abc import Callable, Sequence

import polars as pl

from streams.events.batch import KEY
from streams.state.store import Store
from streams.steps.aggregate.storage.bands import Band
from streams.steps.aggregate.storage.frames import stack
from streams.steps.aggregate.storage.piles import Piles


class Table:
    """A row for which `alive` does not hold is as good as deleted. Reads give None where there are no rows."""

    def __init__(self, store: Store, prefix: bytes, alive: Callable[[], pl.Expr], by: Sequence[str] = (KEY,)) -> None:
        self._alive, self._by = alive, by
        self._piles = Piles(store, prefix, self._latest, prune=self._living)
        self.put, self.flush, self.clear = self._piles.add, self._piles.flush, self._piles.drop
        self.band_from = self._piles.band_from

    @property
    def weight(self) -> int:
        return sum(weight for _, weight in self._piles.weights())

    def read(self, band: Band) -> pl.DataFrame | None:
        return self._found(self._piles.read(band))

    def find(self, keys: pl.Series) -> pl.DataFrame | None:
        return self._found(self._piles.find(keys))

    def _found(self, frames: list[pl.DataFrame]) -> pl.DataFrame | None:
        if not any(frame.height for frame in frames):
            return None
        rows = self._living(stack(frames))
        return rows if rows.height else None

    def _latest(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.unique(self._by, keep="last")

    def _living(self, rows: pl.DataFrame) -> pl.DataFrame:
        return self._latest(rows).filter(self._alive())
