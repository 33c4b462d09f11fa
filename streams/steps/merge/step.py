"""The settings of `merge`, and how an event becomes patches: some fields of the document with a given `_id`."""

from typing import Annotated, Literal

import polars as pl
from pydantic import BeforeValidator, Field

from streams.events import values
from streams.events.batch import KEY, TIME, Batch
from streams.events.keys import canonical, digest
from streams.events.paths import Path
from streams.events.settings import Duration, OneOrMore, duration
from streams.events.times import TimeFormat, Zone, iso, parse_time, time_problem
from streams.state.store import Store
from streams.steps.contract import Context, Outputs, Shard, Step, StepSettings
from streams.steps.merge.samples import DATE, ENTITY, MESSAGE, NAME, OWN_TIME, ROW, VALUE, SampleReader
from streams.steps.merge.waiting import WaitingPatches

WILCO_ENTITY = (".fwot.reg", ".fwot", ".reg")
WILCO_TIME = (Path.parse(".computeDate"), Path.parse(".computedDate"))
UNIQUE, PROBLEM = "unique", "problem"


def _whole_event_for_fields(given: object) -> object:
    return "." if given == "fields" else given


class MergeSettings(StepSettings):
    type: Literal["merge"]
    entity: OneOrMore[Path] = Field(default=WILCO_ENTITY, min_length=1)  # type: ignore[arg-type]
    """What a document is about, such as an aircraft. Of several paths, the first with text or a number counts."""
    time: OneOrMore[Path] = ()
    """When the samples were taken. By default `computeDate`, `computedDate`, or else the source's `time` field."""
    time_format: TimeFormat = None
    """How to read that time, and the samples' own."""
    timezone: Zone = "UTC"
    """The zone of times that have no offset."""
    resolution: Duration = Field(default="1ms", gt=0)  # type: ignore[assignment]
    """Times are floored to this, so that samples taken close together share a document."""
    samples: Annotated[Path, BeforeValidator(_whole_event_for_fields)] = Field(default=".samples")  # type: ignore[assignment]
    """A list of `{name, value}`, or an object of values by name; `fields` takes every other top-level field."""
    id: OneOrMore[Path] = Field(default=(".msg_id", ".id"))  # type: ignore[arg-type]
    """The message's id, which becomes `msg_id`."""
    tags: Path = Field(default=".tags")  # type: ignore[assignment]
    """Where to look for `unique_tag`: a string, `{id}`, or a list of either."""
    unique_tag: str = "BIGDATA_NO_AGG"
    """A message with this tag, in any case, gets a document of its own."""
    lag: Duration = duration("1s")
    """How long a document gathers messages before it is sent. Later ones are merged into the stored document."""

    def build(self, context: Context) -> Step:
        return Merge(self, context.time_field)


class Merge(Step):
    revisions = "update"
    identity = (Path((ENTITY,)), Path((DATE,)))

    def __init__(self, settings: MergeSettings, source_time: Path | None) -> None:
        self._settings = settings
        self._ids = [path for path in settings.id if path not in settings.entity]
        self._times = settings.time or WILCO_TIME
        # The source has read its own time field already, in its own format.
        self._source_time = source_time if not settings.time or source_time in settings.time else None
        identity = [*settings.entity, *self._times, *self._ids]
        not_samples = {".".join(map(str, path.parts)) for path in [*identity, self._source_time] if path}
        self._samples = SampleReader(settings.samples, not_samples)
        self.paths = {*identity, settings.tags, self._samples.reads}

    def route(self, batch: Batch, out: Outputs) -> pl.DataFrame:
        samples, problems = self._samples.read(batch)
        events = batch.select(
            TIME,
            *{path.name for path in self._times},
            _first_scalar(self._settings.entity).alias(ENTITY),
            _first_scalar(self._ids).alias(MESSAGE),
            self._is_unique(batch[self._settings.tags.name]),
        )
        parts = _by_event_and_time(samples)
        parts = self._dated(parts.hstack(events[parts[ROW]]))
        if parts[PROBLEM].null_count() < parts.height:
            problems = dict(parts.select(ROW, PROBLEM).drop_nulls().iter_rows()) | problems
        if problems:
            parts = parts.filter(~pl.col(ROW).is_in(list(problems)))
        out.screen_rows(batch, problems)
        return self._patches(parts) if parts.height else parts

    def open(self, store: Store, out: Outputs) -> Shard:
        return WaitingPatches(store, out, self._settings.lag)

    def fingerprint(self) -> dict[str, object]:
        return {}  # rows and state are finished patches, which no setting changes the meaning of

    def delay(self, output: str) -> int:
        return self._settings.lag + self._settings.resolution

    def mapping(self) -> dict[Path, str]:
        return {Path((ENTITY,)): "keyword", Path((DATE,)): "date", Path((MESSAGE,)): "keyword"}

    def _is_unique(self, tags: pl.Series) -> pl.Series:
        wanted = self._settings.unique_tag.casefold()
        kinds = tags.drop_nulls().unique()
        tagged = pl.Series([wanted in _tag_names(kind) for kind in values.decoded(kinds)], dtype=pl.Boolean)
        return tags.is_in(kinds.filter(tagged).implode()).fill_null(False).alias(UNIQUE)

    def _dated(self, parts: pl.DataFrame) -> pl.DataFrame:
        settings = self._settings
        given = pl.coalesce(OWN_TIME, *(path.value for path in self._times if path != self._source_time))
        time = parse_time(given, settings.time_format, settings.timezone)
        if self._source_time:
            time = pl.when(given.is_null()).then(TIME).otherwise(time)
        parts = parts.with_columns((time // settings.resolution * settings.resolution).alias(TIME))
        if not parts[TIME].has_nulls() and not parts[ENTITY].has_nulls():
            return parts.with_columns(pl.lit(None, pl.String).alias(PROBLEM))
        problem = (
            pl.when(pl.col(ENTITY).is_null())
            .then(pl.lit(f"the entity is missing: no text or number at {_listed(settings.entity)}"))
            .when(pl.col(TIME).is_null() & given.is_null())
            .then(pl.lit(f"the time is missing: nothing at {_listed(self._times)}"))
            .when(pl.col(TIME).is_null())
            .then(time_problem(given, settings.time_format))
        )
        return parts.with_columns(problem.alias(PROBLEM))

    def _patches(self, parts: pl.DataFrame) -> pl.DataFrame:
        entity, times = pl.col(ENTITY), parts[TIME].unique()
        dates = times.to_frame().select(iso(pl.col(TIME)).str.strip_suffix("Z").str.strip_suffix(".000")).to_series()
        parts = parts.with_columns(pl.col(TIME).replace_strict(times, dates, return_dtype=pl.String).alias(DATE))
        suffix = pl.lit(None, pl.String)
        if parts[UNIQUE].any():
            content = digest(pl.struct(OWN_TIME, NAME, VALUE).struct.json_encode().str.join("\n").over(ROW))
            suffix = pl.when(UNIQUE).then(pl.coalesce(values.text(pl.col(MESSAGE)), content))
        key = pl.concat_str(values.text(entity), DATE, suffix, separator="_", ignore_nulls=True)
        as_text = pl.when(values.is_text(entity)).then(entity).otherwise('"' + entity + '"')
        return parts.select(key.alias(KEY), TIME, as_text, DATE, MESSAGE, NAME, VALUE)


def _by_event_and_time(samples: pl.DataFrame) -> pl.DataFrame:
    """A row for each run of samples that share both, with lists of their names and values."""
    starts = pl.col(ROW).ne_missing(pl.col(ROW).shift()) | pl.col(OWN_TIME).ne_missing(pl.col(OWN_TIME).shift())
    runs = samples.with_columns(run=starts.cum_sum().set_sorted()).group_by("run", maintain_order=True)
    return runs.agg(pl.col(ROW, OWN_TIME).first(), NAME, VALUE)


def _first_scalar(paths: list[Path] | tuple[Path, ...]) -> pl.Expr:
    scalars = [pl.when(path.value.str.contains(r'^(?:"[^"]|[-0-9])')).then(path.value) for path in paths]
    return canonical(pl.coalesce(scalars)) if scalars else pl.lit(None, pl.String)


def _tag_names(tags: object) -> list[str]:
    listed = tags if isinstance(tags, list) else [tags]
    return [str(tag.get("id") if isinstance(tag, dict) else tag).casefold() for tag in listed]


def _listed(paths: tuple[Path, ...]) -> str:
    return " or ".join(map(str, paths))
