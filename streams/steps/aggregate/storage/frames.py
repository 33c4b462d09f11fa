"""Small operations on frames that avoid a query where it would cost more than they do."""

from collections.abc import Iterable
from typing import cast

import polars as pl

from streams.events.batch import KEY

ROW_BYTES = 128
FEW_FRAMES = 8
WORTH_COMBINING = 2000


def pick(frame: pl.DataFrame, columns: Iterable[str]) -> pl.DataFrame:
    return pl.DataFrame([frame[column] for column in columns])


def stack(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Frames with the same columns, end to end."""
    if len(frames) > FEW_FRAMES:
        return pl.concat(frames, rechunk=True)
    stacked = frames[0]
    for frame in frames[1:]:
        stacked = stacked.vstack(frame)
    return stacked


def blend(*frames: pl.DataFrame | None) -> pl.DataFrame:
    """Frames end to end, with nulls where one lacks a column."""
    present = [frame for frame in frames if frame is not None]
    return present[0] if len(present) == 1 else pl.concat(present, how="diagonal")


def weigh(frame: pl.DataFrame) -> int:
    """Rows, where a row with a large state counts as several."""
    return max(frame.height, int(frame.estimated_size()) // ROW_BYTES)


def extent(times: pl.Series) -> tuple[int, int]:
    return cast(int, times.min()), cast(int, times.max())


def shrinks(rows: pl.DataFrame) -> bool:
    """Whether combining the rows now is worth its cost."""
    return rows.height >= WORTH_COMBINING and cast(int, rows[KEY].approx_n_unique()) <= rows.height // 2
