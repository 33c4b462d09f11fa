"""`bucket_script` and `bucket_selector`: scripts over the results of other aggregations."""

import re
from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Literal

import polars as pl
from pydantic import BeforeValidator, Field

from streams.events import values
from streams.events.fields import with_fields
from streams.events.paths import Path
from streams.events.settings import Settings
from streams.events.times import read_times
from streams.steps.accumulators.numbers import blank
from streams.steps.accumulators.quantiles import number_name
from streams.steps.scripts import BucketScript, BucketSelector, Failure
from streams.steps.transform.aggregations.level import Level, Stage
from streams.steps.transform.recipe import Attempt
from streams.steps.transform.values import dotted, texts_of

NOT_NUMBERS = ("flattened", "geo_point", "geo_shape")


def _by_variable(paths: object) -> object:
    if isinstance(paths, list):
        return {f"_value{at}": path for at, path in enumerate(paths)}
    return {"_value": paths} if isinstance(paths, str) else paths


class _OverResults(Settings):
    buckets_path: Annotated[dict[str, str], Field(min_length=1), BeforeValidator(_by_variable)]
    """The script's `params`: `total`, `stats.avg`, `p[99]`, `errors>_count` or `_count`. A date is its epoch ms."""
    gap_policy: Literal["skip", "insert_zeros", "keep_values"] = "skip"
    """Where one of them is null, `insert_zeros` takes 0. Otherwise the script does not run."""


class BucketScriptSettings(_OverResults):
    script: BucketScript
    """Gives a number."""


class BucketSelectorSettings(_OverResults):
    script: BucketSelector
    """Gives true to keep the document or bucket."""


DerivedSettings = BucketScriptSettings | BucketSelectorSettings
Reference = tuple[pl.Expr, Path]
"""A result's JSON text, and a place inside it."""


class Derived(Stage):
    def __init__(self, name: str, column: str, settings: DerivedSettings, inputs: Mapping[str, Reference]) -> None:
        self._name, self._column, self._inputs = name, column, inputs
        self._runner, self._zeros = settings.script.compile(), settings.gap_policy == "insert_zeros"

    def prepare(self, states: pl.DataFrame, attempt: Attempt) -> pl.DataFrame:
        numbers = pl.DataFrame({name: _number(states, *reference) for name, reference in self._inputs.items()})
        numbers = (numbers.fill_null(0.0) if self._zeros else numbers).with_row_index(" row").drop_nulls()
        rows, params = numbers[" row"], numbers.drop(" row").to_dicts()
        outcome = self._runner.evaluate(params)
        attempt.entities_failed(states, self._name, [Failure(rows[row], reason) for row, reason in outcome.failures])
        return states.with_columns(blank(states.height).scatter(rows, texts_of(outcome)).alias(self._column))


def _number(states: pl.DataFrame, result: pl.Expr, inside: Path) -> pl.Series:
    texts = with_fields(states.select(result.alias(".")), [inside])[inside.name]
    amounts = texts.to_frame("text").select(values.number(pl.col.text)).to_series()
    if amounts.null_count() > texts.null_count():
        return amounts.fill_null(read_times(texts).cast(pl.Float64))
    return amounts


def add_derived(level: Level, derived: Mapping[Path, DerivedSettings]) -> None:
    """Adds them to a level, each after those that it reads."""
    scripts = [path for path, one in derived.items() if isinstance(one, BucketScriptSettings)]
    for path in scripts:
        level.add_field(path, pl.col(level.column(path.name)), "double")
    reads = {
        path: [other for other in scripts for read in one.buckets_path.values() if _after(other, read) is not None]
        for path, one in derived.items()
    }
    try:
        order = list(TopologicalSorter(reads).static_order())
    except CycleError as cycle:
        raise ValueError(f"the buckets_path of {dotted(cycle.args[1][0])} leads back to itself") from None
    for path in order:
        inputs = {variable: _resolve(level, read) for variable, read in derived[path].buckets_path.items()}
        level.derived.append(Derived(dotted(path), level.column(path.name), derived[path], inputs))
        if path not in scripts:
            level.kept &= pl.col(level.column(path.name)).eq_missing("true")


def _after(name: Path, read: str) -> str | None:
    """What follows the name in a `buckets_path`, or None if it starts with another."""
    match = re.fullmatch(re.escape(dotted(name)) + r"(?:[>.](.+)|\['?(.+?)'?\](.*))?", read)
    return match and "".join(filter(None, match.groups()))


def _resolve(level: Level, read: str) -> Reference:
    if read in ("_count", "doc_count"):
        return level.count.result(), Path(())
    for name, result in level.fields.items():
        if (rest := _after(name, read)) is None:
            continue
        member = level.members.get(name)
        if isinstance(member, Level):
            return _resolve(member, rest or "_count")
        places = member.mapping() if member else {(): "double"}
        numeral = re.fullmatch(r"[0-9]+(\.[0-9]+)?", rest)
        inside = () if rest in ("", "value") else (number_name(float(rest)),) if numeral else tuple(rest.split("."))
        if places.get(()) in NOT_NUMBERS:
            raise ValueError(f"buckets_path {read!r} names no number, nor does anything inside {dotted(name)}")
        if places and inside not in places:
            choices = ", ".join(".".join((dotted(name), *place)) for place in places)
            raise ValueError(f"buckets_path {read!r} names no number; write one of {choices}")
        return result, Path(inside)
    raise ValueError(f"buckets_path {read!r} names no aggregation; there are {', '.join(map(dotted, level.fields))}")
