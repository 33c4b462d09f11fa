"""Many small piles stored as one leaf, since a leaf for every few rows costs far more than the rows do."""

from collections.abc import Iterator

import polars as pl

from streams.events.batch import NEVER
from streams.steps.aggregate.storage.bands import ALL_KEYS
from streams.steps.aggregate.storage.frames import extent
from streams.steps.aggregate.storage.leaves import Leaf, Shelf
from streams.steps.aggregate.storage.timeline import Timeline


class Sheaves:
    """A sheaf holds all rows of one block of `width` milliseconds. It lies at its earliest, and is rewritten whole."""

    def __init__(self, shelf: Shelf, time: str, width: int) -> None:
        self._shelf, self._time, self.width = shelf, time, width
        self._blocks = Timeline({self._start(leaf.time): leaf for leaf in shelf.leaves()})

    def between(self, first: int, last: int) -> Iterator[Leaf]:
        """Those that may have rows of these times, in order."""
        return (leaf for _, leaf in self._blocks.between(self._start(first), last) if leaf.time <= last)

    def read(self, first: int, last: int, *, keep: bool) -> Iterator[pl.DataFrame]:
        for leaf in self.between(first, last):
            rows, whole = leaf.load(keep=keep), first <= leaf.time and self._start(leaf.time) + self.width - 1 <= last
            yield rows if whole else rows.filter(pl.col(self._time).is_between(first, last))

    def take(self, start: int) -> pl.DataFrame | None:
        """Removes a block's sheaf, and gives its rows."""
        return self._blocks.pop(start).take() if start in self._blocks else None

    def put(self, rows: pl.DataFrame) -> None:
        """Stores the rows of a block that has no sheaf."""
        if rows.height:
            leaf = Leaf(self._shelf, extent(rows[self._time])[0], ALL_KEYS)
            leaf.append(rows)
            self._blocks.setdefault(self._start(leaf.time), leaf)

    def drop(self, last: int) -> None:
        """Removes every time up to `last`."""
        for leaf in list(self.between(NEVER, last)):
            start = self._start(leaf.time)
            rest = leaf.load(keep=False) if last < start + self.width - 1 else None
            self._blocks.pop(start).delete()
            if rest is not None:
                self.put(rest.filter(pl.col(self._time) > last))

    def _start(self, time: int) -> int:
        return time // self.width * self.width
