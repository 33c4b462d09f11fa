"""Sets, distributions and histograms: the metric values that are objects."""

from dataclasses import dataclass
from typing import Any, Literal

import msgspec
import polars as pl

from streams.events import keys, values
from streams.events.batch import Batch
from streams.events.fields import decode_each
from streams.events.paths import Path
from streams.steps.accumulators.contract import Reading
from streams.steps.accumulators.lists import ROW, Collected, Listed, first_in_row, json_list
from streams.steps.accumulators.numbers import SHOWN

MOST_ITEMS = 100_000
"""The cap on a set's members, a distribution's samples and a histogram's buckets."""


class _Sample(msgspec.Struct):
    value: float
    rate: float = 1


class _Bucket(msgspec.Struct):
    upper_limit: float | Literal["+Inf", "inf", "Infinity"] | None
    count: float


class _Contents(msgspec.Struct):
    values: list[Any] | None = None
    samples: list[_Sample] | None = None
    buckets: list[_Bucket] | None = None
    count: float | None = None
    sum: float | None = None


_decode = msgspec.json.Decoder(_Contents, strict=False).decode
_COLUMNS = pl.Struct(
    {
        "values": pl.List(pl.String),
        "samples": pl.List(pl.String),
        "buckets": pl.List(pl.Struct({"upper_limit": pl.Float64, "count": pl.Float64})),
        "count": pl.Float64,
        "sum": pl.Float64,
    }
)


def _checked(text: str) -> dict[str, Any]:
    """The contents in the types of `_COLUMNS`. Members and samples stay JSON text."""
    checked = msgspec.structs.asdict(_decode(text))
    if checked["values"]:
        checked["values"] = list(dict.fromkeys(map(values.encode, checked["values"])))
    if checked["samples"]:
        checked["samples"] = list(map(values.encode, msgspec.json.decode(text)["samples"]))
    for bucket in checked["buckets"] or ():
        if isinstance(bucket.upper_limit, str):
            bucket.upper_limit = None
    return checked


@dataclass(frozen=True)
class Contents(Reading):
    """Null for any value but a well-formed object."""

    path: Path

    def part(self, name: str) -> pl.Expr:
        return pl.col(str(self)).struct.field(name)

    def lacks(self, fine: pl.Expr, what: str) -> pl.Expr:
        return pl.when(~fine).then(f"{self.path} is not {what}: " + self.path.value.str.head(SHOWN))

    def read(self, batch: Batch) -> list[pl.Series]:
        texts = batch[self.path.name]
        objects = texts.str.starts_with("{").arg_true()
        canonical = texts.gather(objects).to_frame("value").select(keys.canonical(pl.col.value)).to_series()
        checked, _ = decode_each(_checked, canonical.to_list())
        placed = texts.clear(len(texts)).scatter(objects, values.column(checked))
        return [placed.str.json_decode(_COLUMNS).alias(str(self))]


def _plain_number(amount: pl.Expr) -> pl.Expr:
    return values.from_number(amount).str.strip_suffix(".0")


class Samples(Collected):
    def __init__(self, name: str, contents: Contents) -> None:
        super().__init__(name, contents.part("samples"), MOST_ITEMS)
        self.paths, self.readings, self._contents = [contents.path], [contents], contents

    def problem(self) -> pl.Expr:
        return self._contents.lacks(self._lists.is_not_null(), "a distribution, {samples: [{value, rate}]}")

    def result(self) -> pl.Expr:
        listed = json_list(self.state("values").list.head(MOST_ITEMS))
        return '{"samples":' + listed + "}"

    def mapping(self) -> dict[tuple[str, ...], str]:
        return {("samples", "value"): "double", ("samples", "rate"): "double"}


class _OfContents(Listed):
    def __init__(self, name: str, contents: Contents) -> None:
        self.name, self.paths, self.readings, self._contents = name, [contents.path], [contents], contents

    def truncated(self) -> pl.Expr | None:
        return self.entries.list.len() > MOST_ITEMS

    def listed(self, item: pl.Expr) -> pl.Expr:
        return json_list(self.entries.list.head(MOST_ITEMS).list.eval(item)).fill_null("[]")


class Union(_OfContents):
    def lift(self) -> dict[str, pl.Expr]:
        members = self._contents.part("values").list.sort()
        return {self.column("entries"): members.list.eval(pl.struct(member=pl.element()))}

    def tidy(self, entries: pl.DataFrame, states: pl.DataFrame) -> pl.DataFrame:
        return entries.unique().sort(ROW, "member").filter(first_in_row(MOST_ITEMS + 1))

    def result(self) -> pl.Expr:
        return '{"values":' + self.listed(pl.element().struct.field("member")) + "}"


class Intersection(Union):
    """`sets` is 1 once a set has been seen, since having seen none differs from having no member in common."""

    def lift(self) -> dict[str, pl.Expr]:
        return super().lift() | {self.column("sets"): self._contents.part("values").is_not_null().cast(pl.Int64)}

    def problem(self) -> pl.Expr:
        return self._contents.lacks(self._contents.part("values").is_not_null(), "a set, {values: [...]}")

    def combine(self) -> dict[str, pl.Expr]:
        return super().combine() | {self.column("sets"): self.state("sets").sum()}

    def tidy(self, entries: pl.DataFrame, states: pl.DataFrame) -> pl.DataFrame:
        seen = entries.group_by(ROW, "member").len()
        return seen.filter(seen["len"] == states[self.column("sets")].gather(seen[ROW])).sort(ROW, "member")

    def settle(self, states: pl.DataFrame) -> pl.DataFrame:
        return super().settle(states).with_columns(self.state("sets").clip(0, 1))

    def result(self) -> pl.Expr:
        return pl.when(self.state("sets") > 0).then(super().result())


class Buckets(_OfContents):
    """Buckets with the same upper limit add up. An infinite limit is null, as JSON has no infinity."""

    def lift(self) -> dict[str, pl.Expr]:
        totals = {self.column(part): self._contents.part(part) for part in ("count", "sum")}
        return totals | {self.column("entries"): self._contents.part("buckets")}

    def combine(self) -> dict[str, pl.Expr]:
        return super().combine() | {self.column(part): self.state(part).sum() for part in ("count", "sum")}

    def tidy(self, entries: pl.DataFrame, states: pl.DataFrame) -> pl.DataFrame:
        added = entries.group_by(ROW, "upper_limit").agg(pl.sum("count"))
        return added.sort(ROW, "upper_limit", nulls_last=True).filter(first_in_row(MOST_ITEMS + 1))

    def result(self) -> pl.Expr:
        bucket = {Path((part,)): _plain_number(pl.element().struct.field(part)) for part in ("upper_limit", "count")}
        totals = {Path((part,)): _plain_number(self.state(part).fill_null(0)) for part in ("count", "sum")}
        return values.json_object({Path(("buckets",)): self.listed(values.json_object(bucket))} | totals)
