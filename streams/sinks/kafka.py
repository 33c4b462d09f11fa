"""Writes events to a Kafka topic, inside the checkpoint's transaction."""

from typing import Literal

import polars as pl
from pydantic import Field

from streams.events import values
from streams.events.batch import DOCUMENT, ID, KEY, Batch
from streams.events.ids import documents_with_id
from streams.events.keys import SEPARATOR
from streams.events.paths import EVENT
from streams.events.report import Report
from streams.formats.avro.writer import AvroWriter
from streams.formats.settings import MessageSettings
from streams.sinks.contract import VALUE, SinkSettings, TopicSink
from streams.steps.contract import Context


class KafkaSettings(SinkSettings, MessageSettings):
    type: Literal["kafka"]
    topic: str = Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")
    """The topic to write to."""
    format: Literal["json", "avro"] = "json"
    """How the values are written."""

    def build(self, context: Context) -> TopicSink:
        if self.format == "json":
            return KafkaSink(self.topic)
        if not self.avro_schema:
            raise ValueError("`format: avro` needs `schema: FILE`, or a shipped one such as `schema: streams:result`")
        registry = self.registry_in_use(context.registry)
        return KafkaSink(self.topic, AvroWriter(self.avro_schema, self.topic, registry, self.framing))


class KafkaSink(TopicSink):
    paths = (EVENT,)

    def __init__(self, topic: str, avro: AvroWriter | None = None) -> None:
        self.topic, self._avro = topic, avro

    def prepare(self) -> None:
        if self._avro:
            self._avro.prepare()

    def route(self, batch: Batch, report: Report) -> pl.DataFrame:
        written = documents_with_id(batch)
        if self._avro:
            messages, problems = self._avro.messages(written.to_list())
            batch = report.screen_rows(batch.with_columns(pl.Series(VALUE, messages, pl.Binary)), problems)
            written = batch[VALUE]
            if left_out := self._avro.left_out(batch[DOCUMENT].drop_nulls().head(1).to_list()):
                report.notices.add(f"its schema has no field {', '.join(left_out)}, so that is not written")
        return pl.DataFrame({KEY: _record_keys(batch).cast(pl.Binary), VALUE: written.cast(pl.Binary)})


def _record_keys(batch: Batch) -> pl.Series:
    """The group: a lone string without its quotes, several parts as a JSON list. Without a group, the `_id`."""
    if KEY not in batch.columns:
        return batch.get_column(ID, default=pl.repeat(None, batch.height, dtype=pl.String, eager=True))
    if not batch[KEY].str.contains(r"[\\\n]|^$").any():
        return batch[KEY].str.strip_chars('"')
    key = pl.col(KEY)
    several = key.str.contains(SEPARATOR, literal=True) | (key == "")
    listed = pl.concat_str(pl.lit("["), key.str.replace_all(SEPARATOR, ",", literal=True), pl.lit("]"))
    escaped = pl.when(key.str.contains("\\", literal=True) & ~several).then(key)
    lone = pl.coalesce(values.text(escaped), key.str.strip_chars('"'))
    return batch.select(pl.when(several).then(listed).otherwise(lone)).to_series()
