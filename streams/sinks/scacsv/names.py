"""Names files. Names are remembered, since whoever moves finished files away would overwrite one that came twice."""

import re
from collections.abc import Sequence
from itertools import islice

import polars as pl

from streams.events.settings import DAY, HOUR, MINUTE, SECOND
from streams.events.times import EARLIEST, LATEST, format_time, java_patterns, zones
from streams.sinks.scacsv.files import File
from streams.sinks.scacsv.options import NOT_IN_NAMES, FileOptions
from streams.state.segments import time_key
from streams.state.store import Store

REMEMBERED = 35 * DAY
LONGEST_TIME = 64  # bytes
USES, EXPIRY = b"name/", b"expiry/"
FIXED_UNITS = {"S": 1, "s": SECOND, "m": MINUTE, "HkKh": HOUR, "a": 12 * HOUR}
CALENDAR_UNITS = {"dDEuF": "1d", "wW": "1w", "ML": "1mo", "yY": "1y"}


def numbered(name: str, use: int) -> str:
    return name if use == 1 else f"{name}_{use}"


class Names:
    def __init__(self, options: FileOptions, store: Store) -> None:
        self._options, self._store = options, store
        format = options.timestamp_output_format or options.time_field_format or "yyyyMMddHHmmss"
        zone = "GMT" if options.force_GMT_filenames else options.timezone
        start, end = (pl.col(side) + options.name_shift for side in ("start", "end"))
        end = _incremented(end, format, zone) if options.increment_time else end
        self._texts = [format_time(time.clip(EARLIEST, LATEST), format, zone) for time in (start, end)]

    def give(self, files: Sequence[File], wall: int) -> list[tuple[str, str]]:
        """For each file, a name that is new, and the name of its rows' own range."""
        self._forget(wall, 2 * len(files))
        own = self._named([(file.earliest[0], file.latest[0]) for file in files])
        whole = self._named([(file.slot.start, file.slot.stop - 1) for file in files])
        given = []
        for file, own_name, interval_name in zip(files, own, whole, strict=True):
            if self._options.keep_original_timestamps and file.earliest[1] and file.latest[1]:
                name = own_name = self._name(file.earliest[1], file.latest[1])
            elif file.slot.start < file.slot.stop and not self._store.get(USES + interval_name.encode()):
                name = interval_name
            else:
                name = own_name
            given.append((self._use(name, wall), own_name))
        return given

    def _named(self, ranges: list[tuple[int, int]]) -> list[str]:
        frame = pl.DataFrame(ranges, {"start": pl.Int64, "end": pl.Int64}, orient="row")
        return [self._name(*texts) for texts in frame.select(start=self._texts[0], end=self._texts[1]).rows()]

    def _name(self, start: str, end: str) -> str:
        times = (
            re.sub(NOT_IN_NAMES, "", text).encode()[:LONGEST_TIME].decode(errors="ignore") for text in (start, end)
        )
        return "__".join([self._options.group, *times])

    def _use(self, name: str, wall: int) -> str:
        key = USES + name.encode()
        use = int(self._store.get(key) or 0) + 1
        self._store.put(key, b"%d" % use)
        if use == 1:
            self._store.put(EXPIRY + time_key(wall + REMEMBERED) + key, key)
        return numbered(name, use)

    def _forget(self, wall: int, most: int) -> None:
        expired = list(islice(self._store.scan(EXPIRY, EXPIRY + time_key(wall)), most))
        self._store.delete_many(key for entry in expired for key in entry)


def _incremented(time: pl.Expr, format: str, zone: str) -> pl.Expr:
    shown = {"epoch": {"s"}, "epoch_millis": {"S"}}.get(format) or java_patterns.letters_of(format)
    for letters, milliseconds in FIXED_UNITS.items():
        if shown & set(letters):
            return time + milliseconds
    unit = next((unit for letters, unit in CALENDAR_UNITS.items() if shown & set(letters)), "0d")
    return zones.from_local(zones.to_local(time, zone).cast(pl.Datetime("ms")).dt.offset_by(unit).cast(pl.Int64), zone)
