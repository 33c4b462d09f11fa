"""Gathers a partition's runs into one batch of `Messages`, letting each Kafka message go at once."""

from operator import itemgetter
from typing import Any

import msgspec
import numpy as np
import polars as pl
from confluent_kafka import Message
from numpy.typing import NDArray

from streams.broker.cluster import Place
from streams.broker.reader import offset_of
from streams.events import values
from streams.events.batch import ARRIVAL, OFFSET, ORIGIN
from streams.events.paths import ORIGIN_FIELDS
from streams.formats.contract import Messages

FILE_HEADER, LINE_HEADER = "streams.file", "streams.line"


class Gathering:
    def __init__(self, place: Place, with_origin: bool) -> None:
        self.values: list[bytes] = []
        self.tombstones = 0
        self.size = 0
        """About how many bytes the values have."""
        self._place, self._with_origin = place, with_origin
        self._offsets: list[NDArray[np.int64]] = [np.empty(0, np.int64)]
        self._arrivals: list[NDArray[np.int64]] = [np.empty(0, np.int64)]
        self._origins: list[dict[str, Any]] = []

    @property
    def offsets(self) -> NDArray[np.int64]:
        return np.concatenate(self._offsets)

    def add(self, run: list[Message]) -> None:
        found: list[Any] = list(map(Message.value, run))
        if not all(found):
            run = [message for message, value in zip(run, found, strict=True) if value is not None]
            self.tombstones += len(found) - len(run)
            found = [value for value in found if value is not None]
        if not run:
            return
        self.values += found
        first, last = offset_of(run[0]), offset_of(run[-1])
        unbroken = last - first + 1 == len(run)
        self._offsets.append(np.arange(first, last + 1) if unbroken else np.array(list(map(Message.offset, run))))
        self._arrivals.append(np.fromiter(map(itemgetter(1), map(Message.timestamp, run)), np.int64, len(run)))
        if self._with_origin:
            self._origins += map(self._origin, run)
        sample = found[:: max(1, len(found) // 50)]
        self.size += sum(map(len, sample)) * len(found) // len(sample)

    def messages(self, wall: int) -> Messages:
        arrivals = np.concatenate(self._arrivals)
        arrivals[arrivals < 0] = wall  # the record has no time
        origin = msgspec.json.encode(self._place._asdict()).decode()
        about = pl.DataFrame({OFFSET: self.offsets, ARRIVAL: arrivals}).with_columns(pl.lit(origin).alias(ORIGIN))
        if self._with_origin:
            about = about.hstack([values.column(self._origins, ORIGIN_FIELDS.name)])
        return Messages(pl.Series(self.values, dtype=pl.Binary), about)

    def _origin(self, message: Message) -> dict[str, Any]:
        headers = {name: _text(value) for name, value in dict(message.headers() or ()).items()}
        origin = {**self._place._asdict(), "offset": message.offset(), "key": _text(message.key()), "headers": headers}
        if FILE_HEADER in headers:
            line = headers.pop(LINE_HEADER, None) or ""
            origin |= {"file": headers.pop(FILE_HEADER), "line": int(line[:18]) if line.isdecimal() else None}
        return origin


def _text(value: bytes | str | None) -> str | None:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else value
