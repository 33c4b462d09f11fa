"""Values by hash. Those that are written together share an entry, since an entry costs far more than its bytes.

A page holds the small values of one range of hashes, as many as fit. A value that is written without enough of its
neighbours gets a loose entry, which hides its copy in the page. So a trickle of writes never rewrites a page.
A delete does, if its key is in one, so that nothing is left behind.
"""

from collections.abc import Iterator
from itertools import compress, groupby

import msgspec

from streams.state.disk import after
from streams.state.store import Store

PAGE_BYTES, LARGEST_PAGED = 16 * 1024, 1024
WORTH_A_PAGE = 8
_FIRST_FIVE_BITS = [bytes([byte & 0xF8]) for byte in range(256)]  # so there are 8,192 pages

Page = dict[bytes, bytes]
_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Page).decode


def _page_of(key: bytes) -> bytes:
    return key[:2] + _FIRST_FIVE_BITS[key[2]]


class Pages:
    """A key is the table's one byte, and then a hash of at least three. Keys are best given in order."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._loose: set[bytes] = set()

    def get_many(self, keys: list[bytes]) -> list[bytes | None]:
        loose = self._store.get_many(keys)
        self._loose.update(compress(keys, loose))
        paged: Page = {}
        pages = {_page_of(key) for key, value in zip(keys, loose, strict=True) if not value}
        for page in filter(None, self._store.get_many(list(pages))):
            paged |= _decode(page)
        return [value or paged.get(key) for key, value in zip(keys, loose, strict=True)]

    def put_many(self, entries: dict[bytes, bytes | None]) -> None:
        """Each key must have been read since the last call. None deletes it, and no value is empty."""
        changes: dict[bytes, bytes | None] = {}
        for name, keys in groupby(sorted(entries), _page_of):
            own = {key: entries[key] for key in keys}
            changes |= own if len(own) < WORTH_A_PAGE and all(own.values()) else self._rewritten(name, own)
        self._store.put_many(changes)
        self._loose.clear()

    def scan(self, low: bytes) -> Iterator[tuple[bytes, bytes]]:
        """The table's values from a key on, in order."""
        first = _page_of(low.ljust(3, b"\0"))
        for name, entries in groupby(self._store.scan(first, after(low[:1])), lambda entry: _page_of(entry[0])):
            values: Page = {}
            for key, value in entries:
                values |= _decode(value) if key == name else {key: value}
            yield from sorted(entry for entry in values.items() if entry[0] >= low)

    def _rewritten(self, name: bytes, entries: dict[bytes, bytes | None]) -> dict[bytes, bytes | None]:
        """The changes to the store that put the entries in their page, or beside it."""
        stored = self._store.get(name)
        page = {key: value for key, value in _decode(stored).items() if key not in entries} if stored else {}
        room = PAGE_BYTES - sum(map(len, page.values()))
        changes: dict[bytes, bytes | None] = dict.fromkeys(self._loose.intersection(entries))
        for key, value in entries.items():
            if value and len(value) <= min(room, LARGEST_PAGED):
                page[key] = value
                room -= len(value)
            elif value:
                changes[key] = value
        if (packed := _encode(page) if page else None) != stored:
            changes[name] = packed
        return changes
