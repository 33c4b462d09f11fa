"""Puts more rows than memory holds in order of time."""

import io
import tempfile
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

import polars as pl

from streams.events.batch import NEVER, TIME, Batch
from streams.events.errors import Failure

PLACE = "place in ties"
RUN_BYTES = 96 * 2**20
PIECES_PER_RUN = 48
BATCH_ROWS = 100_000
HELD_BYTES = 24 * 2**20


class OutOfOrder(Exception):
    """A row belongs before some that have been handed on."""


def fit_to_hold(rows: Batch, out_of: int) -> Batch:
    """A few rows that are left of many keep the text of all in memory, though their size does not show it."""
    return _compacted(rows) if 2 * rows.height < out_of else rows


def sorted_in_passing(batches: Iterable[Batch]) -> Iterator[Batch]:
    """What `TimeOrder` would give, with no disk, for rows that come nearly in order. For others, `OutOfOrder`.

    It gives an empty batch for each that it holds back.
    """
    held: list[Batch] = []
    size, reached = 0, NEVER
    for batch in batches:
        if (batch[TIME] < reached).any():
            raise OutOfOrder
        held.append(batch)
        size += _size(batch)
        if size < HELD_BYTES:
            yield batch.clear()
            continue
        rows = _by_time(held)
        due = rows.height - rows.height // 16
        held = [_compacted(rows.slice(due))]
        size, reached = _size(held[0]), rows[TIME][due - 1]
        yield from rows.head(due).iter_slices(BATCH_ROWS)
    if held:
        yield from _by_time(held).iter_slices(BATCH_ROWS)


class _Piece(NamedTuple):
    """Consecutive rows of a sorted run."""

    time: int
    place: int | str
    """With `time`, where its first row belongs."""
    start: int
    stored_size: int
    size: int


class TimeOrder:
    """Polars sorts each run of rows, which waits on disk in pieces. Pieces come back in order of their first rows."""

    def __init__(self, run_bytes: int = RUN_BYTES, pieces_per_run: int = PIECES_PER_RUN) -> None:
        """It holds one run while rows are added, and at worst a piece of every run while they come back."""
        self._run_bytes, self._pieces_per_run = run_bytes, pieces_per_run
        self._run: list[Batch] = []
        self._held = 0
        self._rows = 0
        self._pieces: list[_Piece] = []

    def __enter__(self) -> Self:
        self._disk = tempfile.TemporaryFile()
        return self

    def __exit__(self, *_: object) -> None:
        self._disk.close()

    def add(self, batch: Batch, ties: pl.Expr | None = None) -> None:
        """Rows of one time come back in order of `ties`, a text that is unique; without it, as they were added."""
        if batch.height:
            place = pl.int_range(self._rows, self._rows + batch.height) if ties is None else ties
            self._run.append(batch.with_columns(place.alias(PLACE)))
            self._rows += batch.height
            self._held += _size(self._run[-1])
        if self._held >= self._run_bytes:
            self._spill()

    def __len__(self) -> int:
        return self._rows

    def batches(self) -> Iterator[Batch]:
        if self._pieces:
            self._spill()
        waiting, self._run = self._run, []
        loaded = carried = 0
        for piece in sorted(self._pieces):
            # Sorting only once as much is new as was left over keeps the work in step with the rows.
            if loaded > max(self._run_bytes // 8, carried):
                rows = _in_order(waiting)
                time = pl.col(TIME)
                due = rows.select(((time < piece.time) | (time == piece.time) & (pl.col(PLACE) < piece.place)).sum())
                yield from rows.head(due.item()).drop(PLACE).iter_slices(BATCH_ROWS)
                waiting = [_compacted(rows.slice(due.item()))]
                loaded, carried = 0, _size(waiting[0])
            self._disk.seek(piece.start)
            waiting.append(pl.read_ipc_stream(self._disk.read(piece.stored_size)))
            loaded += piece.size
        if waiting:
            yield from _in_order(waiting).drop(PLACE).iter_slices(BATCH_ROWS)

    def _spill(self) -> None:
        if not self._run:
            return
        run = _in_order(self._run)
        self._run, self._held = [], 0
        for piece in run.iter_slices(run.height // self._pieces_per_run + 1):
            stored = _stored(piece)
            self._pieces.append(_Piece(piece[TIME][0], piece[PLACE][0], self._disk.tell(), len(stored), _size(piece)))
            try:
                self._disk.write(stored)
            except OSError as error:
                raise Failure(f"cannot sort in {tempfile.gettempdir()}: {error.strerror}; set TMPDIR") from None


def _in_order(batches: list[Batch]) -> Batch:
    rows = pl.concat(batches, how="diagonal", rechunk=False)
    return _by_time([rows]) if rows[PLACE].is_sorted() else rows.sort(TIME, PLACE)


def _by_time(batches: list[Batch]) -> Batch:
    rows = pl.concat(batches, how="diagonal", rechunk=False)
    return rows if rows[TIME].is_sorted() else rows.sort(TIME, maintain_order=True)


def _size(batch: Batch) -> int:
    # Polars' estimate leaves out the 16 bytes that each text takes besides its characters.
    return int(batch.estimated_size()) + 16 * batch.height * batch.width


def _stored(batch: Batch) -> memoryview:
    stored = io.BytesIO()
    batch.write_ipc_stream(stored, compression="lz4")
    return stored.getbuffer()


def _compacted(batch: Batch) -> Batch:
    """A copy that does not keep the text of other rows alive."""
    return pl.read_ipc_stream(bytes(_stored(batch)))
