import json

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streams.events import keys, values
from streams.events.fields import CHUNK, Projection
from streams.events.paths import Path

NAMES = st.sampled_from(["a", "b", "a.b", "b.a", 'q"'])
LEAVES = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=3)
)
VALUES = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner), max_leaves=6)
PATHS = st.lists(st.sampled_from(["a", "b", "a.b", "a.b.a", "a[0]", "a[1].b", '."a.b"', 'a."q\\""']), min_size=1)


def read(path, *events):
    (column,), _ = Projection([Path.parse(path)]).read(
        pl.Series([json.dumps(event) for event in events], dtype=pl.String)
    )
    return column


def test_a_path_finds_nested_and_flat_keys_alike():
    events = [{"a": {"b": 1}}, {"a.b": 2}, {"a": 3}, {"a": {"b": None}}, {"a": [4]}, {"a": {"b": 0}, "a.b": 5}]
    assert values.decoded(read(".a.b", *events)) == [1, 2, None, None, None, 0]


@given(st.lists(st.dictionaries(NAMES, VALUES), max_size=4), PATHS)
def test_decoding_only_some_fields_finds_what_a_walk_of_the_whole_event_does(events, texts):
    paths = [Path.parse(text) for text in texts]
    columns, problems = Projection(paths).read(
        pl.Series([json.dumps(event, indent=1) for event in events], dtype=pl.String)
    )
    assert not problems
    assert [values.decoded(column) for column in columns] == [list(map(path.find, events)) for path in paths]


def test_an_unreadable_message_is_named_by_its_row_however_far_in():
    documents = [b'{"a": 1}'] * (2 * CHUNK + 5)
    documents[3], documents[-1] = b'{"a": 1} {"a": 2}', b'{"a":' + b"[" * 100_000
    (column,), problems = Projection([Path.parse("a")]).read(pl.Series(documents))
    assert list(problems) == column.is_null().arg_true().to_list() == [3, len(documents) - 1]


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [(1, 1.0, True), (1, "1", False), (10**20, 1e20, True), ({"x": 1, "y": [2.0]}, {"y": [2], "x": 1}, True)],
)
def test_keys_are_equal_when_their_values_are(one, other, same):
    found = read("k", {"k": one}, {"k": other}).to_frame("k").select(keys.key_of([pl.col("k")])).to_series()
    assert (found[0] == found[1]) is same


def test_the_hash_that_places_a_key_is_xxh3():
    assert keys.stable_hash(pl.Series([""])).item() == 0x2D06800538D394C2  # the specification's vector for no bytes
