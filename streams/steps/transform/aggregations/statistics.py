"""The numeric aggregations that only a transform has, in Elasticsearch's shapes."""

from collections.abc import Mapping, Sequence

import polars as pl

from streams.events import values
from streams.events.paths import Path
from streams.steps.accumulators.composite import Composite
from streams.steps.accumulators.extremes import Extreme
from streams.steps.accumulators.lists import ROW
from streams.steps.accumulators.numbers import Numbers, quotient
from streams.steps.accumulators.quantiles import Distribution, Floats, Histograms
from streams.steps.accumulators.totals import Additive, Average, Sum
from streams.steps.contract import NUMBER_OR_DATE
from streams.steps.transform.groups import date_text
from streams.steps.transform.values import Values

BOXPLOT = ("min", "max", "q1", "q2", "q3", "lower", "upper")


class DatedExtreme(Extreme):
    """Of dates it gives a date. Only for the source's time is that known beforehand."""

    def __init__(self, name: str, of: Values, *, greatest: bool) -> None:
        super().__init__(name, of.numbers, greatest=greatest)
        self._dated = None if of.is_time else of.numbers.dated
        self.mapped_as = "date" if of.is_time else NUMBER_OR_DATE

    def lift(self) -> dict[str, pl.Expr]:
        if self._dated is None:
            return {self.column("whole"): self.numbers.whole}
        return super().lift() | {self.column("dated"): pl.when(self._dated).then(True)}

    def result(self) -> pl.Expr:
        if self._dated is None:
            return date_text(self.state("whole"))

        def with_dates(columns: Sequence[pl.Series]) -> pl.Series:
            number, dated = columns
            if not dated.any():
                return number
            frame = pl.DataFrame({"number": number, "dated": dated})
            return frame.select(pl.coalesce(date_text(pl.when("dated").then("number")), "number")).to_series()

        return pl.map_batches([super().result(), self.state("dated")], with_dates, pl.String, is_elementwise=True)


class WeightedAverage(Additive):
    mapped_as = "double"

    def __init__(self, name: str, value: Numbers, weight: Numbers) -> None:
        self.name, self._value, self._weight = name, value, weight
        self.readings = list(dict.fromkeys([value, weight]))

    def lift(self) -> dict[str, pl.Expr]:
        value, weight = self._value.amount, self._weight.amount
        return {self.column("sum"): value * weight, self.column("weight"): pl.when(value.is_not_null()).then(weight)}

    def problem(self) -> pl.Expr:
        return pl.coalesce(self._value.problem, self._weight.problem)

    def result(self) -> pl.Expr:
        return values.from_number(quotient(self.total("sum"), self.total("weight")))


class _Spread(Average):
    """Also sums the squared distances from the mean, which keeps precision where a sum of squares would not."""

    def lift(self) -> dict[str, pl.Expr]:
        return super().lift() | {self.column("squares"): self.numbers.amount * 0}

    def combine(self) -> dict[str, pl.Expr]:
        count = self.total("count")
        distance = (self.amount() / count - self.amount().sum() / count.sum()).fill_nan(0)
        return super().combine() | {self.column("squares"): (self.total("squares") + count * distance**2).sum()}


class Stats(Composite):
    def __init__(self, name: str, numbers: Numbers, sigma: float | None = None) -> None:
        """With `sigma`, the extended ones."""
        self._sum = (Average if sigma is None else _Spread)(name, numbers)
        least, greatest = (Extreme(f"{name}/{end}", numbers, greatest=end == "max") for end in ("min", "max"))
        super().__init__(name, self._sum, least, greatest)
        self._fields: dict[tuple[str, ...], pl.Expr] = {
            ("count",): self._sum.total("count").cast(pl.String),
            ("min",): least.result(),
            ("max",): greatest.result(),
            ("avg",): self._sum.result(),
            ("sum",): Sum.result(self._sum),
        }
        if sigma is not None:
            self._fields |= {place: values.from_number(amount) for place, amount in self._extended(sigma).items()}

    def _extended(self, sigma: float) -> Mapping[tuple[str, ...], pl.Expr]:
        count, mean, squares = self._sum.total("count"), self._sum.mean(), self._sum.total("squares")
        population, sampling = quotient(squares, count), quotient(squares, (count - 1).clip(0))
        amounts: dict[tuple[str, ...], pl.Expr] = {("sum_of_squares",): squares + mean * self._sum.amount()}
        for suffix, variance in {"": population, "_population": population, "_sampling": sampling}.items():
            amounts[("variance" + suffix,)], amounts[("std_deviation" + suffix,)] = variance, variance.sqrt()
            for bound, sign in {"upper": 1, "lower": -1}.items():
                amounts["std_deviation_bounds", bound + suffix] = mean + sign * sigma * variance.sqrt()
        return amounts

    def result(self) -> pl.Expr:
        return values.json_object({Path(place): value for place, value in self._fields.items()})

    def mapping(self) -> dict[tuple[str, ...], str]:
        return dict.fromkeys(self._fields, "double") | {("count",): "long"}


class MedianDeviation(Distribution):
    def result(self) -> pl.Expr:
        def measure(groups: Histograms) -> list[Floats]:
            distance = (pl.col.low * 0.5 + pl.col.high * 0.5 - groups.for_each_bucket(groups.quantile(0.5))).abs()
            distances = groups.buckets.with_columns(low=distance, high=distance).sort(ROW, "low")
            return [Histograms(distances).quantile(0.5)]

        return self.measured([""], measure)


class Boxplot(Distribution):
    def result(self) -> pl.Expr:
        def measure(groups: Histograms) -> list[Floats]:
            least, q1, q2, q3, greatest = map(groups.quantile, (0, 0.25, 0.5, 0.75, 1))
            floor, ceiling = (groups.for_each_bucket(edge) for edge in (q1 - 1.5 * (q3 - q1), q3 + 1.5 * (q3 - q1)))
            inside = groups.buckets.select(
                ROW,
                lower=pl.when(pl.col.high >= floor).then(pl.max_horizontal("low", floor)),
                upper=pl.when(pl.col.low <= ceiling).then(pl.min_horizontal("high", ceiling)),
            )
            whiskers = inside.group_by(ROW, maintain_order=True).agg(pl.min("lower"), pl.max("upper"))
            return [least, greatest, q1, q2, q3, whiskers["lower"].to_numpy(), whiskers["upper"].to_numpy()]

        return self.measured(BOXPLOT, measure)

    def mapping(self) -> dict[tuple[str, ...], str]:
        return {(name,): "double" for name in BOXPLOT}
