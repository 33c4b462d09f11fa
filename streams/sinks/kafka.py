"""Writes events to a Kafka topic, inside the checkpoint's transaction."""

from typing import Literal

import polars as pl
from pydantic import Field

from streams.events import values
from streams.events.batch import DOCUMENT, ID, KEY, Batch
from streams.events.keys import SEPARATOR
from streams.events.paths import EVENT
from streams.events.report import Report
from streams.sinks.contract import VALUE, SinkSettings, TopicSink
from streams.steps.contract import Context


class KafkaSettings(SinkSettings):
    type: Literal["kafka"]
    topic: str = Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")
    """The topic to write to."""
    format: Literal["json"] = "json"
    """How the values are written."""

    def build(self, context: Context) -> TopicSink:
        return KafkaSink(self.topic)


class KafkaSink(TopicSink):
    paths = (EVENT,)

    def __init__(self, topic: str) -> None:
        self.topic = topic

    def route(self, batch: Batch, report: Report) -> pl.DataFrame:
        return pl.DataFrame({KEY: _record_keys(batch).cast(pl.Binary), VALUE: documents_with_id(batch).cast(pl.Binary)})


def documents_with_id(batch: Batch) -> pl.Series:
    """Each document on one line, with `_id` first if the batch has `ID`. A delete stays null."""
    documents = batch[DOCUMENT]
    if documents.str.contains(r"[\r\n]").any():
        # JSON has line breaks only between tokens.
        documents = documents.str.replace_all(r"[\r\n]\s*", "")
    if ID not in batch.columns:
        return documents
    document, name = pl.col(DOCUMENT), pl.col(ID)
    members = document.str.strip_chars_start().str.strip_prefix("{").str.strip_chars_start()
    comma = pl.when(members.str.starts_with("}")).then(pl.lit("")).otherwise(pl.lit(","))
    needs_escapes = batch[ID].str.contains(r'["\\\x00-\x1f]').any()
    opening = ['{"_id":', values.from_text(name)] if needs_escapes else ['{"_id":"', name, '"']
    with_id = pl.concat_str(*(pl.lit(part) if isinstance(part, str) else part for part in opening), comma, members)
    return pl.DataFrame([documents, batch[ID]]).select(pl.coalesce(with_id, document).alias(DOCUMENT)).to_series()


def _record_keys(batch: Batch) -> pl.Series:
    """The group: a lone string without its quotes, several parts as a JSON list. Without a group, the `_id`."""
    if KEY not in batch.columns:
        return batch.get_column(ID, default=pl.repeat(None, batch.height, dtype=pl.String, eager=True))
    key = pl.col(KEY)
    several = key.str.contains(SEPARATOR, literal=True) | (key == "")
    listed = pl.concat_str(pl.lit("["), key.str.replace_all(SEPARATOR, ",", literal=True), pl.lit("]"))
    escaped = pl.when(key.str.contains("\\", literal=True) & ~several).then(key)
    lone = pl.coalesce(values.text(escaped), key.str.strip_chars('"'))
    return batch.select(pl.when(several).then(listed).otherwise(lone)).to_series()
