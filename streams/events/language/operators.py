"""What each operator of a condition means, on columns of JSON text. Null stands for false."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from streams.events import values
from streams.events.keys import canonical
from streams.events.language.grammar import Scalar

ORDERINGS: dict[str, Callable[[Any, Any], pl.Expr]] = {
    "greater": operator.gt,
    "greater_or_equal": operator.ge,
    "less": operator.lt,
    "less_or_equal": operator.le,
}
EXACT_FLOATS = 2**53
EXACT_WHOLES = 1e38
"""Whole numbers below this fit in 128 bits."""


def wide_whole(value: pl.Expr) -> pl.Expr:
    """`values.whole` in 128 bits, which hold unsigned 64-bit ids and the product of any two 64-bit numbers."""
    return value.str.strip_chars('" ').cast(pl.Int128, strict=False)


def ordered(value: pl.Expr, compare: Callable[[Any, Any], pl.Expr], bound: str | int | float) -> pl.Expr:
    if isinstance(bound, str):
        return values.is_text(value) & compare(values.text(value), pl.lit(bound))
    amount = values.number(value)
    roughly = compare(amount, float(bound))
    if not EXACT_FLOATS <= abs(bound) < EXACT_WHOLES:
        return roughly
    exact = pl.coalesce(wide_whole(value), amount.cast(pl.Int128, strict=False))
    return pl.coalesce(compare(exact, pl.lit(int(bound), pl.Int128)), roughly)


def among(value: pl.Expr, choices: Sequence[Scalar]) -> pl.Expr:
    texts = [values.encode(choice) for choice in choices if isinstance(choice, str | bool)]
    texts += [f'"{values.encode(choice)}"' for choice in choices if isinstance(choice, bool)]  # as CSV has them
    numbers = [choice for choice in choices if isinstance(choice, int | float) and not isinstance(choice, bool)]
    wholes = {int(number) for number in numbers if EXACT_FLOATS <= abs(number) < EXACT_WHOLES}
    floats = [float(number) for number in numbers if number not in wholes]
    tests = [value.is_null()] if None in choices else []
    if texts:
        tests.append(value == texts[0] if len(texts) == 1 else value.is_in(texts))
    if floats:
        tests.append(values.number(value).is_in(floats))
    if wholes:
        exact = pl.coalesce(wide_whole(value), values.number(value).cast(pl.Int128, strict=False))
        tests.append(exact.is_in(pl.Series(list(wholes), dtype=pl.Int128).implode()))
    return pl.any_horizontal(tests) if tests else value.is_null() & False


def contains(value: pl.Expr, part: Scalar, written: str) -> pl.Expr:
    """Text holds `part` as it is written, or a list has it as an element."""

    def has_element(texts: pl.Series) -> pl.Series:
        found = np.zeros(len(texts), bool)
        if len(rows := texts.str.starts_with("[").arg_true()):
            lists = values.decoded(texts.gather(rows))
            elements = values.column([element for each in lists for element in each], "element")
            equal = elements.to_frame().select(among(pl.col("element"), [part]).fill_null(False)).to_series()
            found[np.repeat(rows.to_numpy(), list(map(len, lists)))[equal.to_numpy()]] = True
        return pl.Series(found)

    in_text = values.is_text(value) & values.text(value).str.contains(written, literal=True)
    return in_text | value.map_batches(has_element, return_dtype=pl.Boolean, is_elementwise=True)


def unchanged(value: pl.Expr) -> pl.Expr:
    def judge(texts: pl.Series) -> pl.Series:
        distinct = texts.drop_nulls().unique()
        same = pl.Series(list(map(_is_unchanged, values.decoded(distinct))), dtype=pl.Boolean)
        return texts.is_in(distinct.filter(same).implode())

    return canonical(value).map_batches(judge, return_dtype=pl.Boolean, is_elementwise=True)


def _is_unchanged(change: Any) -> bool:
    pairs = change.values() if isinstance(change, dict) and change else [change]
    # Compared as JSON, since Python takes true for 1.
    return all(isinstance(p, list) and len(p) == 2 and values.encode(p[0]) == values.encode(p[1]) for p in pairs)


def change(value: pl.Expr, prior: pl.Expr, in_percent: bool) -> pl.Expr:
    """The signed change as Float64; null without a prior, or in percent of a prior of 0."""
    now, before = values.number(value), values.number(prior)
    exact = values.whole(value).cast(pl.Int128) - values.whole(prior).cast(pl.Int128)
    difference = pl.coalesce(exact.cast(pl.Float64), now - before)
    return pl.when(before != 0).then(100 * difference / before.abs()) if in_percent else difference


def checked_regex(pattern: str) -> str:
    """Polars' engine takes linear time on any text, so it has no look-around or back-references."""
    try:
        pl.Series([""]).str.contains(pattern)
    except pl.exceptions.PolarsError as error:
        reason = str(error).split("\n\nThis error")[0].strip().splitlines()[-1].removeprefix("error: ")
        raise ValueError(f"{pattern[:200]!r} is not a regular expression: {reason}") from None
    return pattern
