import json
import math
from fractions import Fraction

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streams.events import values
from streams.events.language.expressions import Expression

seeded = settings(derandomize=True, deadline=None)


def evaluate(text, **fields):
    batch = pl.DataFrame({f".{name}": values.column([value] * 2) for name, value in {"_": 0, **fields}.items()})
    expression = Expression.parse(text)
    outcome = expression.evaluate(batch)
    assert outcome.equals(batch.select(value=expression.value(), problem=expression.problem()))
    assert expression.evaluate(batch.clear()).is_empty()
    return values.decoded(outcome["value"])[1], outcome["problem"][1]


@pytest.mark.parametrize(
    ("text", "a", "expected"),
    [
        ("1 + 2 * .a - (4 - 1)", 3, 4),
        ("a * 2.5", "6", 15.0),
        ("-.a % 3", 7, -1),
        (".a % 0.5", 1.75, 0.25),
        (".a / 10", 3, 0.3),
        (".a / 3", 3 * (2**60 + 1), 2**60 + 1),
        (".a * .a + 1", 2**62, 2**124 + 1),
        (".a * .a", 2**100, 2.0**200),
        (".a * .a", 1e300, None),
        (".a / 0", 1, None),
        (".a % 0", 1, None),
        (".a + 1", None, None),
        (".a", {"b": [1]}, {"b": [1]}),
        ("coalesce(.a, null, 0) + 1", None, 1),
        ("concat(.a, '\"', 1.5, true)", "é\n", 'é\n"1.5true'),
        ("concat(.a, 'x')", None, None),
        ("lower(.a)", "ÉA", "éa"),
        (r"extract(.a, 'took (\d+)') / 1000", "it took 1500 ms", 1.5),
        (r'extract(.a, "\d+")', "a12", "12"),
        (r"extract(.a, '\d+')", "none", None),
        ("floor_time(.a, 5m)", "2024-03-01T10:07:59+01:00", "2024-03-01T09:05:00.000Z"),
        ("floor_time(.a, 1s)", "1969-12-31T23:59:59.500Z", "1969-12-31T23:59:59.000Z"),
        ("format_time(.a, 'yyyy-MM-dd HH', 'Asia/Tokyo')", 1709287679, "2024-03-01 19"),
        ("parse_time(.a, 'dd/MM/yyyy')", "03/04/2024", "2024-04-03T00:00:00.000Z"),
        (False, None, False),
        (" + ".join([".a"] * 65), 1, 65),
    ],
)
def test_an_expression_gives(text, a, expected):
    value, problem = evaluate(text, a=a)
    assert (json.dumps(value), problem) == (json.dumps(expected), None)


@pytest.mark.parametrize(
    ("text", "a", "problem"),
    [
        (".a + 1", "abc", '.a is not a number: "abc"'),
        ("coalesce(.a * 2, 0)", True, ".a is not a number: true"),
        ("floor_time(.a, 1s)", "soon", '.a is not a time: "soon"'),
    ],
)
def test_a_wrong_value_is_a_problem_and_never_a_zero(text, a, problem):
    assert evaluate(text, a=a) == (None, problem)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lowr(.a)", "did you mean lower?"),
        ("lower(.a, .b)", r"write lower\(VALUE\)"),
        (".end-.start", "spaces around a minus"),
        (".a * .5", "0.5"),
        ("production", "a field or text"),
        (".a + 'x'", "concat joins text"),
        ("extract(.a, .b)", "in quotes"),
        ("floor_time(.a, 0s)", "at least 1ms"),
        ("format_time(.a, 'yyyy', 'Mars/Base')", "Mars/Base"),
        ("(.a", "ends too soon"),
        pytest.param("-" * 5000 + "1", "at most 64 deep", id="deep"),
        ({"a": 1}, "one line of text"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(ValueError, match=message):
        Expression.parse(text)


wholes = st.integers(-(2**63), 2**63) | st.integers(-3, 3)


@seeded
@given(wholes, st.sampled_from("+-*/%"), wholes)
def test_whole_number_arithmetic_is_exact(a, sign, b):
    value, _ = evaluate(f".a {sign} .b", a=a, b=str(b))
    quotient = Fraction(a, b) if b else None
    remainder = a - b * math.trunc(quotient) if b else None
    expected = {"+": a + b, "-": a - b, "*": a * b, "/": quotient, "%": remainder}[sign]
    assert value == (expected if expected is None or expected.denominator == 1 else pytest.approx(float(expected)))


leaves = st.sampled_from([".a", ".b", "0", "2.5", "1e308", "9" * 38, "null", "'7'", "'('", "'yyyy'", "1s", "true"])
calls = st.sampled_from(["coalesce", "concat", "lower", "extract", "floor_time", "format_time", "parse_time", "-", ""])
formulas = st.recursive(
    leaves,
    lambda inner: (
        st.builds("{} {} {}".format, inner, st.sampled_from("+-*/%"), inner)
        | st.builds("{}({})".format, calls, st.lists(inner, min_size=1, max_size=2).map(",".join))
    ),
    max_leaves=4,
)
fields = st.sampled_from([None, 0, -1, -(2**127), 1e-320, "x", "\x00", "2024-01-01", [1], True])


@settings(seeded, max_examples=400)
@given(formulas | st.text(".ab1e-+*/%(),\"'\\ \n[]", max_size=10) | st.text(), fields, fields)
def test_any_text_gives_a_value_or_is_refused(text, a, b):
    try:
        expression = Expression.parse(text)
    except ValueError as error:
        assert type(error) is ValueError
    else:
        batch = pl.DataFrame({path.name: values.column([a, b]) for path in expression.paths} | {"row": [0, 1]})
        assert len(values.decoded(expression.evaluate(batch)["value"])) == 2
