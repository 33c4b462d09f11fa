"""Turns the states of windows into the documents of results and alerts."""

from collections.abc import Collection, Sequence
from itertools import product

import polars as pl

from streams.events import values
from streams.events.batch import DOCUMENT, ID, KEY, TIME, Batch
from streams.events.fields import with_fields
from streams.events.keys import SEPARATOR, digest, key_fields
from streams.events.paths import EVENT, Path
from streams.events.times import iso
from streams.steps.accumulators.metrics import KIND, TYPE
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
ALERT_TIME = Path(("metadata", "alert", "at"))
RESERVED = [Path(("_id",)), TIMESTAMP, Path(("metadata", "aggregate")), Path(("metadata", "alert"))]


class Documents:
    """Its frames have `KEY`, `START`, `END`, `FLUSHED`, `COUNT` and the columns of `Formula.render`."""

    def __init__(self, context: Context, group_by: Sequence[Path], formula: Formula, window_id: Sequence[str]) -> None:
        """The columns of `window_id` tell a key's windows apart."""
        self._formula = formula
        self.step, self.group_by = context.name, group_by
        self.name = values.encode([context.pipeline, context.name])
        self.envelope = {
            TIMESTAMP: _by_distinct(pl.col(START)),
            **key_fields(pl.col(KEY), group_by),
            **{path: pl.col(column).cast(pl.String) for path, column in WINDOW_FIELDS.items()},
        }
        """The JSON text of each field that surrounds the results."""
        self.full = formula.document(self.envelope).alias(DOCUMENT)
        self.bare = values.json_object(self.envelope).alias(DOCUMENT)
        """A document without results, which needs no columns of the formula's."""
        identity = pl.concat_str(pl.lit(self.name), KEY, *window_id, separator=SEPARATOR)
        self._result = [
            pl.col(KEY),
            (pl.col(END) - 1).alias(TIME),
            digest(identity).alias(ID),
            self.full,
        ]

    def results(self, windows: pl.DataFrame) -> Batch:
        return windows.select(self._result)

    def with_fields(self, windows: pl.DataFrame, paths: Collection[Path]) -> pl.DataFrame:
        """Adds a column for each of these fields of the documents, for conditions to read."""
        around = {
            field.name: pl.when(value != "null").then(value)
            for field, value in self.envelope.items()
            if any(path.within(field) for path in paths)
        }
        return with_fields(windows.with_columns(**around) if around else windows, paths)

    def mapping(self) -> dict[Path, str]:
        return {TIMESTAMP: "date"} | dict.fromkeys([*WINDOW_FIELDS, ALERT_TIME], "long") | self._formula.mapping()


def check_fields(group_by: Sequence[Path], results: Collection[Path]) -> None:
    """Refuses groups and results that would overwrite each other, or the fields that every result has."""
    if EVENT in group_by or len(set(group_by)) < len(group_by):
        raise ValueError("group_by names fields of the event, each once")
    for own, taken in [*product([*group_by, *results], RESERVED), *product(results, group_by)]:
        # A metric's type or kind is the same in the result as in the events.
        if (own.within(taken) or taken.within(own)) and not (own == taken and own in (TYPE, KIND)):
            raise ValueError(f"{own} would clash with a result's {taken}; give it another name, with set if need be")


def _by_distinct(start: pl.Expr) -> pl.Expr:
    """Many results share a start, so each is written once."""
    quoted = '"' + iso(pl.first()) + '"'

    def written(starts: pl.Series) -> pl.Series:
        return starts.rle().struct.field("value").to_frame().select(quoted).to_series().gather(starts.rle_id())

    return start.map_batches(written, return_dtype=pl.String, is_elementwise=True)
