"""One JSON object a message."""

from collections.abc import Collection, Sequence

import polars as pl

from streams.events.batch import DOCUMENT, RAW, Batch
from streams.events.fields import decode_each, projection
from streams.events.paths import EVENT, Path
from streams.events.report import Report
from streams.formats.contract import Format, Messages
from streams.formats.limits import MAX_BYTES, SHORT, TOO_LARGE, past_limits


class Json(Format):
    def decode(self, messages: Messages, paths: Collection[Path], report: Report) -> Batch:
        raw = pl.Series(RAW, messages.values, pl.Binary)
        return with_objects(messages.about.hstack([raw]), messages.values, paths, report, raw)


def with_objects(
    batch: Batch, objects: Sequence[bytes], paths: Collection[Path], report: Report, as_column: pl.Series | None = None
) -> Batch:
    """Adds the paths of a JSON object to each row. Whatever is added can later be decoded whole."""
    binary = pl.Series(objects, dtype=pl.Binary) if as_column is None else as_column
    sizes = binary.bin.size()
    longest = sizes.to_numpy().max(initial=0)
    reasons = dict.fromkeys((sizes > MAX_BYTES).arg_true(), TOO_LARGE) if longest > MAX_BYTES else {}
    if reasons:
        objects = [b"{}" if row in reasons else value for row, value in enumerate(objects)]
        binary = pl.Series(objects, dtype=pl.Binary)
    fields = tuple(path for path in paths if path != EVENT)
    columns, problems = projection(fields).read(objects)
    columns = [column.alias(path.name) for column, path in zip(columns, fields, strict=True)]
    if EVENT in paths:
        texts, not_text = _as_text(binary, objects)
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


def _as_text(binary: pl.Series, objects: Sequence[bytes]) -> tuple[pl.Series, dict[int, str]]:
    try:
        return binary.cast(pl.String), {}
    except pl.exceptions.ComputeError:
        texts, problems = decode_each(bytes.decode, objects)
        return pl.Series(texts, dtype=pl.String), problems
