"""The sink's settings. Its outbox is keyed by labels, so the changes of one alert stay in order."""

from functools import partial
from typing import Annotated, Literal, Self

import polars as pl
from pydantic import Field, StringConstraints, model_validator

from streams.events import values
from streams.events.batch import DOCUMENT, KEY, OFFSET, ORIGIN, TIME, Batch
from streams.events.fields import decode_each
from streams.events.paths import EVENT
from streams.events.report import Report
from streams.events.settings import Duration, duration
from streams.sinks.alertmanager.notices import NOTICE, notice_of
from streams.sinks.alertmanager.writer import ALERTS, AlertmanagerWriter
from streams.sinks.connection import Connection, ConnectionSettings
from streams.sinks.contract import OutsideSink, SinkSettings, Writer
from streams.steps.contract import Context

LabelName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_]*$")]


class AlertmanagerSettings(SinkSettings, ConnectionSettings):
    type: Literal["alertmanager"]
    labels: dict[LabelName, str] = Field(default={})
    """Labels to add to every alert, such as `severity`."""
    resend: Duration = duration("1m")
    """How often a firing alert is sent again."""
    expire: Duration = duration("1h")
    """How long Alertmanager goes on holding an alert as firing when no worker sends it any more."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.expire < 2 * self.resend or not self.resend:
            raise ValueError("resend must be above 0 and at most half of expire, or firing alerts would flap")
        if "alertname" in self.labels:
            raise ValueError("the label alertname is the alert's own name, and cannot be set")
        return self

    def build(self, context: Context) -> OutsideSink:
        if context.upstream:
            raise ValueError(f"takes alerts, not results; write input: {self.input[0]}.alerts")
        return AlertmanagerSink(self)


class AlertmanagerSink(OutsideSink):
    paths = (EVENT,)

    def __init__(self, settings: AlertmanagerSettings) -> None:
        self._settings = settings

    def route(self, batch: Batch, report: Report) -> pl.DataFrame:
        notices, problems = decode_each(
            partial(notice_of, fixed_labels=self._settings.labels), batch[DOCUMENT].to_list()
        )
        batch = report.screen_rows(batch, {row: f"not an alert: {reason}" for row, reason in problems.items()})
        notices = list(filter(None, notices))
        keys = values.column([notice.labels for notice in notices], KEY)
        return batch.select(keys, values.column(notices, NOTICE), TIME, ORIGIN, OFFSET, DOCUMENT)

    def open(self) -> Writer:
        return AlertmanagerWriter(self._connection(), self._settings.resend, self._settings.expire)

    def check(self) -> None:
        connection = self._connection()
        try:
            connection.request("POST", ALERTS, [])
        finally:
            connection.close()

    def _connection(self) -> Connection:
        return Connection(self._settings, "Alertmanager")
