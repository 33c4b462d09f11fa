"""Events that came after their window had closed."""

from collections.abc import Sequence

import polars as pl

from streams.events.batch import DOCUMENT, KEY, OFFSET, ORIGIN, TIME
from streams.events.keys import key_fields
from streams.events.paths import Path
from streams.events.settings import format_duration
from streams.steps.aggregate.columns import END, LAST_END, LATE, OFFSETS
from streams.steps.contract import Outputs


class LateEvents:
    def __init__(self, group_by: Sequence[Path], grace: int, *, are_read: bool) -> None:
        self.are_read = are_read
        self._group = {path.name: part for path, part in key_fields(pl.col(KEY), group_by).items()}
        self._reason = pl.lit(f"late: it came more than the grace of {format_duration(grace)} after its window's end")

    def set_aside(self, rows: pl.DataFrame, out: Outputs) -> pl.DataFrame:
        """Gives the rows that count in some window."""
        if not (late := rows[END] > rows[LAST_END]).any():
            return rows
        self._report(rows.filter(late), out)
        return rows.filter(~late)

    def _report(self, rows: pl.DataFrame, out: Outputs) -> None:
        """Sends them to the `late` output, which the host counts, or else makes dead letters of them."""
        if self.are_read and DOCUMENT in rows.columns:
            # Rows that were queued before anything read the output have no document.
            whole = rows[DOCUMENT].is_not_null()
            out.emit(LATE, rows.filter(whole).select(KEY, TIME, DOCUMENT, ORIGIN, OFFSET))
            rows = rows.filter(~whole)
        if OFFSETS in rows.columns:
            alone = pl.concat_list(OFFSET) if OFFSET in rows.columns else None
            rows = rows.with_columns(pl.coalesce(OFFSETS, alone).alias(OFFSET)).drop(OFFSETS).explode(OFFSET)
        out.count(LATE, rows.height)
        out.screen(rows.with_columns(**self._group), self._reason)
