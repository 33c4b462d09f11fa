"""A source: messages become events with a time."""

from collections.abc import Collection
from datetime import date
from typing import Annotated, Literal

import polars as pl
from pydantic import BeforeValidator, Field, WithJsonSchema

from streams.events import values
from streams.events.batch import ARRIVAL, TIME, Batch
from streams.events.errors import Mistake
from streams.events.fields import with_fields
from streams.events.paths import ORIGIN_FIELDS, Path
from streams.events.report import Report
from streams.events.settings import Duration, duration, format_duration
from streams.events.shaping import SourceShaping
from streams.events.times import TimeFormat, Zone, read_times, time_problem
from streams.formats.contract import Format, Messages
from streams.formats.settings import FormatSettings, RegistrySettings


def parse_moment(moment: object) -> int:
    """A time that the user typed, in epoch milliseconds. It is read as an event's time is, in UTC."""
    text = values.encode(moment.isoformat() if isinstance(moment, date) else moment)
    time: int | None = read_times(pl.Series([text])).item()
    if time is None:
        raise ValueError(f"{moment!r} is not a time; write 2024-03-04T10:00:00Z")
    return time


def _start(start: object) -> object:
    try:
        return start if start in ("earliest", "latest") else parse_moment(start)
    except ValueError:
        raise ValueError(f"{start!r} is not earliest, latest, or a time such as 2024-03-04T10:00:00Z") from None


Start = Annotated[Literal["earliest", "latest"] | int, BeforeValidator(_start), WithJsonSchema({"type": "string"})]


class SourceSettings(SourceShaping, FormatSettings):
    topic: str | None = Field(None, pattern=r"^[A-Za-z0-9._-]{1,249}$")
    """The topic to read; by default, the source's name."""
    time: Path | None = None
    """The field that holds the event's time; by default, the Kafka record's time."""
    time_format: TimeFormat = None
    """`epoch`, `epoch_millis` or a Java SimpleDateFormat pattern; by default ISO 8601, or an epoch in any unit."""
    timezone: Zone = "UTC"
    """The zone of times that have no offset."""
    start: Start = "earliest"
    """Where a new pipeline starts: `earliest`, `latest` or a time."""
    max_future: Duration = duration("1d")
    """An event further ahead of its Kafka time than this is a dead letter."""
    idle_timeout: Duration = duration("10s")
    """A partition that is caught up and silent for this long stops holding windows open."""
    max_hold: Duration = duration("10m")
    """A partition that is caught up and has held a window open for this long stops holding it."""


class Source:
    def __init__(self, name: str, settings: SourceSettings, registry: RegistrySettings | None) -> None:
        self.name, self.settings, self.registry = name, settings, registry
        self.topic = settings.topic or name
        self._format = settings.decoder(registry)

    def reads(self, paths: Collection[Path]) -> list[Path]:
        """What must be decoded to give these paths and the time."""
        return sorted(self.settings.unpack_reads(self._with_time(paths)), key=str)

    def reads_origin(self, paths: Collection[Path]) -> bool:
        return any(path.within(ORIGIN_FIELDS) for path in self.reads(paths))

    def read(self, messages: Messages, paths: Collection[Path], report: Report, format: Format | None = None) -> Batch:
        """The events in the messages, each with `TIME` and the paths. They are not shaped yet."""
        reads = self.reads(paths)
        in_message = [path for path in reads if not path.within(ORIGIN_FIELDS)]
        batch = with_fields((format or self._format).decode(messages, in_message, report), reads)
        report.count("events_in", len(messages.values))
        return self._timed(self.settings.unpack(batch, self._with_time(paths), report), report)

    def _with_time(self, paths: Collection[Path]) -> set[Path]:
        return {*paths, self.settings.time} if self.settings.time else set(paths)

    def _timed(self, batch: Batch, report: Report) -> Batch:
        field, format = self.settings.time, self.settings.time_format
        if not field:
            if ARRIVAL not in batch.columns:
                raise Mistake(f"{self.name}: a file's events have no Kafka time; name their field with `time: .FIELD`")
            return batch.hstack([batch[ARRIVAL].alias(TIME)])
        batch = batch.hstack([read_times(batch[field.name], format, self.settings.timezone).alias(TIME)])
        if batch[TIME].has_nulls():
            unread = batch.filter(pl.col(TIME).is_null())
            report.screen(unread, pl.lit(f"{field}: ") + time_problem(field.value, format).fill_null("no time"))
            batch = batch.drop_nulls(TIME)
        if ARRIVAL in batch.columns:
            ahead = batch[TIME] - batch[ARRIVAL] > self.settings.max_future
            if ahead.any():
                reason = f"its time is over {format_duration(self.settings.max_future)} ahead of Kafka's (max_future)"
                batch = report.screen(batch, pl.when(ahead).then(pl.lit(reason)))
        return batch
