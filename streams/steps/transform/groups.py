"""A pivot's `group_by`: which entities an event belongs to."""

import math
from abc import abstractmethod
from typing import Annotated, ClassVar, Self

import polars as pl
from pydantic import AfterValidator, Field, model_validator

from streams.events import keys, values
from streams.events.batch import KEY
from streams.events.times import iso, parse_time
from streams.events.times.zones import UTC, Zone
from streams.steps.accumulators.contract import Reading
from streams.steps.accumulators.numbers import SHOWN, quotient
from streams.steps.contract import NUMBER_OR_KEYWORD
from streams.steps.transform.calendar import CALENDAR_UNITS, CLOCK_UNITS, Rounding, fixed_length
from streams.steps.transform.choice import Choice
from streams.steps.transform.points import Points, position, shape
from streams.steps.transform.values import OfValues, Values

NAMED_UNITS = dict(
    zip(["second", "minute", "hour", "day", "week", "month", "quarter", "year"], "smhdwMqy", strict=True)
)
MERCATOR_EDGE = 85.0511287798066


def date_text(time: pl.Expr) -> pl.Expr:
    return '"' + iso(time.cast(pl.Int64, strict=False)) + '"'


class Grouping(OfValues):
    points: ClassVar[bool] = False

    missing_bucket: bool = False
    """Events without a value form a group, whose key is null. Otherwise they are left out."""

    @abstractmethod
    def key(self, of: Values) -> pl.Expr:
        """The JSON text that tells a value's group from the others."""

    def readings(self, of: Values) -> list[Reading]:
        return []

    def problem(self, of: Values) -> pl.Expr:
        """Why a value has no group, or null. It may read the key, as `KEY`."""
        return pl.lit(None, pl.String)

    def written(self, key: pl.Expr, of: Values) -> pl.Expr:
        """A key as the document has it."""
        return key

    @abstractmethod
    def mapped_as(self, of: Values) -> str: ...


class Terms(Grouping):
    def key(self, of: Values) -> pl.Expr:
        return keys.canonical(of.path.value)

    def written(self, key: pl.Expr, of: Values) -> pl.Expr:
        return date_text(key) if of.is_time else key

    def mapped_as(self, of: Values) -> str:
        return "date" if of.is_time else NUMBER_OR_KEYWORD


class Histogram(Grouping):
    interval: float = Field(gt=0, allow_inf_nan=False)
    """The width of a group. Its key is its lower bound."""

    def key(self, of: Values) -> pl.Expr:
        lower = quotient(of.numbers.amount, pl.lit(self.interval)).floor() * self.interval
        return keys.canonical(values.from_number(lower))

    def readings(self, of: Values) -> list[Reading]:
        return [of.numbers]

    def problem(self, of: Values) -> pl.Expr:
        return of.numbers.problem

    def mapped_as(self, of: Values) -> str:
        return "double"


def _is_a_length(text: str) -> str:
    fixed_length(text)
    return text


def _calendar_unit(text: str) -> str:
    unit = NAMED_UNITS.get(text) or text.removeprefix("1")
    if unit not in NAMED_UNITS.values():
        raise ValueError(
            f"{text!r} is not one calendar unit; write 1m, 1h, 1d, 1w, 1M, 1q or 1y, or use fixed_interval"
        )
    return "1" + unit


class DateHistogram(Grouping):
    fixed_interval: Annotated[str, AfterValidator(_is_a_length)] | None = None
    """The length of a group, such as `90m`."""
    calendar_interval: Annotated[str, AfterValidator(_calendar_unit)] | None = None
    """One minute, hour, day, week (from Monday), month, quarter or year."""
    time_zone: Zone = UTC
    """The zone whose clocks the groups follow."""
    offset: Annotated[str, AfterValidator(_is_a_length)] = "0s"
    """Moves the start of every group, such as `+6h`."""

    @model_validator(mode="after")
    def _one_interval(self) -> Self:
        if (self.fixed_interval is None) == (self.calendar_interval is None):
            raise ValueError("give either fixed_interval or calendar_interval")
        if self.fixed_interval and fixed_length(self.fixed_interval) <= 0:
            raise ValueError("fixed_interval must be more than 0")
        return self

    def _time(self, of: Values) -> pl.Expr:
        return of.path.value.cast(pl.Int64) if of.is_time else parse_time(of.path.value, zone=of.dates.zone)

    def key(self, of: Values) -> pl.Expr:
        unit, offset = (self.calendar_interval or "")[1:], fixed_length(self.offset)
        size = CLOCK_UNITS.get(unit) or CALENDAR_UNITS.get(unit) or fixed_length(self.fixed_interval or "")
        return (Rounding(size, self.time_zone).down(self._time(of) - offset) + offset).cast(pl.String)

    def problem(self, of: Values) -> pl.Expr:
        unread = pl.when(pl.col(KEY).is_null()).then(of.path.value)
        return f"{of.path} is not a date: " + unread.str.head(SHOWN)

    def written(self, key: pl.Expr, of: Values) -> pl.Expr:
        return date_text(key)

    def mapped_as(self, of: Values) -> str:
        return "date"


class GeotileGrid(Grouping):
    points: ClassVar[bool] = True

    precision: int = Field(7, ge=0, le=29)
    """The zoom level of the map tiles. A document has its tile as a polygon."""

    def key(self, of: Values) -> pl.Expr:
        point, tiles = Points(of.path), 1 << self.precision
        sine = point.lat.clip(-MERCATOR_EDGE, MERCATOR_EDGE).radians().sin()
        across, down = (
            quotient(point.lon + 180, pl.lit(360.0)),
            0.5 - ((1 + sine) / (1 - sine)).log() * (0.25 / math.pi),
        )
        x, y = ((share * tiles).floor().clip(0, tiles - 1).cast(pl.Int64) for share in (across, down))
        return (x * tiles + y).cast(pl.String)

    def readings(self, of: Values) -> list[Reading]:
        return [Points(of.path)]

    def problem(self, of: Values) -> pl.Expr:
        return Points(of.path).problem

    def written(self, key: pl.Expr, of: Values) -> pl.Expr:
        tile, tiles = key.cast(pl.Int64, strict=False), 1 << self.precision
        west, east = ((tile // tiles + side) * (360 / tiles) - 180 for side in (0, 1))
        north, south = (
            (math.pi * (1 - (tile % tiles + side) * (2 / tiles))).sinh().arctan().degrees() for side in (0, 1)
        )
        corners = [(east, south), (west, south), (west, north), (east, north), (east, south)]
        return shape("polygon", *(position(*corner) for corner in corners), depth=2)

    def mapped_as(self, of: Values) -> str:
        return "geo_shape"


class Group(Choice):
    what: ClassVar[str] = "group"

    terms: Terms | None = None
    """A group for each value."""
    histogram: Histogram | None = None
    """Ranges of numbers, all of one width."""
    date_histogram: DateHistogram | None = None
    """Periods of time."""
    geotile_grid: GeotileGrid | None = None
    """Map tiles."""
