"""Elasticsearch's queries, judged on each event as it arrives."""

import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

import polars as pl
from pydantic import BeforeValidator, Field, model_validator

from streams.events import values
from streams.events.batch import CLOCK, TIME
from streams.events.language import operators
from streams.events.paths import EVENT, Path
from streams.events.settings import OneOrMore, Settings
from streams.events.times import parse_time
from streams.events.times.zones import UTC, Zone
from streams.steps.accumulators.lists import ROW, per_row
from streams.steps.scripts import EventCondition
from streams.steps.transform.calendar import date_math
from streams.steps.transform.choice import Choice
from streams.steps.transform.values import Dates, FieldName, Scalar, Verdicts, dates_as_numbers, spread

NOW = pl.when(pl.col(CLOCK) > -(2**61)).then(CLOCK).otherwise(TIME)
NUMERAL, DATE = r"-?[0-9]{1,300}(\.[0-9]+)?", r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
Compare = Callable[[Any, Any], Any]
Period = list[tuple[pl.Expr, Compare]]
"""Bounds in epoch milliseconds."""
BUILT_IN_FORMATS = ("strict_date_optional_time", "date_optional_time", "strict_date_optional_time_nanos", "date_time")


@dataclass(frozen=True)
class Test:
    holds: pl.Expr
    """Null only where a script failed and the answer depends on it."""
    paths: frozenset[Path] = frozenset()
    readings: tuple[Verdicts, ...] = ()

    @classmethod
    def joining(cls, holds: pl.Expr, parts: Sequence["Test"]) -> Self:
        paths = frozenset(path for part in parts for path in part.paths)
        return cls(holds, paths, tuple(reading for part in parts for reading in part.readings))

    def problem(self) -> pl.Expr | None:
        reasons = [reading.problem for reading in self.readings]
        return pl.when(self.holds.is_null()).then(pl.coalesce(reasons)) if reasons else None


def any_value(path: Path, test: Callable[[pl.Expr], pl.Expr]) -> Test:
    """Holds where the field, or any element of it, passes."""
    passes = test(path.value).fill_null(False)

    def judge(texts: pl.Series) -> pl.Series:
        found = spread(texts.alias(path.name)).select(ROW, passes=passes)
        return found["passes"] if found.height == len(texts) else per_row(found, pl.col.passes.any(), len(texts))

    return Test(path.value.map_batches(judge, pl.Boolean, is_elementwise=True), frozenset([path]))


def exists(path: Path) -> Test:
    return any_value(path, lambda value: value != "{}")


class _Clause(Settings):
    boost: float = 1
    """Accepted and unneeded, since nothing is scored."""


class Term(_Clause):
    value: Scalar
    """What the field must equal, start with or match."""
    case_insensitive: bool = False
    """Whether capitals and small letters are the same."""

    @model_validator(mode="before")
    @classmethod
    def _bare_value(cls, body: object) -> object:
        return body if isinstance(body, dict) else {"value": body}

    def matching(self, path: Path, pattern: Callable[[str], str]) -> Test:
        text = self.value if isinstance(self.value, str) else values.encode(self.value)
        regex = operators.checked_regex(("(?si)^" if self.case_insensitive else "(?s)^") + pattern(text))
        return any_value(path, lambda value: values.text(value).str.contains(regex))


def _wildcard(text: str) -> str:
    parts = re.findall(r"\\.|.", text, re.DOTALL)
    return "".join({"*": ".*", "?": "."}.get(part) or pl.escape_regex(part[-1]) for part in parts) + "$"


def _among(path: Path, choices: Sequence[Scalar], dates: Dates) -> Test:
    """With no mapping to go by, "5" matches the number 5, and "true" the Boolean. A date matches all that it names."""
    is_time, texts = path == dates.field, [choice for choice in choices if isinstance(choice, str)]
    named = [str(choice) for choice in choices] if is_time else [text for text in texts if re.match(DATE, text)]
    periods = [Range(gte=date, lte=date).dated_bounds(path, is_time) for date in named]
    if is_time:
        return _dates_within(path, periods, dates)
    spelt = [text for text in texts if re.fullmatch(f"true|false|{NUMERAL}", text)]
    same = any_value(path, lambda value: operators.among(value, choices) | value.is_in(spelt))
    if periods := list(filter(None, periods)):
        return Test(same.holds | _dates_within(path, periods, dates).holds, same.paths)
    return same


def _number_or_text(bound: Scalar) -> Scalar:
    if isinstance(bound, str) and re.fullmatch(NUMERAL, bound):
        return float(bound) if "." in bound else int(bound)
    return bound


class Range(_Clause):
    gt: Scalar | None = None
    """Greater than a number, a text, a date or date math."""
    gte: Scalar | None = None
    """At least."""
    lt: Scalar | None = None
    """Less than."""
    lte: Scalar | None = None
    """At most."""
    format: str | None = None
    """How the bounds are written: `epoch_millis`, `epoch_second` or Java patterns, joined by `||`."""
    time_zone: Zone = UTC
    """The zone of bounds that have no offset, and of rounding."""

    def test(self, path: Path, dates: Dates) -> Test:
        if not (bounds := self._bounds()):
            return exists(path)
        if dated := self.dated_bounds(path, path == dates.field or self.format is not None):
            if len(dated) < len(bounds):
                raise ValueError(f"the range of {path} has one bound that is a date and one that is not")
            return _dates_within(path, [dated], dates)

        def passes(value: pl.Expr, bound: Scalar, compare: Compare) -> pl.Expr:
            compared = value if isinstance(bound, str) else dates_as_numbers(value, dates.zone)
            return operators.ordered(compared, compare, bound)

        plain = [(_number_or_text(bound), compare) for bound, compare in bounds]
        return any_value(path, lambda value: pl.all_horizontal(passes(value, *each) for each in plain))

    def dated_bounds(self, path: Path, is_date: bool) -> Period:
        """Those that are dates. If the field is known to be one, all must be, and a number is an epoch time."""
        dated = []
        for bound, compare in self._bounds():
            if is_date or isinstance(_number_or_text(bound), str):
                if (time := self._time(str(bound), compare in (operator.gt, operator.le))) is not None:
                    dated.append((time, compare))
                elif is_date:
                    raise ValueError(f"{path} is compared with {bound!r}, which is not a date")
        return dated

    def _bounds(self) -> list[tuple[Scalar, Compare]]:
        bounds = [(self.gt, operator.gt), (self.gte, operator.ge), (self.lt, operator.lt), (self.lte, operator.le)]
        return [(bound, compare) for bound, compare in bounds if bound is not None]

    def _time(self, text: str, round_up: bool) -> pl.Expr | None:
        names = (self.format or BUILT_IN_FORMATS[0]).replace("epoch_second", "epoch").split("||")
        formats = [None if name in BUILT_IN_FORMATS else name for name in names]
        times = (date_math(text, NOW, format, self.time_zone, round_up=round_up) for format in formats)
        return next((time for time in times if time is not None), None)


def _dates_within(path: Path, periods: Sequence[Period], dates: Dates) -> Test:
    def within(time: pl.Expr) -> pl.Expr:
        inside = [pl.all_horizontal(compare(time, bound) for bound, compare in period) for period in periods]
        return pl.any_horizontal(time.is_null() & False, *inside).fill_null(False)

    def judge(columns: Sequence[pl.Series]) -> pl.Series:
        texts, *clocks = columns
        found = spread(texts)
        found = found.hstack([column.gather(found[ROW]) for column in clocks])
        passes = found.select(ROW, passes=within(parse_time(path.value, zone=dates.zone)))
        return per_row(passes, pl.col.passes.any(), len(texts))

    if path == dates.field:
        return Test(within(pl.col(TIME)))
    return Test(pl.map_batches([path.value, CLOCK, TIME], judge, pl.Boolean, is_elementwise=True), frozenset([path]))


class Exists(_Clause):
    field: FieldName
    """Holds where this field has a value other than null or an empty list."""


class ScriptClause(_Clause):
    script: EventCondition
    """Gives true or false for an event."""


class Bool(_Clause):
    must: OneOrMore["Query"] = ()
    """All of these hold."""
    filter: OneOrMore["Query"] = ()
    """The same as `must`."""
    must_not: OneOrMore["Query"] = ()
    """None of these holds."""
    should: OneOrMore["Query"] = ()
    """Enough of these hold."""
    minimum_should_match: Annotated[str, BeforeValidator(str), Field(pattern=r"^-?[0-9]{1,4}%?$")] | None = None
    """How many are enough: a number or a percentage. By default 1, or 0 beside `must` or `filter`."""

    def test(self, dates: Dates) -> Test:
        required, refused, wished = (
            [query.test(dates) for query in part] for part in (self.must + self.filter, self.must_not, self.should)
        )
        holds = [pl.repeat(True, pl.len()), *(test.holds for test in required), *(~test.holds for test in refused)]
        if needed := max(self._needed(), bool(wished and not required)):
            surely, maybe = (
                pl.sum_horizontal(pl.lit(0), *(test.holds.fill_null(unknown) for test in wished)) >= needed
                for unknown in (False, True)
            )
            holds.append(pl.when(surely == maybe).then(surely))
        return Test.joining(pl.all_horizontal(holds), required + refused + wished)

    def _needed(self) -> int:
        written = self.minimum_should_match or "0"
        amount = int(written.removesuffix("%"))
        count = abs(amount) * len(self.should) // 100 if written.endswith("%") else abs(amount)
        return len(self.should) - count if amount < 0 else count


def _without_boost(body: object) -> object:
    if isinstance(body, dict) and isinstance(body.get("boost"), int | float):
        return {name: listed for name, listed in body.items() if name != "boost"}
    return body


ONE_FIELD = Field(min_length=1, max_length=1)


class Query(Choice):
    what: ClassVar[str] = "query"

    bool: Bool | None = None
    """Joins other queries."""
    term: Annotated[dict[FieldName, Term], ONE_FIELD] | None = None
    """A field equals a value."""
    terms: Annotated[dict[FieldName, list[Scalar]], ONE_FIELD, BeforeValidator(_without_boost)] | None = None
    """A field equals one of several values."""
    range: Annotated[dict[FieldName, Range], ONE_FIELD] | None = None
    """A field lies between bounds."""
    exists: Exists | None = None
    """A field has a value."""
    prefix: Annotated[dict[FieldName, Term], ONE_FIELD] | None = None
    """A field starts with a text."""
    wildcard: Annotated[dict[FieldName, Term], ONE_FIELD] | None = None
    """A field matches a pattern with `*` and `?`."""
    match_all: _Clause | None = None
    """Every event."""
    script: ScriptClause | None = None
    """A script decides."""

    def test(self, dates: Dates) -> Test:
        if self.bool:
            return self.bool.test(dates)
        if self.exists:
            return exists(self.exists.field)
        if self.script:
            verdicts = Verdicts(self.script.script.compile(dates.name))
            return Test(verdicts.verdict, frozenset([EVENT]), (verdicts,))
        if self.match_all:
            return Test(pl.repeat(True, pl.len()))
        [(path, body)] = self.body.items()
        test: Test
        if self.range:
            test = body.test(path, dates)
        elif self.prefix or self.wildcard:
            test = body.matching(path, pl.escape_regex if self.prefix else _wildcard)
        elif self.term and body.case_insensitive:
            test = body.matching(path, lambda text: pl.escape_regex(text) + "$")
        else:
            test = _among(path, [body.value] if self.term else body, dates)
        return test
