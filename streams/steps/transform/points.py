"""Reads a field as places on Earth, in each of the ways that Elasticsearch's `geo_point` is written."""

import re
from dataclasses import dataclass
from typing import Any

import polars as pl

from streams.events import values
from streams.events.batch import Batch
from streams.events.fields import decode_each
from streams.events.paths import Path
from streams.steps.accumulators.contract import Reading
from streams.steps.accumulators.numbers import SHOWN

GEOHASH_DIGITS = "0123456789bcdefghjkmnpqrstuvwxyz"


def _geohash(text: str) -> tuple[float, float]:
    """The south-west corner of the cell."""
    bits = "".join(f"{GEOHASH_DIGITS.index(digit):05b}" for digit in text)
    lon, lat = (int(half, 2) / 2 ** len(half) for half in (bits[::2], bits[1::2]))
    return lat * 180 - 90, lon * 360 - 180


def _point(value: Any) -> tuple[float, float]:
    match value:
        case {"lat": lat, "lon": lon} | {"coordinates": [lon, lat, *_]} | [lon, lat] | [lon, lat, _]:
            pass
        case str() if wkt := re.fullmatch(r"(?i)POINT ?\( *(\S+) +([^\s)]+)[^)]*\)", value):
            lon, lat = wkt.groups()
        case str() if "," in value:
            lat, lon = value.split(",")[:2]
        case str() if 0 < len(value) <= 12:
            lat, lon = _geohash(value)
        case _:
            raise ValueError
    if not all(type(part) in (int, float, str) for part in (lat, lon)):
        raise ValueError
    lat, lon = float(str(lat)), float(str(lon))
    if not (abs(lat) <= 90 and abs(lon) <= 180):
        raise ValueError
    return lat, lon


@dataclass(frozen=True)
class Points(Reading):
    path: Path

    @property
    def lat(self) -> pl.Expr:
        return pl.col(f"lat {self}")

    @property
    def lon(self) -> pl.Expr:
        return pl.col(f"lon {self}")

    @property
    def problem(self) -> pl.Expr:
        return pl.when(self.lat.is_null()).then(f"{self.path} is not a geo point: " + self.path.value.str.head(SHOWN))

    def read(self, batch: Batch) -> list[pl.Series]:
        points, _ = decode_each(_point, values.decoded(batch[self.path.name]))
        return [
            pl.Series(f"{part} {self}", [point and point[at] for point in points], pl.Float64)
            for at, part in enumerate(("lat", "lon"))
        ]


def position(lon: pl.Expr, lat: pl.Expr) -> pl.Expr:
    return "[" + values.from_number(lon) + "," + values.from_number(lat) + "]"


def shape(kind: str, *coordinates: pl.Expr, depth: int = 1) -> pl.Expr:
    """GeoJSON, with the positions inside `depth` lists."""
    inside = pl.concat_str(coordinates, separator=",")
    return f'{{"type":"{kind}","coordinates":' + "[" * depth + inside + ("]" * depth + "}")
