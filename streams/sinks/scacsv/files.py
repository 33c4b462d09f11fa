"""What is known of a file before it reaches the disk, and where its rows wait."""

from collections.abc import Iterator

import msgspec
import polars as pl

from streams.events.batch import events_in
from streams.state.segments import Segments
from streams.state.store import Store

FILE, LAST_NUMBER = b"file/", b"number"
SMALL_PIECE = 64 * 1024
MOST_SMALL_PIECES = 256

Stamp = tuple[int, str]
"""A row's time, and its text as it came if names need that."""


class Slot(msgspec.Struct, frozen=True, array_like=True):
    """Rows share a file only if they agree on all of this."""

    header: str
    start: int
    stop: int
    late_until: int | None
    """For rows that came after their interval was due: the clock until which more of them are gathered."""


class File(msgspec.Struct):
    number: int
    slot: Slot
    due: int
    earliest: Stamp
    latest: Stamp
    rows: int = 0
    touched: int = 0
    """The wall time of its last row."""
    place: int = 0
    """Its place in the order of closing; 0 while it is open."""
    sent: int = 0
    """How many of its rows are in the outbox."""


class Label(msgspec.Struct):
    """Goes to the writer with a file's first row."""

    series: str
    """Tells this sink's files from those of any other sink or run."""
    place: int
    header: str
    name: str
    spare_name: str
    """For when the folder has a file of the first name. Both are without `.csv`."""


class Files:
    """The stored files and their rows. A trickle is merged, or a day's file would have a segment per checkpoint."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._merged, self._recent = Segments(store, b"merged/"), Segments(store, b"recent/")

    def stored(self) -> Iterator[File]:
        return (msgspec.json.decode(file, type=File) for _, file in self._store.scan(FILE))

    def next_number(self) -> int:
        """Never gives a number twice, or a lower one."""
        number = int(self._store.get(LAST_NUMBER) or 0) + 1
        self._store.put(LAST_NUMBER, b"%d" % number)
        return number

    def save(self, file: File) -> None:
        self._store.put(FILE + b"%d" % file.number, msgspec.json.encode(file) if file.sent < file.rows else None)

    def append(self, file: File, lines: pl.DataFrame) -> None:
        self.save(file)
        if lines.estimated_size() < SMALL_PIECE and self._recent.count(file.number) < MOST_SMALL_PIECES:
            self._recent.append(file.number, lines)
        else:
            self._merged.append(file.number, pl.concat([*self._recent.take(file.number), lines], rechunk=True))

    def take(self, file: File) -> pl.DataFrame:
        """Removes the file's first piece of rows."""
        [lines] = self._merged.take(file.number, 1) or self._recent.take(file.number, 1)
        file.sent += events_in(lines)
        self.save(file)
        return lines
