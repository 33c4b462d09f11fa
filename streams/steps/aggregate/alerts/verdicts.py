"""What can be told of a condition beyond whether it holds."""

from collections.abc import Callable

import polars as pl

from streams.events.language.conditions import AllOf, AnyOf, Comparison, Condition, Not
from streams.events.paths import Path

DIRECTIONS = {"greater": 1, "greater_or_equal": 1, "less": -1, "less_or_equal": -1}


def verdict(condition: Condition) -> pl.Expr:
    """True, false, or null where a missing value leaves it open: missing data is not recovery."""
    match condition:
        case AllOf():
            return pl.all_horizontal(map(verdict, condition.parts))
        case AnyOf():
            return pl.any_horizontal(map(verdict, condition.parts))
        case Not():
            return ~verdict(condition.part)
    assert isinstance(condition, Comparison)
    if condition.operator == "exists" or condition.operand is None:
        return condition.holds()
    return pl.when(condition.path.value.is_not_null()).then(condition.holds())


def stays_true(condition: Condition, trend: Callable[[Path], int], fixed: Callable[[Path], bool]) -> bool:
    """Whether more events in the window would leave it holding once it holds."""
    if all(map(fixed, condition.paths)):
        return True
    if isinstance(condition, AllOf | AnyOf):
        return all(stays_true(part, trend, fixed) for part in condition.parts)
    return isinstance(condition, Comparison) and DIRECTIONS.get(condition.operator) == trend(condition.path)
