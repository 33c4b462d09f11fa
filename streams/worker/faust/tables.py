"""Faust tables over the stores that steps use. They are written and restored by checkpoints, not by Faust."""

from collections.abc import Iterator
from typing import Any

from faust.stores import base
from faust.tables.manager import TableManager

from streams.state.disk import Disk
from streams.state.store import Store

FIRST_KEY, PAST_LAST_KEY = b"\x01", b"\xff" * 9


class Partitions(base.Store[bytes, bytes]):
    """The partitions of one table that this worker holds, as a mapping that can only be read."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.stores: dict[int, Store] = {}

    def open(self, disk: Disk, partition: int) -> Store:
        self.stores[partition] = Store(disk, self.table.changelog_topic.get_topic_name(), partition)
        return self.stores[partition]

    def __getitem__(self, key: bytes) -> bytes:
        for store in self.stores.values():
            if (value := store.get(key)) is not None:
                return value
        raise KeyError(key)

    def __iter__(self) -> Iterator[bytes]:
        return (key for store in self.stores.values() for key, _ in store.scan(FIRST_KEY, PAST_LAST_KEY))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __setitem__(self, key: bytes, value: object = None) -> None:
        raise TypeError("only its step may change this table")

    __delitem__ = __setitem__


Partitions.__abstractmethods__ = frozenset()  # backups and changelog batches serve only Faust's own recovery


class Tables(TableManager):
    async def on_start(self) -> None:
        for table in self.values():
            await table.maybe_start()
        self._tables_registered.set()
