"""Documents that gather patches for `lag` before they are emitted."""

from collections import OrderedDict
from dataclasses import dataclass

import msgspec
import polars as pl

from streams.events import values
from streams.events.batch import DOCUMENT, END, ID, KEY, TIME
from streams.state.segments import Segments
from streams.state.store import Store
from streams.steps.contract import RESULTS, Moment, Outputs, Shard
from streams.steps.merge.patches import apply_patches
from streams.steps.merge.samples import MESSAGE

# Past this, the oldest documents leave early. That only costs writes, since the sink merges into what it stored.
MOST_BYTES = 8 * 2**20
BYTES_BESIDE_TEXT = 300
EMITTED = b"emitted"
STORED = pl.Schema({KEY: pl.String, "serial": pl.Int64, "due": pl.Int64, TIME: pl.Int64, DOCUMENT: pl.String})


@dataclass(slots=True)
class Waiting:
    serial: int
    """Documents are numbered as they start to wait, and leave in that order."""
    due: int
    time: int
    document: str

    def size(self) -> int:
        return len(self.document) + BYTES_BESIDE_TEXT


class WaitingDocuments(Shard):
    """A checkpoint appends the changed documents as a segment, filed under the highest serial that it may hold."""

    def __init__(self, store: Store, out: Outputs, lag: int) -> None:
        self._store, self._out, self._lag = store, out, lag
        self._segments = Segments(store, b"waiting:")
        self._emitted = self._stored_emitted = int(store.get(EMITTED) or 0)
        self._waiting: OrderedDict[str, Waiting] = OrderedDict()
        self._changed: dict[str, Waiting] = {}
        for serial in self._segments.times():
            for frame in self._segments.read(serial):
                rows = frame.filter(pl.col("serial") > self._emitted).sort("serial").iter_rows()
                self._waiting.update((key, Waiting(*rest)) for key, *rest in rows)
        self._serial = self._emitted + len(self._waiting)
        self._bytes = sum(map(Waiting.size, self._waiting.values()))

    def take(self, rows: pl.DataFrame, now: Moment) -> None:
        later: dict[str, list[str]] = {}
        for key, time, patch in zip(*(rows[name].to_list() for name in (KEY, TIME, DOCUMENT)), strict=True):
            if key in self._waiting:
                later.setdefault(key, []).append(patch)
            else:
                self._serial += 1
                self._waiting[key] = self._changed[key] = new = Waiting(self._serial, now.wall + self._lag, time, patch)
                self._bytes += new.size()
        overwrites = 0
        for key, patches in later.items():
            waiting = self._changed[key] = self._waiting[key]
            fields = msgspec.json.decode(waiting.document)
            overwrites += apply_patches(fields, map(msgspec.json.decode, patches), uncounted=(MESSAGE,))
            document = msgspec.json.encode(fields).decode()
            self._bytes += len(document) - len(waiting.document)
            waiting.document = document
        if overwrites:
            self._out.count("overwrites", overwrites)

    def advance(self, now: Moment) -> int:
        leaving = []
        while self._waiting:
            key, oldest = next(iter(self._waiting.items()))
            if oldest.due > now.wall and now.clock < END and self._bytes <= MOST_BYTES:
                break
            del self._waiting[key]
            self._changed.pop(key, None)
            self._emitted, self._bytes = oldest.serial, self._bytes - oldest.size()
            leaving.append((key, oldest))
        if leaving:
            named = [values.from_text(pl.col(KEY)).alias(KEY), pl.col(KEY).alias(ID)]
            self._out.emit(RESULTS, _frame(leaving).select(*named, TIME, DOCUMENT))
        return now.clock

    def due(self) -> int | None:
        return None  # it waits for the wall clock, never for the stream's

    def flush(self) -> None:
        if self._changed:
            self._segments.append(self._serial, _frame(list(self._changed.items())))
            self._changed = {}
        if self._emitted > self._stored_emitted:
            self._stored_emitted = self._emitted
            self._store.put(EMITTED, b"%d" % self._emitted)
            for serial in self._segments.times():
                if serial <= self._emitted:
                    self._segments.drop(serial)


def _frame(documents: list[tuple[str, Waiting]]) -> pl.DataFrame:
    rows = [(key, each.serial, each.due, each.time, each.document) for key, each in documents]
    return pl.DataFrame(list(zip(*rows, strict=True)), STORED, orient="col")
