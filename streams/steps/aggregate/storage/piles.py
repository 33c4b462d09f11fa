"""Keyed rows that are appended at each checkpoint and merged later, like a small log-structured table of frames.

Rows are piled by time. A pile that grows large splits into bands of keys, so that no merge, read or close ever holds
more than a bounded number of rows.
"""

from collections import Counter
from collections.abc import Iterator

import polars as pl

from streams.events.batch import KEY
from streams.state.store import Store
from streams.steps.aggregate.storage.bands import ALL_KEYS, Band, band_numbers, shares
from streams.steps.aggregate.storage.frames import shrinks, stack, weigh
from streams.steps.aggregate.storage.leaves import Leaf, Merge, Shelf
from streams.steps.contract import SLICE_ROWS

LEAF_WEIGHT = SLICE_ROWS * 3 // 2


class Piles:
    """`merge` reduces rows, given oldest first. `prune` also drops dead ones, and so is given all of a key's rows."""

    def __init__(
        self,
        store: Store,
        prefix: bytes,
        merge: Merge,
        *,
        time: str | None = None,
        prune: Merge | None = None,
        read_together: int = 1,
    ) -> None:
        self._shelf, self._time = Shelf(store, prefix, merge, prune or merge), time
        self._limit = LEAF_WEIGHT // min(read_together, 32)
        self._fresh: list[pl.DataFrame] = []
        self._fresh_weights: Counter[int] = Counter()
        self._leaves: dict[int, dict[Band, Leaf]] = {}
        for leaf in self._shelf.leaves():
            self._leaves.setdefault(leaf.time, {})[leaf.band] = leaf

    def earliest(self) -> int | None:
        return min((*self._leaves, *self._fresh_weights), default=None)

    def weights(self) -> Counter[int]:
        """How much each time holds."""
        stored = {time: sum(leaf.weight for leaf in leaves.values()) for time, leaves in self._leaves.items()}
        return self._fresh_weights + Counter(stored)

    def add(self, rows: pl.DataFrame) -> None:
        if rows.is_empty():
            return
        self._fresh.append(rows)
        row_weight = weigh(rows) / rows.height
        for time, count in self._counts(rows).items():
            self._fresh_weights[time] += int(count * row_weight)

    def band_from(self, low: int, first: int = 0, last: int = 0) -> Band:
        """The widest band from `low` that lies in one leaf of each of these times."""
        highs = (leaf.band.high for leaf in self._between(first, last) if leaf.band.high > low)
        return Band(low, min(highs, default=ALL_KEYS.high))

    def read(self, band: Band, first: int = 0, last: int = 0, *, again: bool = True) -> list[pl.DataFrame]:
        """The rows of a band of keys and a range of times, each time's oldest first."""
        frames = []
        for leaf in self._between(first, last):
            if leaf.band.low < band.high and band.low < leaf.band.high:
                inside = band.low <= leaf.band.low and leaf.band.high <= band.high
                frames.append((ALL_KEYS if inside else band).of(leaf.load(keep=again)))
        return frames + [band.of(rows) for rows in self._fresh_between(first, last)]

    def find(self, keys: pl.Series, first: int = 0, last: int = 0) -> list[pl.DataFrame]:
        """As `read`, for some keys."""
        leaves = list(self._between(first, last))
        if len(keys) < 100 and any(leaf.band != ALL_KEYS for leaf in leaves):
            numbers = band_numbers(keys).to_list()
            leaves = [leaf for leaf in leaves if any(leaf.band.low <= number < leaf.band.high for number in numbers)]
        wanted = pl.col(KEY).is_in(keys.implode())
        found, held = [], []
        for leaf in leaves:
            held.append(leaf.load(keep=True))
            if leaf.cached is None:  # it does not fit in memory, so let go of it before the next is read
                found.append(stack(held).filter(wanted))
                held = []
        held += self._fresh_between(first, last)
        return [*found, stack(held).filter(wanted)] if held else found

    def drop(self, last: int = 0) -> None:
        """Removes every time up to `last`."""
        for time in [time for time in self._leaves if time <= last]:
            for leaf in self._leaves.pop(time).values():
                leaf.delete()
        if self._fresh and min(self._fresh_weights) <= last:
            self._fresh = self._fresh_between(last + 1, max(self._fresh_weights))
            self._fresh_weights = Counter({time: size for time, size in self._fresh_weights.items() if time > last})

    def flush(self) -> None:
        if not self._fresh:
            return
        rows = stack(self._fresh)
        if shrinks(rows):
            rows = self._shelf.merge(rows)
        if self._time is None or len(self._fresh_weights) == 1:
            self._file(next(iter(self._fresh_weights)), rows)
        else:
            for (time,), pile in rows.partition_by(self._time, as_dict=True).items():
                self._file(time, pile)
        self._fresh, self._fresh_weights = [], Counter()

    def _counts(self, rows: pl.DataFrame) -> dict[int, int]:
        if self._time is None:
            return {0: rows.height}
        times = rows[self._time]
        return {times[0]: rows.height} if times.min() == times.max() else dict(times.value_counts().rows())

    def _fresh_between(self, first: int, last: int) -> list[pl.DataFrame]:
        inside = [first <= time <= last for time in self._fresh_weights]
        if not any(inside):
            return []
        rows = stack(self._fresh)
        return [rows if self._time is None or all(inside) else rows.filter(pl.col(self._time).is_between(first, last))]

    def _between(self, first: int, last: int) -> Iterator[Leaf]:
        for time in sorted(time for time in self._leaves if first <= time <= last):
            yield from self._leaves[time].values()

    def _file(self, time: int, rows: pl.DataFrame) -> None:
        leaves = self._leaves.setdefault(time, {ALL_KEYS: Leaf(self._shelf, time, ALL_KEYS)})
        for band, part in shares(rows, list(leaves)).items():
            leaves[band].append(part)
            if leaves[band].weight > self._limit:
                self._rebuild(time, band, leaves.pop(band).take())

    def _rebuild(self, time: int, band: Band, rows: pl.DataFrame) -> None:
        """Stores a band's merged rows, in narrower bands if they would soon fill a leaf again."""
        if weigh(rows) <= self._limit // 2 or rows.height == 1 or not (narrower := band.split()):
            leaf = self._leaves[time][band] = Leaf(self._shelf, time, band)
            leaf.append(rows)
            return
        parts = shares(rows, narrower)
        for part in narrower:  # an empty one is stored too, so that the bands cover every key after a restart
            self._rebuild(time, part, parts.get(part, rows.clear()))
