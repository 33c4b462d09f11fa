"""One JSON object a message."""

from collections.abc import Collection

import polars as pl

from streams.events.batch import DOCUMENT, RAW, Batch
from streams.events.fields import decode_each, projection
from streams.events.paths import EVENT, Path
from streams.events.report import Report
from streams.formats.contract import Format, Messages
from streams.formats.limits import MAX_BYTES, SHORT, TOO_LARGE, past_limits


class Json(Format):
    def decode(self, messages: Messages, paths: Collection[Path], report: Report) -> Batch:
        return with_objects(messages.about.hstack([messages.values.alias(RAW)]), messages.values, paths, report)


def with_objects(batch: Batch, objects: pl.Series, paths: Collection[Path], report: Report) -> Batch:
    """Adds the paths of a JSON object to each row. Whatever is added can later be decoded whole."""
    sizes = objects.bin.size()
    longest = sizes.to_numpy().max(initial=0)
    reasons = dict.fromkeys((sizes > MAX_BYTES).arg_true(), TOO_LARGE) if longest > MAX_BYTES else {}
    if reasons:
        objects = pl.select(pl.when(sizes > MAX_BYTES).then(b"{}").otherwise(objects)).to_series()
    fields = tuple(path for path in paths if path != EVENT)
    columns, problems = projection(fields).read(objects)
    columns = [column.alias(path.name) for column, path in zip(columns, fields, strict=True)]
    if EVENT in paths:
        texts, not_text = _as_text(objects)
        problems |= not_text
        reasons = past_limits(texts, is_decoded=False) | reasons
        columns.append(texts.alias(DOCUMENT))
    elif longest > SHORT and columns:
        lengths = pl.DataFrame(columns).select(pl.all().str.len_bytes().max()).row(0)
        for column, length in zip(columns, lengths, strict=True):
            if length and length > SHORT:
                reasons |= past_limits(column, is_decoded=True)
    reasons |= {row: f"not a JSON object: {problem}" for row, problem in problems.items()}
    return report.screen_rows(batch.hstack(columns), reasons)


def _as_text(objects: pl.Series) -> tuple[pl.Series, dict[int, str]]:
    try:
        return objects.cast(pl.String), {}
    except pl.exceptions.ComputeError:
        texts, problems = decode_each(bytes.decode, objects.to_list())
        return pl.Series(texts, dtype=pl.String), problems
