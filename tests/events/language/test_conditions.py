import operator
from contextlib import suppress

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from streams.events import values
from streams.events.language.conditions import OPERATORS, AlertCondition, Condition
from streams.events.paths import Path

seeded = settings(derandomize=True, deadline=None)


def holds(condition, fields, priors=None):
    condition = Condition.parse(condition, changes=priors is not None)
    columns = {path.name: values.column(fields) for path in condition.paths}
    batch = pl.DataFrame(columns | {"prior.a": values.column(priors or fields)})
    return batch.select(condition.holds()).to_series().to_list()


@pytest.mark.parametrize(
    ("condition", "meet", "fail"),
    [
        (".a equal cpu.usage", ["cpu.usage"], ["cpu", None, ["cpu.usage"]]),
        (".a equal 1", [1, 1.0, "1", " 1.0"], [True, "one", 2, None]),
        ('.a equal "1"', ["1"], [1, "1.0"]),
        (".a equal 007", ["007"], [7, "7"]),
        (".a equal true", [True, "true"], [1, False]),
        (".a equal null", [None], ["null", 0]),
        (r'.a equal "say \"é\"\n"', ['say "é"\n'], ["say"]),
        (".a equal 9007199254740993", [2**53 + 1, str(2**53 + 1)], [2**53, float(2**53)]),
        (".a not_equal x", ["y", 1, None], ["x"]),
        (".a greater 9", [10, "10", 9.5], [9, "x", None, True, "inf", [10]]),
        (".a less_or_equal -1.5", [-1.5, "-2"], [-1, None]),
        (".a greater 18446744073709551614", [2**64 - 1, 1e300], [2**64 - 2, 0.5]),
        ('.a less "2024-02-01"', ["2024-01-31"], ["2024-02-01", 5]),
        (".a in [x, 'y z', 3, null]", ["x", "y z", "3", 3.0, None], ["y", 4]),
        (".a in []", [], [1, None]),
        (".a contains err", ["an error", ["x", "err"]], [["error"], {"err": 1}, None, []]),
        (".a contains 5", ["a5", [5.0], ["5"]], [55, [55]]),
        (r".a matches ^\d+$", ["12", 12], ["a1", None]),
        (r'.a matches "\bno such\b"', ["a no such b"], ["no suchlike"]),
        (".a exists", [0, False, "", {}], [None]),
        (".a unchanged", [[5, 5.0], [None, None], {"x": [1, 1], "y": ["", ""]}], [[4, 5], [1, True], [1, "1"], None]),
        (".a unchanged", [[{"k": 1}, {"k": 1}]], [{}, [], [1, 1, 1], {"x": [1, 1], "y": [1, 2]}, {"x": 1}, "aa"]),
        ({"all": [".a greater 1", {"not": {"any": [".a equal 3", ".a equal 4"]}}]}, [2, 5], [1, 3, 4, None]),
        ({"not": ".a greater 1"}, [1, None, "x"], [2]),
    ],
)
def test_a_condition_holds_for_just_these_values_whatever_shares_their_batch(condition, meet, fail):
    expected = [True] * len(meet) + [False] * len(fail)
    assert holds(condition, meet + fail) == expected
    assert [holds(condition, [value])[0] for value in meet + fail] == expected
    assert holds(condition, []) == []


numbers = st.integers(-(2**70), 2**70) | st.floats(-1e30, 1e30) | st.integers(2**53 - 2, 2**53 + 2)
PYTHON = {"equal": operator.eq, "greater": operator.gt, "less_or_equal": operator.le}


@seeded
@given(st.lists(numbers, max_size=5), st.sampled_from(list(PYTHON)), numbers)
def test_numbers_compare_as_exactly_as_in_python(fields, name, bound):
    fields = [*fields, bound, int(bound) + 1, float(bound)]
    assert holds(f".a {name} {bound!r}", fields) == [PYTHON[name](field, bound) for field in fields]


def test_change_is_signed_and_needs_a_prior():
    now, before = [150, 226, -40, 5, 5, 50], [100, 150, -100, 0, None, 200]
    assert holds(".a percent_change_greater 50", now, before) == [False, True, True, False, False, False]
    assert holds(".a value_change_less_or_equal -150", now, before) == [False] * 5 + [True]
    assert holds(".a value_change_greater 0", [2**60 + 1], [2**60]) == [True]


def test_only_alerts_take_change_operators():
    written = {"any": [".a value_change_less 1", "b exists"]}
    condition = TypeAdapter(AlertCondition).validate_python(written)
    assert str(condition) == "any(.a value_change_less 1, .b exists)"
    assert condition.prior_paths == {Path(("a",))}
    with pytest.raises(ValidationError, match="only an alert"):
        TypeAdapter(Condition).validate_python(written)


def nest(depth, width=1):
    condition = ".a exists"
    for _ in range(depth):
        condition = {"all": [condition] * width}
    return condition


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        (".a greather 1", "did you mean greater?"),
        (".a >= 1", "did you mean greater_or_equal?"),
        (".a greater 9O", "needs a number"),
        (".a equal .b", "not with the field"),
        (".a equal 1 and .b equal 2", "all or any"),
        (".a equal", "needs a value"),
        (".a exists 1", "takes no value"),
        (".a in x", "takes a list"),
        (".a matches (?=x)", "look-around"),
        ({"al": [".a exists"]}, "did you mean all?"),
        ({"all": []}, "one or more"),
        ([".a exists"], "a condition is"),
        (nest(65), "at most 64 deep"),
        (nest(40, 2), "at most 1,000 parts"),
    ],
    ids=lambda value: value if isinstance(value, str) else "nested",
)
def test_a_mistake_is_named(condition, message):
    with pytest.raises(ValueError, match=message):
        Condition.parse(condition)


def test_the_deepest_condition_works():
    assert holds(nest(64), [1, None]) == [True, False]


pieces = st.lists(
    st.sampled_from([*".a1-e\"'[],\\ (*", "null", "9" * 400, r"\ud800"]) | st.text(max_size=2), max_size=7
)
texts = pieces.map("".join)


@settings(seeded, max_examples=500)
@given(texts)
def test_any_text_is_a_path_that_reads_back_or_is_refused(text):
    with suppress(ValueError):
        path = Path.parse(text)
        assert Path.parse(str(path)) == path


@settings(seeded, max_examples=500)
@given(texts | st.builds("a {} {}".format, st.sampled_from(OPERATORS), texts))
def test_any_text_is_a_condition_that_reads_back_or_is_refused(text):
    try:
        condition = Condition.parse(text)
    except ValueError as error:
        assert type(error) is ValueError
    else:
        assert Condition.parse(str(condition)) == condition
        assert None not in holds(text, [None, 1, "a", [1, "a"], {"a": 1}, 1e300, True])
