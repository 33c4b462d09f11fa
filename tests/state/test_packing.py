import polars as pl

from streams.state.packing import pack, pack_in_pieces, unpack


def test_a_slice_of_lists_is_packed_without_the_rest_of_its_column():
    numbers = pl.int_range(20_000, eager=True)
    texts = [[f"a text that is not stored inline {n}"] for n in numbers]
    few = pl.DataFrame({"texts": texts, "sum": numbers.cast(pl.Int128), "raw": b"\xff"}).slice(5000, 10)
    assert len(pack(few)) < 2000
    assert len(pack(pl.DataFrame({"text": [text for [text] in texts]}).slice(5000, 10))) < 2000
    assert unpack(pack(few)).equals(few) and unpack(pack(few)).schema == few.schema


def test_constant_and_repeated_columns_cost_nothing_and_come_back_exactly():
    numbers = pl.int_range(20_000, eager=True).hash()
    zeros = pl.repeat(0.0, len(numbers), eager=True)
    plain = pl.DataFrame(
        {"n": numbers, "nearly": numbers.clone().scatter(7, 1), "zero": zeros.clone().scatter(7, -0.0)}
    )
    frame = plain.with_columns(again="n", text=pl.lit("the same in every row"), none=pl.lit(None, pl.Int128))
    assert len(pack(frame)) < len(pack(plain)) + 2000
    for rows in (frame, frame[["text", "none"]]):
        back = pl.concat(unpack(packed) for _, packed in pack_in_pieces(rows, 50_000))
        assert back.equals(rows) and back.schema == rows.schema
    assert str(unpack(pack(frame))["zero"][7]) == "-0.0"
