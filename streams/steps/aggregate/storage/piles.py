"""Keyed rows that are appended at each checkpoint and merged later, like a small log-structured table of frames.

Rows are piled by time. A pile that grows large splits into bands of keys, so that no merge, read or close ever holds
more than a bounded number of rows. When many small piles wait, as behind a lagging partition, they share sheaves.
"""

import heapq
from collections import Counter
from collections.abc import Iterator
from operator import itemgetter

import polars as pl

from streams.events.batch import END, KEY, NEVER
from streams.state.store import Store
from streams.steps.aggregate.storage.bands import ALL_KEYS, Band, band_numbers, shares
from streams.steps.aggregate.storage.frames import shrinks, stack, weigh
from streams.steps.aggregate.storage.leaves import Leaf, Merge, Shelf
from streams.steps.aggregate.storage.sheaves import Sheaves
from streams.steps.aggregate.storage.timeline import Timeline
from streams.steps.contract import SLICE_ROWS

LEAF_WEIGHT = SLICE_ROWS * 3 // 2
SHEAF_WEIGHT, SHEAF_TIMES = 8192, 128
MANY_FRESH_TIMES, MANY_TIMES = 32, 256
BLOCK = "block"


class Piles:
    """`merge` reduces rows, given oldest first. `prune` also drops dead ones, and so is given all of a key's rows.

    With `spacing`, the distance between neighbouring times, small piles may share sheaves.
    """

    def __init__(
        self,
        store: Store,
        prefix: bytes,
        merge: Merge,
        *,
        time: str | None = None,
        prune: Merge | None = None,
        read_together: int = 1,
        spacing: int = 0,
    ) -> None:
        self._shelf, self._time = Shelf(store, prefix, merge, prune or merge), time
        self._limit = LEAF_WEIGHT // min(read_together, 32)
        self._fresh: list[pl.DataFrame] = []
        self._fresh_weights: Counter[int] = Counter()
        self._leaves = Timeline[dict[Band, Leaf]]({})
        self._has_sheaves = bool(spacing)
        self._sheaves = Sheaves(Shelf(store, b"sheaf " + prefix, merge, merge), time or "", spacing * SHEAF_TIMES or 1)
        for leaf in self._shelf.leaves():
            self._leaves.setdefault(leaf.time, {})[leaf.band] = leaf

    def earliest(self) -> int | None:
        return next((time for time, _ in self.weights()), None)

    def weights(self, last: int = END) -> Iterator[tuple[int, int]]:
        """Each time up to `last`, in order, with some of what it holds. A sheaf counts at its earliest."""
        return heapq.merge(
            sorted(fresh for fresh in self._fresh_weights.items() if fresh[0] <= last),
            ((leaf.time, leaf.weight) for leaf in self._sheaves.between(NEVER, last)),
            ((leaf.time, leaf.weight) for leaf in self._between(NEVER, last)),
            key=itemgetter(0),
        )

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
        frames = list(map(band.of, self._sheaves.read(first, last, keep=again)))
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
        found, held = [rows.filter(wanted) for rows in self._sheaves.read(first, last, keep=True)], []
        for leaf in leaves:
            held.append(leaf.load(keep=True))
            if leaf.cached is None:  # it does not fit in memory, so let go of it before the next is read
                found.append(stack(held).filter(wanted))
                held = []
        held += self._fresh_between(first, last)
        return [*found, stack(held).filter(wanted)] if held else found

    def drop(self, last: int = 0) -> None:
        """Removes every time up to `last`."""
        self._sheaves.drop(last)
        for time, _ in reversed(list(self._leaves.between(NEVER, last))):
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
        times = self._fresh_weights
        crowded = self._has_sheaves and (len(times) > MANY_FRESH_TIMES or len(self._leaves) > MANY_TIMES)
        if crowded or any(self._sheaves.between(min(times), max(times) + self._sheaves.width)):
            starts = (rows[self._time or ""] // self._sheaves.width * self._sheaves.width).alias(BLOCK)
            for (start,), block in rows.hstack([starts]).partition_by(BLOCK, as_dict=True, include_key=False).items():
                self._file_block(start, block, gather=crowded)
        elif len(times) == 1:
            self._file(next(iter(times)), rows)
        else:
            self._file_each(rows)
        self._fresh, self._fresh_weights = [], Counter()

    def _file_block(self, start: int, rows: pl.DataFrame, *, gather: bool) -> None:
        """A block's rows are either all in its sheaf or all in leaves, so they keep their order."""
        if (sheaf := self._sheaves.take(start)) is not None:
            rows = stack([sheaf, rows])
            (self._sheaves.put if weigh(rows) <= SHEAF_WEIGHT else self._file_each)(rows)
            return
        leaves = list(self._between(start, start + self._sheaves.width - 1))
        if not gather or weigh(rows) + sum(leaf.weight for leaf in leaves) > SHEAF_WEIGHT // 2:
            self._file_each(rows)
            return
        self._sheaves.put(stack([*(leaf.take() for leaf in leaves), rows]))
        for time in {leaf.time for leaf in leaves}:
            self._leaves.pop(time)

    def _file_each(self, rows: pl.DataFrame) -> None:
        for (time,), pile in rows.partition_by(self._time or "", as_dict=True).items():
            self._file(time, pile)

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
        for _, leaves in self._leaves.between(first, last):
            yield from leaves.values()

    def _file(self, time: int, rows: pl.DataFrame) -> None:
        leaves = self._leaves.setdefault(time, {ALL_KEYS: Leaf(self._shelf, time, ALL_KEYS)})
        for band, part in shares(rows, list(leaves)).items():
            leaves[band].append(part)
            if leaves[band].weight > self._limit:
                self._rebuild(leaves, time, band, leaves.pop(band).take())

    def _rebuild(self, leaves: dict[Band, Leaf], time: int, band: Band, rows: pl.DataFrame) -> None:
        """Stores a band's merged rows, in narrower bands if they would soon fill a leaf again."""
        if weigh(rows) <= self._limit // 2 or rows.height == 1 or not (narrower := band.split()):
            leaf = leaves[band] = Leaf(self._shelf, time, band)
            leaf.append(rows)
            return
        parts = shares(rows, narrower)
        for part in narrower:  # an empty one is stored too, so that the bands cover every key after a restart
            self._rebuild(leaves, time, part, parts.get(part, rows.clear()))
