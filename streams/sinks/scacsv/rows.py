"""Turns events into lines of CSV, each with the interval that it belongs in."""

import polars as pl

from streams.events import values
from streams.events.batch import CLOCK, DOCUMENT, END, KEY, TIME, Batch
from streams.events.paths import Path
from streams.events.report import Report
from streams.events.settings import DAY
from streams.events.times import format_time, parse_time, time_problem, zones
from streams.sinks.scacsv import cells
from streams.sinks.scacsv.options import FileOptions

LINE = "line"
"""Null for a marker, which closes the open files."""
HEADER = "header"
"""Travels with the rows, so that those rendered before an edit of the pipeline never land under another header."""
ROW_TIME, TIME_TEXT = "row_time", "time_text"
START, STOP, DUE = "start", "stop", "due"
"""The row's interval, and the clock at which no more rows are expected for it. Without a width: 0, 0 and `END`."""

MARKER, TIMESTAMP = Path(("SCAWindowMarker",), optional=True), Path(("timestamp",), optional=True)
LONGEST_WINDOW = 31 * DAY


class Rows:
    def __init__(self, options: FileOptions, time_already_read: bool) -> None:
        self._options = options
        time_field = options.time_field or TIMESTAMP
        self.paths = {*options.fields, time_field, MARKER}
        self._time_value = time_field.value
        self._time = parse_time(time_field.value, options.time_field_format, options.timezone)
        if time_already_read:
            self._time = self._time.fill_null(pl.col(TIME)) if "timezone" in options.model_fields_set else pl.col(TIME)
        elif options.time_field is None:
            self._time = pl.when(time_field.value.is_null()).then(TIME).otherwise(self._time)

        fields = [field.value for field in options.fields]
        if options.time_cell_format:
            cell = values.from_text(format_time(pl.col(ROW_TIME), options.time_cell_format, options.timezone))
            fields = [cell if field == time_field else field.value for field in options.fields]
        names = options.header or list(map(_title, options.fields))
        self._columns = {
            KEY: pl.lit(""),
            LINE: pl.when(~pl.col(MARKER.name)).then(cells.line(fields, options.csv_options, options.spreadsheet_safe)),
            HEADER: pl.lit(cells.header(names, options.csv_options), pl.Categorical),
            TIME_TEXT: values.text(time_field.value) if options.keep_original_timestamps else pl.lit(None, pl.String),
        } | self._interval()

    def render(self, batch: Batch, report: Report) -> pl.DataFrame:
        if DOCUMENT in batch.columns and (deletes := batch[DOCUMENT].null_count()):
            report.count("deletes_skipped", deletes)
            batch = batch.drop_nulls(DOCUMENT)
        timed = batch.with_columns(self._time.alias(ROW_TIME))
        marked = MARKER.value.fill_null("false") != "false"
        if timed[ROW_TIME].has_nulls():
            problem = time_problem(self._time_value, self._options.time_field_format, "time_field_format")
            timed = report.screen(timed, pl.when(pl.col(ROW_TIME).is_null() & ~marked).then(problem))
        return timed.with_columns(marked).select(CLOCK, ROW_TIME, **self._columns)

    def _interval(self) -> dict[str, pl.Expr]:
        width, zone, time = self._options.width, self._options.timezone, pl.col(ROW_TIME)
        if not width:
            return {START: pl.lit(0, pl.Int64), STOP: pl.lit(0, pl.Int64), DUE: pl.lit(END, pl.Int64)}
        local = zones.to_local(time, zone)
        if width == DAY:  # which may have 23 or 25 hours
            start, stop = (zones.from_local(local - local % DAY + days * DAY, zone) for days in (0, 1))
        else:
            start = time - local % width
            stop = start + width
        return {START: start, STOP: stop, DUE: _complete_at(stop) + self._options.grace}


def _complete_at(stop: pl.Expr) -> pl.Expr:
    """A result is dated by its window's start but arrives at its end, so a file waits for windows that start in it."""
    time = pl.col(ROW_TIME)
    window = pl.col(TIME) - time + 1
    window = pl.when(window.is_between(1, LONGEST_WINDOW)).then(window).otherwise(1)
    last_start = pl.when(time % window == 0).then((stop - 1) // window * window).otherwise(stop - 1)
    return last_start + window


def _title(field: Path) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in field.parts)[1:] or field.name
