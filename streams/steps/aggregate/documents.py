"""Turns the states of windows into the documents of results and alerts."""

from collections.abc import Sequence

import polars as pl

from streams.events import values
from streams.events.batch import DOCUMENT, ID, KEY, TIME, Batch
from streams.events.keys import SEPARATOR, digest, key_fields
from streams.events.paths import Path
from streams.events.times import iso
from streams.steps.aggregate.columns import COUNT, END, FLUSHED, START
from streams.steps.aggregate.formula import Formula
from streams.steps.contract import Context

TIMESTAMP = Path(("timestamp",))
WINDOW_FIELDS = {
    Path(("metadata", "aggregate", name)): column
    for name, column in [
        ("start_timestamp", START),
        ("end_timestamp", END),
        ("flush_timestamp", FLUSHED),
        ("event_count", COUNT),
    ]
}
EVENT_COUNT = Path(("metadata", "aggregate", "event_count"))


class Documents:
    """Its frames have `KEY`, `START`, `END`, `FLUSHED`, `COUNT` and the columns of `Formula.render`."""

    def __init__(self, context: Context, group_by: Sequence[Path], formula: Formula) -> None:
        self.formula = formula
        self.name = values.encode([context.pipeline, context.name])
        self.envelope = {
            TIMESTAMP: _by_distinct(pl.col(START)),
            **key_fields(pl.col(KEY), group_by),
            **{path: pl.col(column).cast(pl.String) for path, column in WINDOW_FIELDS.items()},
        }
        """The JSON text of each field that surrounds the results."""
        identity = pl.concat_str(pl.lit(self.name), KEY, START, separator=SEPARATOR)
        self._result = [
            pl.col(KEY),
            (pl.col(END) - 1).alias(TIME),
            digest(identity).alias(ID),
            formula.document(self.envelope).alias(DOCUMENT),
        ]

    def results(self, windows: pl.DataFrame) -> Batch:
        return windows.select(self._result)

    def mapping(self) -> dict[Path, str]:
        return {TIMESTAMP: "date"} | dict.fromkeys(WINDOW_FIELDS, "long") | self.formula.mapping()


def _by_distinct(start: pl.Expr) -> pl.Expr:
    """Many results share a start, so each is written once."""

    def written(starts: pl.Series) -> pl.Series:
        runs = starts.rle().struct.unnest()
        return runs.select('"' + iso(pl.col.value) + '"').to_series().gather(starts.rle_id())

    return start.map_batches(written, return_dtype=pl.String, is_elementwise=True)
