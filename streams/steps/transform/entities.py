"""The stored entities, and the two things besides events that bring them back: timers and edits."""

from collections.abc import Iterable
from itertools import islice, repeat

import numpy as np
import polars as pl

from streams.events import keys
from streams.events.batch import END, ID, KEY
from streams.state.disk import after
from streams.state.pages import Pages
from streams.state.segments import key_time, time_key
from streams.state.store import Store
from streams.steps.transform.encoding import pack_rows, unpack_rows

ENTITY, TIMER, EDITION = b"e", b"t", b"v"
ID_BYTES = 16
LOADED_BYTES = 32 * 2**20
"""About as much of the stored entities as one checkpoint should handle."""
READ_AT_ONCE = 128


def ids_of(entities: pl.Series) -> pl.Series:
    """From their `KEY`s."""
    return entities.to_frame(KEY).select(keys.digest(pl.col(KEY)).alias(ID)).to_series()


def order_of(ids: pl.Series) -> pl.Series:
    """The rows in order of id, and an entity's in their own. Numbers sort six times as fast as text."""
    number = pl.col(ID).str.head(15).str.to_integer(base=16)
    return ids.to_frame(ID).select(pl.arg_sort_by(number, maintain_order=True)).to_series()


def _addresses(ids: pl.Series) -> list[bytes]:
    """Decoded in one piece, which is several times as fast as one by one."""
    joined = bytes.fromhex((ENTITY.hex() + ids).str.join().item())
    addresses: list[bytes] = np.frombuffer(joined, f"V{len(ENTITY) + ID_BYTES}").tolist()
    return addresses


def _ids_ending(addresses: Iterable[bytes]) -> pl.Series:
    return pl.Series(ID, list(addresses), pl.Binary).bin.tail(ID_BYTES).bin.encode("hex")


class Entities:
    def __init__(self, store: Store, schema: pl.Schema) -> None:
        self._pages, self._schema = Pages(store), schema

    def load(self, ids: pl.Series) -> tuple[pl.DataFrame, int]:
        """Those that are stored, of as many of the first ids as fit; and how many ids that is."""
        addresses, found, size, done = _addresses(ids), [], 0, 0
        while done < len(addresses) and size < LOADED_BYTES:
            stored = list(filter(None, self._pages.get_many(addresses[done : done + READ_AT_ONCE])))
            found += stored
            size, done = size + sum(map(len, stored)), done + READ_AT_ONCE
        entities = unpack_rows(found, self._schema)
        return entities.hstack([ids_of(entities[KEY])]), min(done, len(addresses))

    def save(self, entities: pl.DataFrame, forgotten: pl.Series) -> None:
        packed: list[bytes | None] = [*pack_rows(entities[self._schema.names()])]
        for row in forgotten.arg_true():
            packed[row] = None
        self._pages.put_many(dict(zip(_addresses(entities[ID]), packed, strict=True)))


class Timers:
    """A timer only says when to look at an entity again, so one that is out of date does no harm."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.earliest = self._first_from(-END)

    def set(self, ids: pl.Series, times: list[int]) -> None:
        if times:
            names = map(b"".join, zip(repeat(TIMER), map(time_key, times), ids.str.decode("hex").to_list()))
            self._store.put_many(dict.fromkeys(names, b"."))
            self.earliest = min(times if self.earliest is None else [self.earliest, *times])

    def are_due(self, clock: int) -> bool:
        return self.earliest is not None and self.earliest <= clock

    def take(self, clock: int, most: int) -> pl.Series:
        """The ids of entities whose timers are due."""
        assert self.earliest is not None
        due = dict(islice(self._store.scan(TIMER + time_key(self.earliest), TIMER + time_key(clock + 1)), most))
        self._store.delete_many(due)
        self.earliest = self._first_from(key_time(max(due)[1:]))
        return _ids_ending(due).unique().sort()

    def _first_from(self, time: int) -> int | None:
        first = next(self._store.scan(TIMER + time_key(time), after(TIMER)), None)
        return key_time(first[0][1:]) if first else None


class Sweep:
    """Goes through all entities once after the settings have changed. A restart in the middle starts it again."""

    def __init__(self, store: Store, edition: bytes) -> None:
        self._store, self._edition = store, edition
        stored = store.get(EDITION)
        if stored is None:
            store.put(EDITION, edition)
        self._next = None if stored in (None, edition) else ENTITY

    def __bool__(self) -> bool:
        return self._next is not None

    def take(self, most: int) -> pl.Series:
        """No more ids than `Entities.load` takes at once."""
        assert self._next
        entries, self._next = Pages(self._store).scan(self._next), None
        addresses: list[bytes] = []
        size = 0
        for address, entity in entries:
            if len(addresses) == most or size >= LOADED_BYTES:
                self._next = address
                break
            addresses.append(address)
            size += len(entity)
        # Until the end, the entities are of no one edition, not even if the edit is undone.
        self._store.put(EDITION, b"mixed" if self._next else self._edition)
        return _ids_ending(addresses)
