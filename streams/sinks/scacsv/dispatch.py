"""Sends closed files to the outbox, one after the other and a slice at a time."""

from collections import deque

import msgspec
import polars as pl
import xxhash

from streams.events.batch import DOCUMENT, KEY, TIME, WEIGHT
from streams.sinks.scacsv.files import File, Files, Label
from streams.sinks.scacsv.names import Names
from streams.sinks.scacsv.options import FileOptions
from streams.sinks.scacsv.rows import LINE
from streams.state.store import Store
from streams.steps.contract import RESULTS, SLICE_ROWS, Moment, Outputs

LABEL = "label"
"""A `Label` as JSON on the first row of each file, and null on the others."""
LAST = "last"
"""True on the last row of each file."""

SERIES = b"series"
SLICE_BYTES, SLICE_PIECES = 8 * 2**20, 500


class Dispatch:
    def __init__(self, options: FileOptions, owner: str, store: Store, files: Files, out: Outputs) -> None:
        self._owner, self._store, self._files, self._out = owner, store, files, out
        self._names = Names(options, store)
        self._closed = deque(sorted((file for file in files.stored() if file.place), key=lambda file: file.place))

    def add(self, file: File) -> None:
        file.place = self._files.next_number()
        self._files.save(file)
        self._closed.append(file)

    def send(self, now: Moment) -> bool:
        """Emits one slice, and tells whether that was all."""
        if not self._closed:
            return True
        pieces: list[pl.DataFrame] = []
        starts: dict[int, File] = {}
        ends: list[int] = []
        rows = size = 0
        while self._closed and rows < SLICE_ROWS and size < SLICE_BYTES and len(pieces) < SLICE_PIECES:
            file = self._closed[0]
            if not file.sent:
                starts[rows] = file
            pieces.append(self._files.take(file))
            rows, size = rows + pieces[-1].height, size + int(pieces[-1].estimated_size())
            if file.sent == file.rows:
                ends.append(rows - 1)
                self._closed.popleft()
        labels = pl.Series(dtype=pl.String).extend_constant(None, rows)
        if starts:
            labels = labels.scatter(list(starts), self._labels(list(starts.values()), now.wall))
        columns: dict[str, pl.Expr | pl.Series] = {
            DOCUMENT: pl.col(LINE),
            WEIGHT: pl.col(WEIGHT),
            TIME: pl.lit(file.latest[0], pl.Int64),
            KEY: pl.lit(""),
            LABEL: labels,
            LAST: pl.int_range(pl.len()).is_in(ends),
        }
        self._out.emit(RESULTS, pl.concat(pieces, rechunk=True).select(**columns))
        return not self._closed

    def _labels(self, files: list[File], wall: int) -> list[str]:
        series = self._store.get(SERIES) or xxhash.xxh3_64_hexdigest(f"{self._owner} {wall}".encode()).encode()
        self._store.put(SERIES, series)
        return [
            msgspec.json.encode(Label(series.decode(), file.place, file.slot.header, *names)).decode()
            for file, names in zip(files, self._names.give(files, wall), strict=True)
        ]
