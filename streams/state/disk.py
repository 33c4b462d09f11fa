"""One RocksDB for all of a worker's tables, so that memory is bounded once. It holds only committed state."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path

import rocksdict

Change = tuple[bytes, bytes | None]
MEGABYTE = 2**20


def after(prefix: bytes) -> bytes:
    """The first key past all those that start with `prefix`."""
    stem = prefix.rstrip(b"\xff")
    return stem[:-1] + bytes([stem[-1] + 1])


class Disk:
    def __init__(self, folder: Path) -> None:
        table = rocksdict.BlockBasedOptions()
        table.set_block_cache(rocksdict.Cache(64 * MEGABYTE))
        table.set_bloom_filter(10, False)
        options = rocksdict.Options(raw_mode=True)
        options.set_block_based_table_factory(table)
        options.set_write_buffer_size(32 * MEGABYTE)
        options.set_compression_type(rocksdict.DBCompressionType.lz4())
        options.set_keep_log_file_num(2)
        # Segments are large and short-lived: kept apart from the keys, compaction does not copy them.
        options.set_enable_blob_files(True)
        options.set_min_blob_size(4096)
        options.set_enable_blob_gc(True)
        self._folder = folder
        with self._as_os_error():
            self._db = rocksdict.Rdict(str(folder), options)

    def get_many(self, keys: list[bytes]) -> list[bytes | None]:
        found: list[bytes | None] = self._db.get(keys)  # type: ignore[arg-type, assignment]
        return found

    def scan(self, low: bytes, high: bytes) -> Iterator[tuple[bytes, bytes]]:
        entries: Iterator[tuple[bytes, bytes]] = self._db.items(from_key=low)  # type: ignore[assignment]
        return takewhile(lambda entry: entry[0] < high, entries)

    def write(self, prefix: bytes, changes: Iterable[Change]) -> None:
        """Applies all of the changes or none."""
        batch = rocksdict.WriteBatch(raw_mode=True)
        put, delete = batch.put, batch.delete
        for key, value in changes:
            if value is None:
                delete(prefix + key)
            else:
                put(prefix + key, value)
        with self._as_os_error():
            self._db.write(batch)

    def wipe(self, prefix: bytes) -> None:
        with self._as_os_error():
            self._db.delete_range(prefix, after(prefix))

    def size(self) -> int:
        """Bytes held, roughly."""
        parts = ("live-sst-files-size", "live-blob-file-size", "cur-size-all-mem-tables")
        return sum(self._db.property_int_value(f"rocksdb.{part}") or 0 for part in parts)

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _as_os_error(self) -> Iterator[None]:
        """rocksdict raises bare exceptions, for a full disk too."""
        try:
            yield
        except Exception as error:
            raise OSError(f"{self._folder}: {error}") from None
