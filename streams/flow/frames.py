"""What a shuffle or an outbox carries: thousands of rows a message, with their sender's clock behind them."""

from enum import IntEnum

import msgspec
import polars as pl

from streams.events.batch import NEVER
from streams.events.errors import Failure
from streams.state.packing import pack_in_pieces
from streams.steps.contract import Lull

FRAME_VERSION = 1
LARGEST_FRAME = 512 * 1024


class Pace(IntEnum):
    UNKNOWN = 0
    """Sent along with rows. Only a heartbeat says more."""
    BEHIND = 1
    CAUGHT_UP = 2
    IDLE = 3


class Signal(msgspec.Struct, array_like=True):
    """A sender's word on time. Senders are partitions, never workers."""

    stream: str
    partition: int
    partitions: int
    clock: int = NEVER
    pace: Pace = Pace.UNKNOWN
    elapsed: int = 0
    """Milliseconds since the sender's last heartbeat, by its own watch, so hosts need not agree on the time."""
    lulls: list[Lull] = []
    """Those that have ended since its last signal."""


class Frame(msgspec.Struct, array_like=True):
    version: int
    fingerprint: int
    """That of the reader for which the rows were made."""
    rows: bytes = b""
    signal: Signal | None = None


class _Head(msgspec.Struct, array_like=True):
    version: int


def encode(fingerprint: int, rows: pl.DataFrame | None, signal: Signal | None) -> list[bytes]:
    frames = [Frame(FRAME_VERSION, fingerprint, piece) for piece in ([] if rows is None else _pieces(rows))]
    if signal:
        frames = frames or [Frame(FRAME_VERSION, fingerprint)]
        frames[-1].signal = signal
    return list(map(msgspec.msgpack.encode, frames))


def _pieces(rows: pl.DataFrame, size: int = 2 * LARGEST_FRAME) -> list[bytes]:
    pieces = []
    for part, packed in pack_in_pieces(rows, size):
        pieces += [packed] if len(packed) <= LARGEST_FRAME or part.height == 1 else _pieces(part, size // 2)
    return pieces


def decode(message: bytes, fingerprint: int, reader: str) -> Frame:
    try:
        if (version := msgspec.msgpack.decode(message, type=_Head).version) != FRAME_VERSION:
            raise Failure(f"{reader}: its queue holds frames of version {version}; run the release that wrote them")
        frame = msgspec.msgpack.decode(message, type=Frame)
    except msgspec.DecodeError:
        raise Failure(f"{reader}: something other than Streams has written to its topic") from None
    if frame.fingerprint != fingerprint:
        raise Failure(
            f"{reader}: its queued rows were made with other settings; "
            f"stop the workers that have those, and run `streams reset PIPELINE {reader}`"
        )
    return frame
