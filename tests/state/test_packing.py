import polars as pl

from streams.state.segments import pack, unpack


def test_a_slice_of_lists_is_packed_without_the_rest_of_its_column():
    numbers = pl.int_range(20_000, eager=True)
    texts = [[f"a text that is not stored inline {n}"] for n in numbers]
    few = pl.DataFrame({"texts": texts, "sum": numbers.cast(pl.Int128), "raw": b"\xff"}).slice(5000, 10)
    assert len(pack(few)) < 2000
    assert unpack(pack(few)).equals(few) and unpack(pack(few)).schema == few.schema
