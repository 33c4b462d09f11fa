"""The changes that wait for the next round of documents. However many keys they have, a checkpoint appends once.

A round gathers them, combined and in order of id, and hands them out in slices. So an entity is written once a round.
"""

from collections.abc import Callable

import polars as pl

from streams.events.batch import ID, KEY
from streams.state.segments import Segments
from streams.state.store import Store
from streams.steps.transform.entities import ids_of, order_of

GATHERED, OLDER, NEWER = -1, 0, 1
"""Changes that are put back lie before all of these."""
MOST_NEWER = 64
"""That many small segments are combined, which matters with a long `frequency`."""
SLICE_ROWS, SLICE_BYTES = 50_000, 16 * 2**20
GATHERED_BYTES = 96 * 2**20
Shrink = Callable[[pl.DataFrame], pl.DataFrame]


class Backlog:
    def __init__(self, store: Store, shrink: Shrink) -> None:
        self._segments, self._shrink = Segments(store, b"b"), shrink
        self._unsaved: list[pl.DataFrame] = []
        self._left_some = self.has_gathered
        self.arrived = 0
        """How many rows have been added since the last gathering."""

    def __bool__(self) -> bool:
        return bool(self._unsaved) or self._segments.earliest() is not None

    @property
    def has_gathered(self) -> bool:
        return (self._segments.earliest() or 0) < OLDER

    @property
    def midway(self) -> bool:
        """Whether the round that has begun has more changes to hand out."""
        return self.has_gathered or (self._left_some and bool(self))

    def add(self, rows: pl.DataFrame) -> None:
        self._unsaved.append(rows)
        self.arrived += rows.height

    def save(self) -> None:
        if self._unsaved:
            rows, self._unsaved = pl.concat(self._unsaved), []
            if rows.estimated_size() * MOST_NEWER > SLICE_BYTES:
                self._age(self._segments.take(NEWER))
                self._age([rows])
            else:
                self._segments.append(NEWER, self._shrink(rows))
        if self._segments.count(NEWER) >= MOST_NEWER:
            self._age(self._segments.take(NEWER))

    def take(self, most: int | None = None) -> pl.DataFrame:
        """The next changes, with their entities' `ID`s: as many as one checkpoint should handle, or `most`."""
        changes = self._take_gathered() if self.has_gathered else self._gather()
        fitting = max(1, int(changes.height * SLICE_BYTES / changes.estimated_size()))
        most = min(most or SLICE_ROWS, SLICE_ROWS, fitting)
        self.put_back(changes[most:])
        return changes[:most]

    def put_back(self, changes: pl.DataFrame) -> None:
        """Changes that were taken and not used. They come before all others."""
        if changes.height:
            self._segments.append(min(self._segments.earliest() or 0, OLDER) - 1, changes)

    def _age(self, frames: list[pl.DataFrame]) -> None:
        if frames:
            self._segments.append(OLDER, self._shrink(pl.concat(frames)))

    def _take_gathered(self) -> pl.DataFrame:
        frames: list[pl.DataFrame] = []
        while self.has_gathered and sum(map(len, frames)) < SLICE_ROWS // 2 and _size(frames) < SLICE_BYTES // 2:
            frames += self._segments.take(self._segments.earliest() or 0, 1)
        return pl.concat(frames)

    def _gather(self) -> pl.DataFrame:
        """The oldest changes, for as long as combining them makes room for more. Gives the first slice."""
        frames: list[pl.DataFrame] = []
        size = 0.0
        while (age := self._segments.earliest()) is not None:
            frames += self._segments.take(age, 1)
            if (size := size + frames[-1].estimated_size()) > GATHERED_BYTES:
                frames = [self._shrink(pl.concat(frames))]
                if (size := _size(frames)) > GATHERED_BYTES * 3 // 4:
                    break
        else:
            frames, self._unsaved = frames + self._unsaved, []
        self._left_some, self.arrived = bool(self), 0
        changes = self._shrink(pl.concat(frames))
        changes = changes.hstack([ids_of(changes[KEY])])
        order = order_of(changes[ID])
        for at in range(SLICE_ROWS, len(order), SLICE_ROWS):  # a sorted copy of all would double the memory
            self._segments.append(GATHERED, changes[order[at : at + SLICE_ROWS]])
        return changes[order[:SLICE_ROWS]]


def _size(frames: list[pl.DataFrame]) -> float:
    return sum(frame.estimated_size() for frame in frames)
