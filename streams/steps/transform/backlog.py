"""The changes that wait for the next round of documents. However many keys they have, a checkpoint appends once."""

from collections.abc import Callable

import polars as pl

from streams.state.segments import Segments
from streams.state.store import Store

REST, OLDER, NEWER = -1, 0, 1
MOST_NEWER = 64
"""That many small segments are combined, which matters with a long `frequency`."""
SLICE_ROWS, SLICE_BYTES = 50_000, 16 * 2**20
Shrink = Callable[[pl.DataFrame], pl.DataFrame]


class Backlog:
    def __init__(self, store: Store, shrink: Shrink) -> None:
        self._segments, self._shrink = Segments(store, b"b"), shrink
        self._unsaved: list[pl.DataFrame] = []

    def __bool__(self) -> bool:
        return bool(self._unsaved) or self._segments.earliest() is not None

    def add(self, rows: pl.DataFrame) -> None:
        self._unsaved.append(rows)

    def save(self) -> None:
        if self._unsaved:
            self._segments.append(NEWER, self._shrink(pl.concat(self._unsaved)))
            self._unsaved = []
        if self._segments.count(NEWER) >= MOST_NEWER:
            self._segments.append(OLDER, self._shrink(pl.concat(self._take_saved(NEWER, 0))))

    def take(self, most: int | None = None) -> pl.DataFrame:
        """The oldest changes: as many as one checkpoint should handle, or `most`."""
        changes = pl.concat(rest) if (rest := self._segments.take(REST)) else self._take_slice()
        if most is None or changes.height <= most:
            return changes
        self.put_back(changes[most:])
        return changes[:most]

    def put_back(self, changes: pl.DataFrame) -> None:
        """Changes that were taken and not used. They come before all others."""
        self._segments.append(REST, pl.concat([changes, *self._segments.take(REST)]))

    def _take_slice(self) -> pl.DataFrame:
        frames: list[pl.DataFrame] = []
        for age in (OLDER, NEWER):
            frames += self._take_saved(age, sum(map(len, frames)))
            if self._segments.count(age):
                return pl.concat(frames)
        frames, self._unsaved = frames + self._unsaved, []
        return pl.concat(frames)

    def _take_saved(self, age: int, rows: int) -> list[pl.DataFrame]:
        frames, size = [], 0.0
        for frame in self._segments.read(age):
            if rows >= SLICE_ROWS or size >= SLICE_BYTES:
                break
            frames.append(frame)
            rows, size = rows + frame.height, size + frame.estimated_size()
        self._segments.drop(age, len(frames))
        return frames
