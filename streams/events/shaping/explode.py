"""Makes one event of each element of a list. The element takes the list's place."""

from collections.abc import Collection
from functools import partial
from itertools import chain
from typing import Any

import msgspec
import numpy as np
import polars as pl

from streams.events import values
from streams.events.batch import ELEMENT, RAW, Batch
from streams.events.fields import with_fields
from streams.events.paths import Path
from streams.events.report import Report
from streams.events.shaping.edits import Names, replace
from streams.events.shaping.rewriting import only_fields, rewritten

MOST_ELEMENTS = 100_000
MOST_BYTES = 256 * 2**20
"""Of the outer fields that are copied into one message's events."""
MOST_ORIGINAL_BYTES = 16 * 2**20
GAP = "\0"  # JSON never holds one


def explode(batch: Batch, path: Path, wanted: Collection[Path], report: Report) -> Batch:
    """A value that is no list, or is missing, makes one event; an empty list makes none."""
    reads = {path, *wanted}
    batch = only_fields(with_fields(batch, reads), reads)
    lists = [value if isinstance(value, list) else [value] for value in values.decoded(batch[path.name])]
    sizes = np.fromiter(map(len, lists), np.int64, len(lists))
    if empty := int((sizes == 0).sum()):
        report.count("empty_lists", empty)

    # The list is cut out before its holders are copied, or the work would grow with the square of its length.
    problems: dict[int, str] = {}
    outsides = []
    for holder in (field for field in wanted if field != path and path.within(field)):
        outside, failed = rewritten(holder, batch[holder.name], partial(_with_gap, path.parts[len(holder.parts) :]))
        outsides.append(outside.alias(holder.name))
        for row in np.flatnonzero(outside.str.len_bytes().fill_null(0).to_numpy() * sizes > MOST_BYTES).tolist():
            problems[row] = f"exploding {path} would make more than {MOST_BYTES // 2**20} MB of events"
        if failed is not None:
            problems |= {row: reason for row, reason in enumerate(failed) if reason}
    for row in np.flatnonzero(sizes > MOST_ELEMENTS).tolist():
        problems[row] = f"{path} has {sizes[row]:,} elements; explode takes at most {MOST_ELEMENTS:,}"
    report.screen_rows(batch, problems)
    for row in problems:
        lists[row], sizes[row] = [], 0

    if RAW in batch.columns:
        # Any of the events may become a dead letter. Those of a large message hold their fields, not copies of it all.
        small = (batch[RAW].bin.size().fill_null(0).to_numpy() * sizes <= MOST_ORIGINAL_BYTES) | (sizes == 1)
        batch = batch.with_columns(pl.when(pl.Series(small)).then(RAW))
    events = batch.with_columns(outsides)[np.repeat(np.arange(len(sizes)), sizes)]
    events = events.hstack([pl.Series(ELEMENT, np.arange(events.height) - np.repeat(sizes.cumsum() - sizes, sizes))])
    listless = events[path.name].is_null()
    events = events.with_columns(values.column(list(chain.from_iterable(lists)), path.name))
    events = events.with_columns(_filled(pl.col(outside.name), path.value).alias(outside.name) for outside in outsides)
    inner = [field for field in wanted if field != path and field.within(path)]
    elements = with_fields(events[[path.name]], inner)
    # An event without the list may still hold such a field, under a flat key.
    return events.with_columns(events[field.name].zip_with(listless, elements[field.name]) for field in inner)


def _with_gap(names: Names, value: Any) -> Any:
    if not replace(value, names, msgspec.Raw(GAP)) and Path(names).find(value) is not None:
        raise ValueError("cannot explode a field that lies inside a list")
    return value


def _filled(outside: pl.Expr, element: pl.Expr) -> pl.Expr:
    halves = outside.str.splitn(GAP, 2).struct
    return pl.coalesce(pl.concat_str(halves[0], element.fill_null("null"), halves[1]), outside)
