"""Rows that wait for the clock to pass their `TIME`, and come out in that order."""

from bisect import bisect_left, insort
from dataclasses import dataclass, field
from itertools import takewhile

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streams.events.batch import NEVER, TIME
from streams.state.packing import pack_in_pieces, unpack
from streams.state.segments import key_time, time_key
from streams.state.store import Store
from streams.steps.aggregate.storage.frames import blend, weigh
from streams.steps.contract import SLICE_ROWS

RUNS_IN_MEMORY = 8


@dataclass(order=True)
class Run:
    """Rows in order of time. A stored run never changes: the queue's cursor says how much of it is left."""

    earliest: int
    sequence: int
    latest: int = field(compare=False)
    weight: int = field(compare=False)
    key: bytes | None = field(default=None, compare=False)
    rows: pl.DataFrame | None = field(default=None, compare=False)
    times: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64), compare=False)

    def hold(self, rows: pl.DataFrame) -> None:
        self.rows, self.times = rows, rows[TIME].to_numpy()

    def count_before(self, time: int) -> int:
        return int(self.times.searchsorted(time))

    def weight_before(self, time: int) -> int:
        return self.weight if self.rows is None else self.weight * self.count_before(time) // len(self.times)


class Queue:
    def __init__(self, store: Store, prefix: bytes) -> None:
        self._store, self._prefix = store, prefix
        saved = store.get(prefix + b"cursor")
        self.cursor = self._saved_cursor = key_time(saved) if saved else NEVER
        """Every row before this time has been released. None may be added."""
        self._runs: list[Run] = []
        for key, _ in store.scan(prefix + b"run"):
            sequence, earliest, latest, weight = (key_time(key[at:]) for at in range(-32, 0, 8))
            self._runs.append(Run(max(earliest, self.cursor), sequence, latest, weight, key))
        self._runs.sort()
        self._sequence = max((run.sequence for run in self._runs), default=0)
        self._fresh: list[Run] = []

    def earliest(self) -> int | None:
        return self._runs[0].earliest if self._runs else None

    def latest(self) -> int:
        return max(run.latest for run in self._runs)

    def add(self, rows: pl.DataFrame) -> None:
        if rows.height:
            self._fresh.append(self._insert(rows if rows[TIME].is_sorted() else rows.sort(TIME, maintain_order=True)))

    def bounded(self, until: int) -> int:
        """A time no later than `until`, with no more rows before it than one round should take."""
        runs = self._before(until)
        while runs and until > runs[0].earliest + 1 and sum(run.weight_before(until) for run in runs) > SLICE_ROWS:
            until = (runs[0].earliest + 1 + min(until, max(run.latest for run in runs) + 1)) // 2
            runs = self._before(until)
        return until

    def peek(self, until: int) -> pl.DataFrame | None:
        """The rows before a time. Those of one millisecond are in order of arrival."""
        runs = sorted(self._before(until), key=lambda run: run.sequence)
        return blend(*(self._load(run).head(run.count_before(until)) for run in runs)) if runs else None

    def release(self, until: int) -> None:
        """Removes the rows before a time."""
        runs = self._before(until)
        del self._runs[: len(runs)]
        for run in runs:
            if run.latest >= until:
                self._shorten(run, self._load(run), until)
                run.earliest = int(run.times[0])
                insort(self._runs, run)
            else:
                run.rows = None
                self._store.delete_many([run.key] if run.key else [])
        self.cursor = max(self.cursor, until)

    def flush(self) -> None:
        fresh, self._fresh = [run for run in self._fresh if run.rows is not None], []
        if fresh:
            for run in fresh:
                del self._runs[bisect_left(self._runs, run)]
            for piece, packed in pack_in_pieces(blend(*(run.rows for run in fresh)).sort(TIME, maintain_order=True)):
                self._save(self._insert(piece), packed)
        if self.cursor != self._saved_cursor:
            self._store.put(self._prefix + b"cursor", time_key(self.cursor))
            self._saved_cursor = self.cursor

    def _insert(self, rows: pl.DataFrame) -> Run:
        self._sequence += 1
        run = Run(rows[TIME][0], self._sequence, rows[TIME][-1], weigh(rows))
        run.hold(rows)
        insort(self._runs, run)
        return run

    def _save(self, run: Run, packed: bytes) -> None:
        run.key = self._prefix + b"run" + b"".join(map(time_key, (run.sequence, run.earliest, run.latest, run.weight)))
        self._store.put(run.key, packed)
        # A run that is not among the next to be read would only fill memory while the clock is held back.
        if bisect_left(self._runs, run) > RUNS_IN_MEMORY:
            run.rows, run.times = None, run.times[:0].copy()

    def _before(self, until: int) -> list[Run]:
        return list(takewhile(lambda run: run.earliest < until, self._runs))

    def _load(self, run: Run) -> pl.DataFrame:
        if run.rows is None:
            run.hold(rows := unpack(self._store.get(run.key or b"") or b""))
            self._shorten(run, rows, self.cursor)
        assert run.rows is not None
        return run.rows

    @staticmethod
    def _shorten(run: Run, rows: pl.DataFrame, until: int) -> None:
        gone = run.count_before(until)
        run.weight -= run.weight_before(until)
        run.rows, run.times = rows.slice(gone), run.times[gone:]
