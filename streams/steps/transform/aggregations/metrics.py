"""The settings of each aggregation that has no buckets."""

from typing import Annotated, Literal

import polars as pl
from pydantic import BeforeValidator, Field

from streams.events import values
from streams.events.batch import TIME
from streams.events.paths import Path
from streams.events.settings import OneOrMore, Settings
from streams.steps.accumulators.contract import Accumulator
from streams.steps.accumulators.distinct import EXACT, Cardinality
from streams.steps.accumulators.extremes import Edge
from streams.steps.accumulators.named import USUAL_PERCENTS, Percents
from streams.steps.accumulators.quantiles import Percentiles
from streams.steps.accumulators.totals import Average, Count, Sum
from streams.steps.transform.aggregations.geo import Bounds, Centroid, Line
from streams.steps.transform.aggregations.scope import Scope
from streams.steps.transform.aggregations.statistics import (
    Boxplot,
    DatedExtreme,
    MedianDeviation,
    Stats,
    WeightedAverage,
)
from streams.steps.transform.groups import date_text
from streams.steps.transform.points import Points
from streams.steps.transform.ranking import Ranked
from streams.steps.transform.values import Dates, FieldName, OfValuesOrDefault, Values, dotted


class Metric(OfValuesOrDefault):
    def build(self, kind: str, name: str, scope: Scope) -> Accumulator:
        of = self.values(scope.dates, points=kind.startswith("geo_"))
        return scope.over(of, self.accumulator(kind, name, of))

    def accumulator(self, kind: str, name: str, of: Values) -> Accumulator:
        match kind:
            case "min" | "max":
                return DatedExtreme(name, of, greatest=kind == "max")
            case "value_count":
                return Count(name, of.path)
            case "geo_centroid":
                return Centroid(name, Points(of.path))
        numeric = {"sum": Sum, "avg": Average, "stats": Stats, "boxplot": Boxplot}
        built: Accumulator = numeric.get(kind, MedianDeviation)(name, of.numbers)
        return built


class CardinalitySettings(Metric):
    precision_threshold: int = Field(EXACT, ge=0)
    """The count is exact up to this many values, at most 40,000. Less than the default has no effect."""

    def accumulator(self, kind: str, name: str, of: Values) -> Accumulator:
        return Cardinality(name, of.path, min(self.precision_threshold, 40_000))


class PercentilesSettings(Metric):
    percents: Percents = USUAL_PERCENTS
    """Each gives a field of the result: 99.9 is `99_9`."""
    keyed: bool = True
    """Has no effect on a document, as in Elasticsearch."""

    def accumulator(self, kind: str, name: str, of: Values) -> Accumulator:
        return Percentiles(name, of.numbers, self.percents)


class ExtendedStatsSettings(Metric):
    sigma: float = Field(2, ge=0, allow_inf_nan=False)
    """How many standard deviations the bounds lie from the mean."""

    def accumulator(self, kind: str, name: str, of: Values) -> Accumulator:
        return Stats(name, of.numbers, self.sigma)


class BoundsSettings(Metric):
    wrap_longitude: bool = True
    """Whether the box may cross the date line."""

    def accumulator(self, kind: str, name: str, of: Values) -> Accumulator:
        return Bounds(name, Points(of.path), self.wrap_longitude)


class WeightedAverageSettings(Settings):
    value: OfValuesOrDefault
    """What is averaged."""
    weight: OfValuesOrDefault
    """One number an event. An event without one does not count."""

    def build(self, kind: str, name: str, scope: Scope) -> Accumulator:
        value, weight = self.value.values(scope.dates), self.weight.values(scope.dates)
        weight = weight.apart_from(value)
        return scope.over(value, WeightedAverage(name, value.numbers, weight.numbers), weight)


class JustField(Settings):
    field: FieldName
    """The field to read."""

    def written(self, dates: Dates) -> pl.Expr:
        """Its JSON text as a document has it."""
        return date_text(pl.col(TIME)) if self.field == dates.field else self.field.value

    def edge(self, name: str, dates: Dates, *, last: bool) -> Accumulator:
        return Edge(name, self.field, last=last, value=self.written(dates))


class LineSettings(Settings):
    point: JustField
    """The places."""
    sort: JustField
    """A number or date that orders them."""
    sort_order: Literal["ASC", "DESC", "asc", "desc"] = "ASC"
    """The direction of the line."""
    size: int = Field(10_000, ge=1, le=10_000)
    """The most points. The first in order stay."""
    include_sort: bool = False
    """Has no effect on a document, as in Elasticsearch."""

    def build(self, kind: str, name: str, scope: Scope) -> Accumulator:
        points = Values(self.point.field, scope.dates, points=True)
        sort = Values(self.sort.field, scope.dates).apart_from(points)
        line = Line(name, Points(points.path), sort.numbers, self.size, self.sort_order.lower() == "desc")
        return scope.over(points, line, sort)


def _one_sort(sort: object) -> object:
    """Takes `field`, `{field: desc}` and `{field: {order: desc}}`, alone or as a list of one."""
    sort = sort[0] if isinstance(sort, list) and len(sort) == 1 else sort
    if not isinstance(sort, dict):
        return {sort: "asc"} if isinstance(sort, str) else sort
    return {name: how["order"] if isinstance(how, dict) and [*how] == ["order"] else how for name, how in sort.items()}


class TopMetricsSettings(Settings):
    metrics: OneOrMore[JustField] = Field(min_length=1)
    """The fields to take from the top event."""
    sort: Annotated[
        dict[FieldName, Literal["asc", "desc"]], Field(min_length=1, max_length=1), BeforeValidator(_one_sort)
    ]
    """One field, and whether its least or greatest value is the top."""
    size: Literal[1] = 1
    """A document holds one top event."""

    def build(self, kind: str, name: str, scope: Scope) -> Accumulator:
        [(sort, direction)] = self.sort.items()
        paths = [metric.field for metric in self.metrics]
        top = values.json_object({Path((dotted(one.field),)): one.written(scope.dates) for one in self.metrics})
        return Ranked(name, top, paths, sort, scope.dates, last=direction == "desc")
