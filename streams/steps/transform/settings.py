"""The step's settings, which are the body of Elasticsearch's request."""

from typing import Any, ClassVar, Literal, Self

import xxhash
from pydantic import Field, TypeAdapter, ValidationInfo, model_validator

from streams.events.settings import Duration, NamedFile, OneOrMore, Settings, duration
from streams.steps.contract import Context, StepSettings
from streams.steps.transform.console import read_request
from streams.steps.transform.latest import LatestSettings
from streams.steps.transform.pivot import PivotSettings
from streams.steps.transform.query import Query
from streams.steps.transform.retention import Retention, RetentionSettings
from streams.steps.transform.shard import Plan
from streams.steps.transform.step import Transform
from streams.steps.transform.values import Dates

ABOUT_THE_REQUEST = {"id", "version", "create_time", "authorization", "_meta"}


class Source(Settings):
    index: OneOrMore[str] = ()
    """Accepted and unneeded: events come from `input`."""
    query: Query | None = None
    """Only the events that match count. Each is judged once, when it arrives."""


class Destination(Settings):
    index: str | None = None
    """Accepted and unneeded: a sink names the index."""
    aliases: list[Any] = Field(default=[])
    """Accepted and unneeded."""


class Tuning(Settings):
    max_page_search_size: int | None = None
    """Accepted and unneeded."""
    docs_per_second: float | None = None
    """Accepted and unneeded."""
    align_checkpoints: bool | None = None
    """Accepted and unneeded."""
    deduce_mappings: bool | None = None
    """Accepted and unneeded."""
    num_failure_retries: int | None = None
    """Accepted and unneeded."""
    unattended: bool | None = None
    """Accepted and unneeded."""
    use_point_in_time: bool | None = None
    """Accepted and unneeded."""
    dates_as_epoch_millis: Literal[False] = False
    """Dates are always ISO strings."""


class TransformSettings(StepSettings):
    takes_revisions: ClassVar[bool] = False

    type: Literal["transform"]
    """One live document for each entity."""
    from_: NamedFile | None = Field(None, alias="from")
    """A file with a request as copied from Kibana's console. Keys given here take the place of its own."""
    pivot: PivotSettings | None = None
    """Makes each document from groups and aggregations."""
    latest: LatestSettings | None = None
    """Keeps each entity's newest event."""
    source: Source = Source()
    """Holds the `query`."""
    frequency: Duration = duration("1s")
    """The least wall time between two rounds of documents."""
    retention_policy: RetentionSettings | None = None
    """Deletes old documents, and frees their state."""
    dest: Destination | None = None
    """Accepted and unneeded."""
    description: str | None = None
    """Accepted and unneeded."""
    sync: dict[str, Any] | None = None
    """Accepted and unneeded: no event is missed, however late."""
    settings: Tuning | None = None
    """Accepted and unneeded."""

    @model_validator(mode="before")
    @classmethod
    def _with_saved_request(cls, given: object, info: ValidationInfo) -> object:
        if not isinstance(given, dict):
            return given
        if isinstance(given.get("from"), str):
            given = read_request(TypeAdapter(NamedFile).validate_python(given["from"], context=info.context)) | given
        return {key: value for key, value in given.items() if key not in ABOUT_THE_REQUEST}

    @model_validator(mode="after")
    def _can_be_built(self) -> Self:
        if (self.pivot is None) == (self.latest is None):
            raise ValueError("give either pivot or latest")
        if self.pivot and self.retention_policy:
            field, names = self.retention_policy.time.field, [*self.pivot.group_by, *self.pivot.aggregations]
            if not any(map(field.within, names)):
                raise ValueError(f"retention_policy reads {field}, but documents have {', '.join(map(str, names))}")
        try:
            self._built(Dates())
        except OverflowError:
            raise ValueError("a number in a query is too large for a double") from None
        return self

    def build(self, context: Context) -> Transform:
        return self._built(Dates(context.time_field, context.time_zone))

    def _built(self, dates: Dates) -> Transform:
        settings = self.pivot or self.latest
        assert settings
        recipe = settings.build(dates)
        query = self.source.query.test(dates) if self.source.query else None
        retention = Retention(self.retention_policy.time, recipe, dates) if self.retention_policy else None
        edition = self.model_dump_json(include={"pivot", "latest", "retention_policy"}, exclude_defaults=True)
        plan = Plan(recipe, retention, self.frequency, xxhash.xxh3_128_digest(edition.encode()))
        return Transform(plan, query, settings.fingerprint())
