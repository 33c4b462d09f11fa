"""Patches that wait for `lag`, counted from the first of their document."""

from collections import deque
from itertools import count
from typing import NamedTuple

import polars as pl

from streams.events.batch import END, ID, KEY
from streams.state.segments import Segments
from streams.state.store import Store
from streams.steps.contract import RESULTS, Moment, Outputs, Shard
from streams.steps.merge.documents import SERIAL, combined

# Past this, the oldest documents leave early. That only costs writes, since the sink merges into what it stored.
MOST_BYTES = 8 * 2**20
EMITTED, DUE = b"emitted", "due"


class Arrival(NamedTuple):
    last: int
    """The number of its last patch."""
    due: int
    size: int


class WaitingPatches(Shard):
    """Patches are numbered as they arrive, and a document's serial is its first patch's number.

    So documents leave in the order of their serials, and one stored number tells which stored patches have left.
    """

    def __init__(self, store: Store, out: Outputs, lag: int) -> None:
        self._store, self._out, self._lag = store, out, lag
        self._segments = Segments(store, b"patches:")
        self._number = emitted = int(store.get(EMITTED) or 0)
        self._arrivals: deque[Arrival] = deque()
        self._patches: list[pl.DataFrame] = []
        self._serials: dict[str, int] = {}
        self._bytes = 0
        for last in self._segments.times():
            stored = pl.concat(self._segments.read(last))
            patches = stored.filter(pl.col(SERIAL) > emitted)
            self._serials.update(patches.select(KEY, SERIAL).iter_rows())
            self._hold(patches, last, stored[DUE][0])

    def take(self, rows: pl.DataFrame, now: Moment) -> None:
        serials = list(map(self._serials.setdefault, rows[KEY].to_list(), count(self._number + 1)))
        due = now.wall + self._lag
        patches = rows.with_columns(pl.Series(SERIAL, serials, pl.Int64), pl.lit(due, pl.Int64).alias(DUE))
        self._hold(patches, self._number + rows.height, due)
        self._segments.append(self._number, patches)

    def advance(self, now: Moment) -> int:
        emitted = 0
        while self._arrivals and (self._arrivals[0].due <= now.wall or now.clock >= END or self._bytes > MOST_BYTES):
            emitted, _, size = self._arrivals.popleft()
            self._bytes -= size
            self._segments.drop(emitted)
        if emitted:
            self._store.put(EMITTED, b"%d" % emitted)
            self._emit_through(emitted)
        return now.clock

    def due(self) -> int | None:
        return None  # it waits for the wall clock, never for the stream's

    def _hold(self, patches: pl.DataFrame, last: int, due: int) -> None:
        self._arrivals.append(Arrival(last, due, int(patches.estimated_size())))
        self._patches.append(patches)
        self._number, self._bytes = last, self._bytes + self._arrivals[-1].size

    def _emit_through(self, serial: int) -> None:
        patches = pl.concat(self._patches, rechunk=True)
        leaving = patches[SERIAL] <= serial
        self._patches = [patches.filter(~leaving)]
        if leaving.any():
            documents, overwrites = combined(patches.filter(leaving))
            for key in documents[ID].to_list():
                del self._serials[key]
            self._out.count("overwrites", overwrites)
            self._out.emit(RESULTS, documents)
