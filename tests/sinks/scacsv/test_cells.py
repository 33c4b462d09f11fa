import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars import DataFrame, col

from streams.events import values
from streams.sinks.scacsv.cells import line
from streams.sinks.scacsv.options import CsvOptions


def rendered(*cells, safe=True, **style):
    row = DataFrame([values.column([cell], str(at)) for at, cell in enumerate(cells)])
    return row.select(line(list(map(col, row.columns)), CsvOptions(**style), safe)).item()


@given(
    st.lists(st.text("ab1-=,;.|'\"\\\r\n\t é{") | st.integers() | st.floats(-1e6, 1e6), min_size=1, max_size=4),
    st.sampled_from(",;\t|.-"),
    st.sampled_from("\"'"),
    st.booleans(),
)
def test_pythons_reader_gets_back_every_value(cells, separator, quote, force):
    text = rendered(*cells, safe=False, col_sep=separator, quote_char=quote, force_quotes=force)
    [row] = csv.reader(io.StringIO(text, newline=""), delimiter=separator, quotechar=quote, strict=True)
    assert [type(cell)(read) for cell, read in zip(cells, row, strict=True)] == cells


def test_a_missing_field_is_empty_and_an_object_is_json():
    assert rendered(None, "", True, {"a": [1, "x"]}, [1]) == ',"",true,"{""a"":[1,""x""]}",[1]\n'
    assert rendered(None, "", quote_empty=False, row_sep=r"\r\n") == ",\r\n"


def test_a_row_of_one_missing_field_is_not_a_blank_line():
    assert rendered(None) == '""\n'


@pytest.mark.parametrize("formula", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\tx", " =A1", "\n=A1"])
def test_a_formula_gets_a_leading_quote(formula):
    assert list(csv.reader(io.StringIO(rendered(formula)))) == [["'" + formula]]
    assert list(csv.reader(io.StringIO(rendered(formula, safe=False)))) == [[formula]]


def test_numbers_are_never_taken_for_formulas():
    assert rendered(-5, -1.5e-7, "-5", "+1.5", "a=b") == "-5,-1.5e-7,-5,+1.5,a=b\n"
