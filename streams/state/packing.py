"""Frames as bytes, for the store and for shuffles. A column that is constant, or repeats another, costs nothing."""

import io
from collections.abc import Iterator

import cramjam
import msgspec
import numpy as np
import polars as pl

SEGMENT_BYTES = 2 * 2**20  # before compression
WORTH_THINNING = 2000  # rows
MOST_SWELLING = 8


class _Packed(msgspec.Struct, array_like=True):
    rows: bytes
    """The columns that are written out, as a compressed Arrow stream."""
    first: bytes = b""
    """If some are not, the first row of all."""
    copies: dict[str, str] = {}
    """The column that each of these repeats. Others that are left out are constant."""


_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(_Packed).decode


def pack(frame: pl.DataFrame) -> bytes:
    return _packed(frame, *_thin(frame))


def pack_in_pieces(frame: pl.DataFrame, size: int = SEGMENT_BYTES) -> Iterator[tuple[pl.DataFrame, bytes]]:
    """Each slice with its bytes, of which there are about `size` before compression."""
    written, copies = _thin(frame)
    whole = frame.estimated_size()
    thin = max(frame[written].estimated_size(), whole / MOST_SWELLING) if len(written) < frame.width else whole
    for piece in frame.iter_slices(max(1, int(frame.height * size / max(1, thin)))):
        yield piece, _packed(piece, written, copies)


def unpack(packed: bytes) -> pl.DataFrame:
    parts = _decode(packed)
    rows = _frame(parts.rows)
    if not parts.first:
        return rows
    written = rows.to_dict()
    return pl.DataFrame(
        [
            written[source].alias(column.name)
            if (source := parts.copies.get(column.name, column.name)) in written
            else column.new_from_index(0, rows.height)
            for column in _frame(parts.first)
        ]
    )


def _packed(frame: pl.DataFrame, written: list[str], copies: dict[str, str]) -> bytes:
    if len(written) == frame.width:
        return _encode(_Packed(_arrow(frame)))
    return _encode(_Packed(_arrow(frame[written]), _arrow(frame.head(1)), copies))


def _arrow(frame: pl.DataFrame) -> bytes:
    layout = None
    if any(dtype.is_nested() for dtype in frame.dtypes):
        # A slice of a column of lists holds the whole column's text: the newest layout writes all of it, and the oldest
        # converts all of it, unless the slice is copied first.
        frame, layout = frame[np.arange(frame.height)], pl.CompatLevel.oldest()
    frame.write_ipc_stream(buffer := io.BytesIO(), compat_level=layout)
    return bytes(cramjam.lz4.compress_block(buffer.getvalue()))  # a third faster than Arrow's own compression


def _frame(arrow: bytes) -> pl.DataFrame:
    return pl.read_ipc_stream(bytes(cramjam.lz4.decompress_block(arrow)))


def _thin(frame: pl.DataFrame) -> tuple[list[str], dict[str, str]]:
    """The columns to write, and those that repeat one of them. Three rows tell which are worth comparing."""
    if frame.height < WORTH_THINNING:
        return frame.columns, {}
    written, copies = [], {}
    alike: dict[object, pl.Series] = {}
    for column in frame:
        if not column.dtype.is_nested():
            sample = column[0], column[frame.height // 2], column[-1]
            if len(set(sample)) == 1 and _same(column, column.new_from_index(0, frame.height)):
                continue
            if (other := alike.setdefault((column.dtype, sample), column)) is not column and _same(column, other):
                copies[column.name] = other.name
                continue
        written.append(column.name)
    return written or frame.columns[:1], copies  # one column gives the height


def _same(one: pl.Series, other: pl.Series) -> bool:
    """To Polars, 0.0 equals -0.0."""
    return one.equals(other) and (
        not one.dtype.is_float() or np.array_equal(np.signbit(one.to_numpy()), np.signbit(other.to_numpy()))
    )
