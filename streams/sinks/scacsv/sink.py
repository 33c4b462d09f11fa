"""The sink's place in a pipeline."""

import os
from pathlib import Path
from typing import Literal

import polars as pl

from streams.events.batch import DOCUMENT, KEY, WEIGHT, Batch
from streams.events.errors import Outage
from streams.events.report import Report
from streams.sinks.contract import OutsideSink, Sink, SinkSettings, Writer
from streams.sinks.scacsv.dispatch import LABEL, LAST
from streams.sinks.scacsv.options import FileOptions
from streams.sinks.scacsv.rotation import Rotation
from streams.sinks.scacsv.rows import TIMESTAMP, Rows
from streams.sinks.scacsv.writer import FileWriter
from streams.steps.contract import Context


class ScacsvSettings(FileOptions, SinkSettings):
    """Writes CSV files for IBM SCAPI (Predictive Insights)."""

    type: Literal["scacsv"]

    def build(self, context: Context) -> Sink:
        # A source may have read the same field by a format or zone of its own, which then holds here too.
        time_already_read = (
            len(self.input) == 1
            and context.upstream is None
            and context.time_field == (self.time_field or TIMESTAMP)
            and not self.model_fields_set & {"time_field_format", "set"}
        )
        path = Path(self.path).expanduser()
        if self.path.endswith("/") or os.path.isdir(path):  # noqa: PTH112
            path /= self.group
        return Scacsv(path, Rotation(self, Rows(self, time_already_read), f"{context.pipeline} {context.name}"))


class Scacsv(OutsideSink):
    partitions = 1
    paths = ()

    def __init__(self, path: Path, rotation: Rotation) -> None:
        self._path, self.stage = path, rotation

    def route(self, batch: Batch, report: Report) -> pl.DataFrame:
        return batch.select(KEY, DOCUMENT, WEIGHT, LABEL, LAST)

    def open(self) -> Writer:
        return FileWriter(self._path)

    def check(self) -> None:
        nearest = next(folder for folder in self._path.absolute().parents if os.path.exists(folder))  # noqa: PTH110
        if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
            raise Outage(f"cannot write to {self._path.parent}: {nearest} is not a folder that this user may write to")
