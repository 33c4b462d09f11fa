"""Gathers rows into files and decides when each is closed. It is a step, so it is exact as every step is."""

import heapq
from collections import OrderedDict

import polars as pl

from streams.events.batch import CLOCK, END, WEIGHT, Batch, events_in
from streams.sinks.scacsv.blocks import EARLIEST, EARLIEST_TEXT, LATEST, LATEST_TEXT, as_blocks, late_until
from streams.sinks.scacsv.dispatch import Dispatch
from streams.sinks.scacsv.files import File, Files, Slot
from streams.sinks.scacsv.options import FileOptions
from streams.sinks.scacsv.rows import DUE, HEADER, LINE, START, STOP, Rows
from streams.state.store import Store
from streams.steps.contract import Moment, Outputs, Shard, Step


class Rotation(Step):
    partitions = 1

    def __init__(self, options: FileOptions, rows: Rows, owner: str) -> None:
        self._options, self._rows, self._owner = options, rows, owner
        self.paths = rows.paths

    def route(self, batch: Batch, out: Outputs) -> pl.DataFrame:
        return as_blocks(self._rows.render(batch, out), singly=bool(self._options.max_size))

    def open(self, store: Store, out: Outputs) -> Shard:
        files = Files(store)
        return OpenFiles(self._options, files, Dispatch(self._options, self._owner, store, files, out))

    def fingerprint(self) -> dict[str, object]:
        return {}  # rows carry their header and interval, so no edit misreads them


class OpenFiles(Shard):
    def __init__(self, options: FileOptions, files: Files, dispatch: Dispatch) -> None:
        self._files, self._dispatch = files, dispatch
        self._max_size, self._longest_idle = options.max_size, options.longest_idle
        stored = sorted((file for file in files.stored() if not file.place), key=lambda file: file.touched)
        self._open = OrderedDict((file.slot, file) for file in stored)
        """The longest idle comes first."""
        self._timers = sorted((file.due, file.number, file.slot) for file in stored if file.due < END)

    def take(self, rows: pl.DataFrame, now: Moment) -> None:
        self._close_due(now)
        start = 0
        for marker in rows[LINE].is_null().arg_true() if rows[LINE].has_nulls() else ():
            self._file_rows(rows[start:marker], now)
            self._close_all()
            start = marker + 1
        self._file_rows(rows[start:], now)

    def advance(self, now: Moment) -> int:
        self._close_due(now)
        return now.clock if self._dispatch.send(now) else now.clock - 1

    def due(self) -> int | None:
        while self._timers:
            due, number, slot = self._timers[0]
            if (file := self._open.get(slot)) and (file.due, file.number) == (due, number):
                return due
            heapq.heappop(self._timers)
        return None

    def _file_rows(self, rows: pl.DataFrame, now: Moment) -> None:
        if rows.is_empty():
            return
        rows = rows.with_columns(late=late_until(pl.col(CLOCK).clip(lower_bound=now.clock)))
        for key, alike in rows.partition_by(HEADER, START, STOP, "late", as_dict=True).items():
            slot = Slot(*key)
            while not alike.is_empty():
                fitting = self._fitting(slot, alike[WEIGHT])
                self._append(slot, alike[:fitting], now)
                alike = alike[fitting:]

    def _fitting(self, slot: Slot, weights: pl.Series) -> int:
        """How many of these blocks the slot's file takes. One is many lines only if made before `max_size` was set."""
        if not self._max_size:
            return len(weights)
        room = max(1, self._max_size - (self._open[slot].rows if slot in self._open else 0))
        return max(1, int((weights[:room].to_numpy().cumsum() <= room).sum()))

    def _append(self, slot: Slot, rows: pl.DataFrame, now: Moment) -> None:
        first, last = int(rows[EARLIEST].to_numpy().argmin()), int(rows[LATEST].to_numpy().argmax())
        earliest = rows[EARLIEST][first], rows[EARLIEST_TEXT][first] or ""
        latest = rows[LATEST][last], rows[LATEST_TEXT][last] or ""
        due = int(rows[DUE].to_numpy().max()) if slot.late_until is None else slot.late_until
        file = self._open.get(slot) or File(self._files.next_number(), slot, due, earliest, latest)
        if due < END and (due > file.due or not file.rows):
            file.due = due
            heapq.heappush(self._timers, (due, file.number, slot))
        file.earliest = earliest if earliest[0] < file.earliest[0] else file.earliest
        file.latest = latest if latest[0] > file.latest[0] else file.latest
        file.rows, file.touched = file.rows + events_in(rows), now.wall
        self._open[slot] = file
        self._open.move_to_end(slot)
        self._files.append(file, rows[[LINE, WEIGHT]])
        if self._max_size and file.rows >= self._max_size:
            self._close(slot)

    def _close_due(self, now: Moment) -> None:
        while (due := self.due()) is not None and due <= now.clock:
            self._close(self._timers[0][2])
        if now.clock >= END:
            self._close_all()
        while self._open and self._longest_idle is not None:
            idlest = next(iter(self._open.values()))
            if now.wall < idlest.touched + self._longest_idle:
                break
            self._close(idlest.slot)

    def _close_all(self) -> None:
        for file in sorted(self._open.values(), key=lambda file: (file.due, file.number)):
            self._close(file.slot)

    def _close(self, slot: Slot) -> None:
        self._dispatch.add(self._open.pop(slot))
