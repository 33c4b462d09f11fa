"""Keyed rows that are appended at each checkpoint and merged later, like a small log-structured table of frames.

Rows are piled by time. A pile that grows large splits into bands of the keys' hashes, so that no merge, read or close
ever holds more than a bounded number of rows.
"""

import struct
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakSet

import polars as pl

from streams.events.batch import KEY
from streams.events.keys import stable_hash
from streams.state.segments import key_time, pack, time_key, unpack
from streams.state.store import Store
from streams.steps.contract import SLICE_ROWS

LEAF_WEIGHT = SLICE_ROWS * 3 // 2
MOST_SEGMENTS = 48
CACHE_WEIGHT = 2_500_000  # for the whole process: about 200 MB
ROW_BYTES = 128
FAN_OUT = 4
_PLACE = struct.Struct(">IIQI")  # band, sequence, weight

Merge = Callable[[pl.DataFrame], pl.DataFrame]


class Band(NamedTuple):
    """The keys whose hash starts with a number from `low` up to `high`."""

    low: int = 0
    high: int = 2**16


ALL_KEYS = Band()


def band_numbers(keys: pl.Series) -> pl.Series:
    return stable_hash(keys) // 2**48


def weigh(frame: pl.DataFrame) -> int:
    """Rows, where a row with a large state counts as several."""
    return max(frame.height, int(frame.estimated_size()) // ROW_BYTES)


def stack(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Concatenates without a query."""
    stacked = frames[0]
    for frame in frames[1:]:
        stacked = stacked.vstack(frame)
    return stacked


@dataclass(eq=False)
class Leaf:
    """The stored rows of one time and band."""

    time: int
    band: Band
    segments: dict[bytes, int] = field(default_factory=dict)
    """The weight of each, by its key in the store, oldest first."""
    cached: pl.DataFrame | None = None
    merged_weight: int = 0

    @property
    def weight(self) -> int:
        return sum(self.segments.values())


_cached: WeakSet[Leaf] = WeakSet()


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
        self._store, self._prefix, self._merge, self._time = store, prefix, merge, time
        self._prune = prune or merge
        self._limit = LEAF_WEIGHT // min(read_together, 32)
        self._fresh: list[pl.DataFrame] = []
        self._fresh_weights: Counter[int] = Counter()
        self._leaves: dict[int, dict[Band, Leaf]] = {}
        for key, _ in store.scan(prefix):
            place = key.removeprefix(prefix)
            low, high, _, weight = _PLACE.unpack(place[8:])
            self._leaf(key_time(place), Band(low, high)).segments[key] = weight

    def __bool__(self) -> bool:
        return bool(self._leaves or self._fresh)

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
                frames.append(_within(self._load(leaf, again), ALL_KEYS if inside else band))
        return frames + [_within(rows, band) for rows in self._fresh_between(first, last)]

    def find(self, keys: pl.Series, first: int = 0, last: int = 0) -> list[pl.DataFrame]:
        """As `read`, for some keys."""
        leaves = list(self._between(first, last))
        if len(keys) < 100 and any(leaf.band != ALL_KEYS for leaf in leaves):
            numbers = band_numbers(keys).to_list()
            leaves = [leaf for leaf in leaves if any(leaf.band.low <= number < leaf.band.high for number in numbers)]
        wanted = pl.col(KEY).is_in(keys.implode())
        found, held = [], []
        for leaf in leaves:
            held.append(self._load(leaf, True))
            if leaf.cached is None:  # it does not fit in memory, so let go of it before the next is read
                found.append(stack(held).filter(wanted))
                held = []
        held += self._fresh_between(first, last)
        return [*found, stack(held).filter(wanted)] if held else found

    def drop(self, last: int = 0) -> None:
        """Removes every time up to `last`."""
        for time in [time for time in self._leaves if time <= last]:
            self._store.delete_many(key for leaf in self._leaves.pop(time).values() for key in leaf.segments)
        if self._fresh and min(self._fresh_weights) <= last:
            self._fresh = self._fresh_between(last + 1, max(self._fresh_weights))
            self._fresh_weights = Counter({time: size for time, size in self._fresh_weights.items() if time > last})

    def flush(self) -> None:
        if not self._fresh:
            return
        rows = stack(self._fresh)
        if shrinks(rows):
            rows = self._merge(rows)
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

    def _leaf(self, time: int, band: Band) -> Leaf:
        return self._leaves.setdefault(time, {}).setdefault(band, Leaf(time, band))

    def _file(self, time: int, rows: pl.DataFrame) -> None:
        leaves = list(self._leaves.get(time, {}).values()) or [self._leaf(time, ALL_KEYS)]
        for leaf, part in _shares(rows, leaves):
            self._write(leaf, part)
            if leaf.cached is not None:
                leaf.cached = leaf.cached.vstack(part)
            if leaf.weight > self._limit:
                self._rebuild(leaf)
            elif len(leaf.segments) > MOST_SEGMENTS:
                self._merge_newest(leaf)

    def _write(self, leaf: Leaf, rows: pl.DataFrame) -> None:
        newest = next(reversed(leaf.segments), None)
        sequence = _PLACE.unpack(newest[-_PLACE.size :])[2] + 1 if newest else 0
        key = self._prefix + time_key(leaf.time) + _PLACE.pack(*leaf.band, sequence, weight := weigh(rows))
        leaf.segments[key] = weight
        self._store.put(key, pack(rows))

    def _unpack(self, keys: list[bytes]) -> pl.DataFrame:
        return stack([unpack(packed or b"") for packed in self._store.get_many(keys)])

    def _remove(self, leaf: Leaf, keys: list[bytes]) -> pl.DataFrame:
        rows = self._unpack(keys)
        self._store.delete_many(keys)
        for key in keys:
            del leaf.segments[key]
        return rows

    def _merge_newest(self, leaf: Leaf) -> None:
        """Leaves alone any segment that outweighs all newer ones, so a row is rewritten only when its segment doubles."""
        keys, newer = list(leaf.segments), leaf.weight
        while len(keys) > 2 and leaf.segments[keys[0]] > (newer := newer - leaf.segments[keys[0]]):
            del keys[0]
        merge = self._prune if len(keys) == len(leaf.segments) else self._merge
        self._write(leaf, merge(self._remove(leaf, keys)))

    def _rebuild(self, leaf: Leaf) -> None:
        leaf.cached = None
        self._settle(leaf, self._prune(self._remove(leaf, list(leaf.segments))))

    def _settle(self, leaf: Leaf, rows: pl.DataFrame) -> None:
        width = (leaf.band.high - leaf.band.low) // FAN_OUT
        if weigh(rows) <= self._limit // 2 or rows.height == 1 or not width:
            self._write(leaf, rows)
            return
        del self._leaves[leaf.time][leaf.band]
        leaves = [self._leaf(leaf.time, Band(low, low + width)) for low in range(*leaf.band, width)]
        shares = dict(_shares(rows, leaves))
        for child in leaves:  # an empty one is stored too, so that the bands cover every key after a restart
            self._settle(child, shares.get(child, rows.clear()))

    def _load(self, leaf: Leaf, again: bool) -> pl.DataFrame:
        if leaf.cached is not None and weigh(leaf.cached) <= leaf.merged_weight * 3 // 2 + 100:
            if leaf.cached.n_chunks() > MOST_SEGMENTS:
                leaf.cached = leaf.cached.rechunk()
            return leaf.cached
        rows = self._unpack(list(leaf.segments)) if leaf.cached is None else leaf.cached
        leaf.cached = None
        if again and sum(other.merged_weight for other in _cached if other.cached is not None) < CACHE_WEIGHT:
            rows = leaf.cached = self._prune(rows)
            leaf.merged_weight = weigh(rows)
            _cached.add(leaf)
        return rows


def shrinks(rows: pl.DataFrame) -> bool:
    """Whether combining the rows now is worth its cost."""
    return rows.height >= 2000 and rows[KEY].approx_n_unique() <= rows.height // 2  # type: ignore[operator]


def _within(rows: pl.DataFrame, band: Band) -> pl.DataFrame:
    return rows if band == ALL_KEYS else rows.filter(band_numbers(rows[KEY]).is_between(*band, closed="left"))


def _shares(rows: pl.DataFrame, leaves: list[Leaf]) -> list[tuple[Leaf, pl.DataFrame]]:
    """The rows that belong to each leaf."""
    if len(leaves) == 1:
        return [(leaves[0], rows)]
    leaves = sorted(leaves, key=lambda leaf: leaf.band)
    highs = pl.Series([leaf.band.high for leaf in leaves], dtype=pl.UInt64)
    numbered = rows.hstack([highs.search_sorted(band_numbers(rows[KEY]), side="right").alias("leaf")])
    return [
        (leaves[at], part) for (at,), part in numbered.partition_by("leaf", as_dict=True, include_key=False).items()
    ]
