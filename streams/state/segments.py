"""Frames that are appended now and read when they fall due. A key starts with that time, so it is its own timer."""

from collections.abc import Iterator

import polars as pl

from streams.state.disk import after
from streams.state.packing import pack_in_pieces, unpack
from streams.state.store import Store


def time_key(time: int) -> bytes:
    """Eight bytes that sort as the times do, before 1970 too."""
    return (time + 2**63).to_bytes(8)


def key_time(key: bytes) -> int:
    return int.from_bytes(key[:8]) - 2**63


class Segments:
    """Frames filed by time under a prefix. The list of them is kept in memory, so asking what is due costs nothing."""

    def __init__(self, store: Store, prefix: bytes) -> None:
        self._store, self._prefix = store, prefix
        self._keys: dict[int, list[bytes]] = {}
        for key, _ in store.scan(prefix, after(prefix)):
            self._keys.setdefault(key_time(key.removeprefix(prefix)), []).append(key)

    def times(self) -> list[int]:
        return sorted(self._keys)

    def earliest(self) -> int | None:
        return min(self._keys, default=None)

    def count(self, time: int) -> int:
        return len(self._keys.get(time, ()))

    def append(self, time: int, frame: pl.DataFrame) -> None:
        for _, packed in pack_in_pieces(frame):
            keys = self._keys.setdefault(time, [])
            sequence = int.from_bytes(keys[-1][-8:]) + 1 if keys else 0
            keys.append(self._prefix + time_key(time) + sequence.to_bytes(8))
            self._store.put(keys[-1], packed)

    def read(self, time: int, most: int | None = None) -> Iterator[pl.DataFrame]:
        """The first `most` segments of a time (or all), in the order in which they were appended."""
        for key in self._keys.get(time, [])[:most]:
            yield unpack(self._store.get(key) or b"")

    def take(self, time: int, most: int | None = None) -> list[pl.DataFrame]:
        """Reads segments and removes them."""
        frames = list(self.read(time, most))
        self.drop(time, most)
        return frames

    def drop(self, time: int, most: int | None = None) -> None:
        keys = self._keys.pop(time, [])
        self._store.delete_many(keys[:most])
        if most is not None and keys[most:]:
            self._keys[time] = keys[most:]
