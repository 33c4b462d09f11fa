"""The stored entities, an entry each, and the timers that bring them back when their retention is due."""

from itertools import islice

import polars as pl

from streams.events import keys
from streams.events.batch import END, ID, KEY
from streams.state.disk import after
from streams.state.segments import key_time, time_key
from streams.state.store import Store
from streams.steps.transform.encoding import pack_rows, unpack_rows

ENTITY, TIMER = b"e", b"t"


def with_ids(entities: pl.DataFrame) -> pl.DataFrame:
    """In order of id, which is the order that the disk reads and writes fastest."""
    return entities.with_columns(keys.digest(pl.col(KEY)).alias(ID)).sort(ID)


def _addresses(ids: pl.Series) -> list[bytes]:
    return (ENTITY.hex() + ids).str.decode("hex").to_list()


class Entities:
    def __init__(self, store: Store, schema: pl.Schema) -> None:
        self._store, self._schema = store, schema

    def load(self, wanted: pl.DataFrame) -> pl.DataFrame:
        """Those of the wanted `KEY`s and `ID`s that are stored, with their columns."""
        packed = pl.Series(self._store.get_many(_addresses(wanted[ID])), dtype=pl.Binary)
        return wanted.filter(packed.is_not_null()).hstack(unpack_rows(packed.drop_nulls(), self._schema))

    def save(self, entities: pl.DataFrame, forgotten: pl.Series) -> None:
        packed = pack_rows(entities[self._schema.names()])
        entries = packed.zip_with(~forgotten, packed.clear(1)).to_list()
        self._store.put_many(dict(zip(_addresses(entities[ID]), entries, strict=True)))


class Timers:
    """A timer only says when to look at an entity again, so one that is out of date does no harm."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.earliest = self._first_from(-END)

    def set(self, timers: pl.DataFrame, time: str) -> None:
        if timers.is_empty():
            return
        times = timers[time].to_list()
        ids = timers[ID].str.decode("hex").to_list()
        names = map(b"".join, zip([TIMER] * len(ids), map(time_key, times), ids, strict=True))
        self._store.put_many(dict(zip(names, timers[KEY].cast(pl.Binary).to_list(), strict=True)))
        self.earliest = min(times if self.earliest is None else [self.earliest, *times])

    def are_due(self, clock: int) -> bool:
        return self.earliest is not None and self.earliest <= clock

    def take(self, clock: int, most: int) -> pl.Series:
        """The `KEY`s of timers that are due."""
        assert self.earliest is not None
        due = dict(islice(self._store.scan(TIMER + time_key(self.earliest), TIMER + time_key(clock + 1)), most))
        self._store.delete_many(due)
        self.earliest = self._first_from(key_time(next(reversed(due))[1:]))
        return pl.Series(KEY, due.values(), pl.Binary).cast(pl.String)

    def _first_from(self, time: int) -> int | None:
        first = next(self._store.scan(TIMER + time_key(time), after(TIMER)), None)
        return key_time(first[0][1:]) if first else None
