"""Joins consecutive lines that must go to the same file, so that they travel and wait as one row."""

import polars as pl

from streams.events.batch import CLOCK, KEY, WEIGHT
from streams.events.settings import MINUTE
from streams.sinks.scacsv.rows import DUE, HEADER, LINE, ROW_TIME, START, STOP, TIME_TEXT

EARLIEST, EARLIEST_TEXT, LATEST, LATEST_TEXT = "earliest", "earliest text", "latest", "latest text"
"""The range of a block's times, each with its text as it came."""
BLOCK_BYTES = 64 * 1024


def late_until(clock: pl.Expr) -> pl.Expr:
    """Late rows gather until the clock's next minute, which does not depend on how they were batched."""
    return pl.when(clock >= pl.col(DUE)).then(clock - clock % MINUTE + MINUTE)


def as_blocks(rows: pl.DataFrame, singly: bool) -> pl.DataFrame:
    """Markers stay apart from lines. With `singly` every line is a block, so that a file can end at any of them."""
    length = pl.col(LINE).str.len_bytes().cast(pl.Int64)
    end = length.cum_sum()
    # A line that crosses a multiple of the size is alone, so no block is much larger than its longest line.
    stretch = (end - length) // BLOCK_BYTES + end // BLOCK_BYTES
    shared = [pl.col(START), pl.col(DUE), late_until(pl.col(CLOCK)), stretch]
    changes = pl.any_horizontal(each.ne_missing(each.shift()) for each in shared)
    block = pl.int_range(pl.len()) if singly else changes.cum_sum()
    time, text = pl.col(ROW_TIME), pl.col(TIME_TEXT)
    blocks = (
        rows.with_columns(block=block.set_sorted())
        .group_by("block", maintain_order=True)
        .agg(
            pl.col(KEY, HEADER, START, STOP, DUE, CLOCK).first(),
            LINE,
            pl.len().alias(WEIGHT),
            time.min().alias(EARLIEST),
            text.get(time.arg_min()).alias(EARLIEST_TEXT),
            time.max().alias(LATEST),
            text.get(time.arg_max()).alias(LATEST_TEXT),
        )
    )
    return blocks.drop("block").with_columns(pl.col(LINE).list.join("", ignore_nulls=False))
