"""Kafka's record batches: which of them are committed, and their bytes."""

import struct
from collections.abc import Iterable
from typing import NamedTuple

import cramjam
import numpy as np
from aiokafka.codec import snappy_decode

from streams.formats.limits import MAX_BLOCK_BYTES

HEADER = struct.Struct(">qi4xb4xhiqqq6xi")
LENGTH_ENDS, FORMAT = 12, 2
CODEC, BROKER_TIME, TRANSACTIONAL, MARKER = 0x07, 0x08, 0x10, 0x20
GZIP, SNAPPY, LZ4, ZSTD = 1, 2, 3, 4
CODECS = {GZIP: cramjam.gzip, LZ4: cramjam.lz4, ZSTD: cramjam.zstd}


class RecordBatch(NamedTuple):
    first_offset: int
    next_offset: int
    time: int
    """What its records' times are counted from; under `BROKER_TIME`, the time of them all."""
    attributes: int
    records: int
    payload: memoryview


def committed_batches(data: bytes, aborted: Iterable[tuple[int, int]]) -> tuple[list[RecordBatch], int]:
    """The batches of one partition's answer that hold committed records, and the offset past all its whole batches.

    `aborted` has the producer and first offset of each aborted transaction that reaches into the answer.
    """
    coming = sorted(((first, producer) for producer, first in aborted), reverse=True)
    aborting: set[int] = set()
    view, batches, at, next_offset = memoryview(data), [], 0, 0
    while at + HEADER.size <= len(data):
        first, length, format, attributes, last, time, latest, producer, records = HEADER.unpack_from(data, at)
        if format != FORMAT:
            raise ValueError(f"offset {first} is in the message format from before Kafka 0.11")
        start, at = at + HEADER.size, at + LENGTH_ENDS + length
        if at > len(data):  # the broker cuts its answer at a size, not between batches
            break
        next_offset = first + last + 1
        while coming and coming[-1][0] < next_offset:
            aborting.add(coming.pop()[1])
        if attributes & MARKER:
            aborting.discard(producer)
        elif records and not (attributes & TRANSACTIONAL and producer in aborting):
            time = latest if attributes & BROKER_TIME else time
            batches.append(RecordBatch(first, next_offset, time, attributes, records, view[start:at]))
    return batches, next_offset


class Inflater:
    def __init__(self) -> None:
        # Filling a buffer is five times as fast as growing one. Only the part that gets used takes memory.
        self._buffer = memoryview(np.empty(MAX_BLOCK_BYTES, np.uint8).data)

    def inflate(self, batch: RecordBatch) -> bytes:
        codec = batch.attributes & CODEC
        try:
            if codec in CODECS:
                return self._buffer[: CODECS[codec].decompress_into(batch.payload, self._buffer)].tobytes()
            return bytes(snappy_decode(batch.payload) if codec == SNAPPY else batch.payload)
        except cramjam.DecompressionError:
            problem = f"is damaged, or unpacks to more than the limit of {MAX_BLOCK_BYTES >> 20} MiB"
            raise ValueError(f"the batch at offset {batch.first_offset} {problem}") from None
