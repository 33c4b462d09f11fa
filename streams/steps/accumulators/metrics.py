"""Evaluations of metric events: `{kind: incremental | absolute, value: {type, value}}`."""

from typing import Literal

import polars as pl

from streams.events import values
from streams.events.paths import Path
from streams.steps.accumulators.composite import Composite, Filtered
from streams.steps.accumulators.contract import Accumulator
from streams.steps.accumulators.extremes import Edge, Extreme
from streams.steps.accumulators.metric_contents import Buckets, Contents, Intersection, Samples, Union
from streams.steps.accumulators.numbers import Numbers
from streams.steps.accumulators.results import Results
from streams.steps.accumulators.totals import Average, Sum

Evaluation = Literal["sum", "minimum", "maximum", "average", "add", "set_intersection", "distribution_concatenation"]
VALUE, TYPE, KIND = Path(("value", "value")), Path(("value", "type"), optional=True), Path(("kind",), optional=True)
ABSOLUTE = '"absolute"'


class Add(Composite):
    """Adds incremental metrics and keeps the latest absolute one. Of mixed forms, the latest event decides."""

    def __init__(self, name: str, contents: Contents) -> None:
        self._contents, self._numbers = contents, Numbers(contents.path)
        self._absolute = KIND.value.eq_missing(ABSOLUTE)
        self._forms: dict[str, tuple[pl.Expr, Accumulator]] = {
            "number": (self._numbers.amount, Sum(f"{name}/number", self._numbers)),
            "set": (contents.part("values"), Union(f"{name}/set", contents)),
            "samples": (contents.part("samples"), Samples(f"{name}/samples", contents)),
            "buckets": (contents.part("buckets"), Buckets(f"{name}/buckets", contents)),
        }
        # An absolute metric stands for itself, and an incremental one for the name of its form.
        forms = [pl.when(value.is_not_null()).then(pl.lit(form)) for form, (value, _) in self._forms.items()]
        reading = pl.coalesce(self._numbers.whole.cast(pl.String), self._numbers.real.cast(pl.String))
        whole_object = pl.when(contents.path.value.str.starts_with("{")).then(contents.path.value)
        self._meaning = pl.when(self._absolute).then(pl.coalesce(reading, whole_object)).otherwise(pl.coalesce(forms))
        self._latest = Edge(f"{name}/latest", contents.path, last=True, value=self._meaning)
        added = [Filtered(part, ~self._absolute, [KIND]) for _, part in self._forms.values()]
        super().__init__(name, self._latest, *added)

    def problem(self) -> pl.Expr:
        return self._contents.lacks(self._meaning.is_not_null(), "a number, set, distribution or histogram")

    def result(self) -> pl.Expr:
        latest = self._latest.result()
        added = [pl.when(latest == form).then(part.result()) for form, (_, part) in self._forms.items()]
        return pl.when(latest.is_in(list(self._forms))).then(pl.coalesce(added)).otherwise(latest.fill_null("0"))


class Label(Accumulator):
    """A field that says what sort of metric the result is: as the last event had it, or else `default`."""

    mapped_as = "keyword"

    def __init__(self, name: str, path: Path, default: str) -> None:
        self.name, self.paths, self._path, self._default = name, [path], path, values.encode(default)

    def lift(self) -> dict[str, pl.Expr]:
        return {self.column("label"): self._path.value}

    def combine(self) -> dict[str, pl.Expr]:
        return {self.column("label"): self.state("label").last(ignore_nulls=True)}

    def running(self, group: list[str]) -> dict[str, pl.Expr]:
        return {self.column("label"): self.state("label").forward_fill().over(group)}

    def result(self) -> pl.Expr:
        return self.state("label").fill_null(self._default)


def metric_results(evaluation: Evaluation, field: Path = VALUE) -> Results:
    """Reads `field`, and gives the result at `.value.value`, beside its `.value.type`."""
    name, numbers, contents = "metric", Numbers(field), Contents(field)
    accumulators: dict[Evaluation, Accumulator] = {
        "sum": Sum(name, numbers),
        "minimum": Extreme(name, numbers, greatest=False),
        "maximum": Extreme(name, numbers, greatest=True),
        "average": Average(name, numbers),
        "add": Add(name, contents),
        "set_intersection": Intersection(name, contents),
        "distribution_concatenation": Samples(name, contents),
    }
    default = {"set_intersection": "set", "distribution_concatenation": "distribution"}.get(evaluation, "gauge")
    kind = {KIND: Label("kind", KIND, "incremental")} if evaluation == "add" else {}
    return Results({**kind, TYPE: Label("type", TYPE, default), VALUE: accumulators[evaluation]})
