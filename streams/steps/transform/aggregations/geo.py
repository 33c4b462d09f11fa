"""`geo_centroid`, `geo_bounds` and `geo_line`."""

import polars as pl

from streams.events import values
from streams.steps.accumulators.contract import Accumulator
from streams.steps.accumulators.lists import ROW, Listed, first_in_row, one
from streams.steps.accumulators.numbers import Numbers, quotient
from streams.steps.accumulators.totals import Additive
from streams.steps.transform.points import Points, position, shape


class _OfPoints(Accumulator):
    mapped_as = "geo_shape"

    def __init__(self, name: str, points: Points) -> None:
        self.name, self.points, self.readings = name, points, [points]

    def problem(self) -> pl.Expr:
        return self.points.problem


class Centroid(_OfPoints, Additive):
    mapped_as = "geo_point"

    def lift(self) -> dict[str, pl.Expr]:
        count = self.points.lat.is_not_null().cast(pl.Int64)
        return {self.column("lat"): self.points.lat, self.column("lon"): self.points.lon, self.column("count"): count}

    def result(self) -> pl.Expr:
        lat, lon = (values.from_number(quotient(self.total(part), self.total("count"))) for part in ("lat", "lon"))
        return '"' + lat + ", " + lon + '"'


class Bounds(_OfPoints):
    """The two hemispheres are kept apart, since the narrowest box may cross the date line."""

    def __init__(self, name: str, points: Points, wraps: bool) -> None:
        super().__init__(name, points)
        self._wraps = wraps

    def lift(self) -> dict[str, pl.Expr]:
        lon = self.points.lon
        parts = {"lat": self.points.lat, "east": pl.when(lon >= 0).then(lon), "west": pl.when(lon < 0).then(lon)}
        return {self.column(f"{part} {end}"): value for part, value in parts.items() for end in ("min", "max")}

    def combine(self) -> dict[str, pl.Expr]:
        return {name: pl.min(name) if name.endswith("min") else pl.max(name) for name in self.lift()}

    def result(self) -> pl.Expr:
        bottom, top, east_min, east_max, west_min, west_max = map(pl.col, self.lift())
        wrapped = (360 - east_min + west_max < east_max - west_min) & self._wraps
        left = pl.when(wrapped).then(east_min).otherwise(pl.coalesce(west_min, east_min))
        right = pl.when(wrapped).then(west_max).otherwise(pl.coalesce(east_max, west_max))
        ring = [
            position(*corner) for corner in [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]
        ]
        return (
            pl.when((left == right) & (top == bottom))
            .then(shape("point", ring[0], depth=0))
            .when((left == right) | (top == bottom))
            .then(shape("linestring", ring[0], ring[2]))
            .otherwise(shape("polygon", *ring, depth=2))
        )


class Line(_OfPoints, Listed):
    def __init__(self, name: str, points: Points, sort: Numbers, size: int, descending: bool) -> None:
        super().__init__(name, points)
        self.readings, self._sort, self._size, self._sign = [points, sort], sort, size, -1 if descending else 1

    def lift(self) -> dict[str, pl.Expr]:
        entry = pl.struct(rank=self._sort.amount * self._sign, lon=self.points.lon, lat=self.points.lat)
        return {self.column("entries"): one(entry, self._sort.amount.is_not_null() & self.points.lat.is_not_null())}

    def problem(self) -> pl.Expr:
        return pl.coalesce(self.points.problem, self._sort.problem)

    def tidy(self, entries: pl.DataFrame, states: pl.DataFrame) -> pl.DataFrame:
        return entries.sort(ROW, "rank", "lon", "lat").filter(first_in_row(self._size + 1))

    def truncated(self) -> pl.Expr:
        return self.entries.list.len() > self._size

    def result(self) -> pl.Expr:
        entry = pl.element().struct
        kept = self.entries.list.head(self._size).list.eval(position(entry.field("lon"), entry.field("lat")))
        line = kept.list.join(",")
        return pl.when(kept.list.len() == 1).then(shape("Point", line, depth=0)).otherwise(shape("LineString", line))
