"""One JSON object a message."""

from collections.abc import Collection

import polars as pl

from streams.events.batch import DOCUMENT, RAW, Batch
from streams.events.fields import decode_each, projection
from streams.events.paths import EVENT, Path
from streams.events.report import Report
from streams.formats.contract import Format, Messages


class Json(Format):
    def decode(self, messages: Messages, paths: Collection[Path], report: Report) -> Batch:
        fields = tuple(path for path in paths if path != EVENT)
        columns, problems = projection(fields).read(messages.values)
        columns = [column.alias(path.name) for column, path in zip(columns, fields, strict=True)]
        columns.append(pl.Series(RAW, messages.values, pl.Binary))
        if EVENT in paths:
            texts, not_text = decode_each(bytes.decode, messages.values)
            columns.append(pl.Series(DOCUMENT, texts, pl.String))
            problems |= not_text
        reasons = {row: f"not a JSON object: {problem}" for row, problem in problems.items()}
        return report.screen_rows(messages.about.hstack(columns), reasons)
