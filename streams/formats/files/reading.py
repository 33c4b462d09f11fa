"""Tells what kind of file it is, and hands it to that kind's reader."""

import gzip
import io
import logging
import re
import zlib
from collections.abc import Collection, Iterator
from functools import cache
from itertools import chain
from pathlib import PurePath
from typing import IO, Any, NamedTuple

from streams.events.errors import Failure
from streams.events.paths import EVENT, ORIGIN_FIELDS, Path
from streams.formats.files import container
from streams.formats.files.csv import NOT_IN_ENCODING, UNDECODED, column_name, csv_records
from streams.formats.files.json import json_records
from streams.formats.files.layout import SAMPLE_LINES, Layout, sniff
from streams.formats.files.numbers import are_serial_dates
from streams.formats.files.records import Records, Unreadable
from streams.formats.files.text import BLOCK_CHARACTERS, as_text, blocks
from streams.formats.settings import FormatSettings

GZIP = b"\x1f\x8b"
NOT_TEXT = {b"PK\x03\x04": "a ZIP archive or an Excel workbook", b"PAR1": "Parquet", b"\x28\xb5\x2f\xfd": "Zstandard"}
JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
CSV_SUFFIXES = {".csv", ".tsv"}
OPENS_AS_JSON = re.compile(r'\s*+(?:\[\s*[{\]]|(?:.*\n){0,5}\s*+\{\s*["}])')

log = logging.getLogger(__name__)


class Wanted(NamedTuple):
    """What the pipeline reads, by which a CSV file's header is known and checked."""

    paths: Collection[Path]
    time: Path | None
    time_format: str | None


def records_of(stream: IO[bytes], name: str, settings: FormatSettings, wanted: Wanted) -> Iterator[Records]:
    try:
        content: io.BufferedReader[Any] = io.BufferedReader(stream)
        if content.peek().startswith(GZIP):
            content = io.BufferedReader(gzip.GzipFile(fileobj=content))
        for magic, kind in NOT_TEXT.items():
            if content.peek().startswith(magic):
                raise Unreadable(f"this is {kind}; save it as CSV, JSON or Avro")
        if content.peek().startswith(container.MAGIC):
            yield from container.container_records(content, settings.avro_schema)
            return
        text = as_text(content, settings.encoding)
        start = text.read(BLOCK_CHARACTERS)
        if "\0" in start[:4]:
            raise Unreadable("not text in the source's `encoding`; Windows' \"Unicode\" is `encoding: utf-16`")
        suffix = PurePath(name.lower().removesuffix(".gz")).suffix
        if suffix in JSON_SUFFIXES or (suffix not in CSV_SUFFIXES and OPENS_AS_JSON.match(start)):
            yield from json_records(start, text)
        elif start:
            yield from _table(start, text, settings, wanted)
    except (Unreadable, OSError, EOFError, zlib.error, UnicodeError) as error:
        raise Failure(f"{name}: {error}") from None


def _table(start: str, rest: IO[str], settings: FormatSettings, wanted: Wanted) -> Iterator[Records]:
    columns = {column_name(path): path for path in wanted.paths if path != EVENT and not path.within(ORIGIN_FIELDS)}
    text = blocks(start, rest)
    first = next(text)
    layout = sniff(first.text.split("\n", SAMPLE_LINES)[:SAMPLE_LINES], columns, settings.delimiter, settings.decimal)
    if layout:
        _check_header(layout, columns, wanted)
        yield from csv_records(chain([first], text), layout)
    elif any(block.rejected or block.text.strip(', \t\n;"') for block in chain([first], text)):
        raise Unreadable(f"no header in the first {SAMPLE_LINES:,} lines")


def _check_header(layout: Layout, columns: dict[str, Path], wanted: Wanted) -> None:
    if UNDECODED.search(layout.header):
        raise Unreadable(f"line {layout.header_ends}: {NOT_IN_ENCODING}")
    found = f"the header on line {layout.header_ends} has {', '.join(map(repr, layout.names))[:500]}"
    if wanted.time and (time := column_name(wanted.time)) in columns:
        if time not in layout.names:
            raise Unreadable(f"no column {time!r} for the source's `time`; {found}")
        if not wanted.time_format and are_serial_dates(layout.sample[time]):
            raise Unreadable(
                f"the column {time!r} seems to hold a spreadsheet's day numbers, such as {max(layout.sample[time])}; "
                "format it as dates before saving or, if they are seconds since 1970, set `time_format: epoch`"
            )
    if absent := sorted(name for name, path in columns.items() if name not in layout.names and not path.optional):
        _warn_once(f"no column {', '.join(map(repr, absent))}, so it counts as missing; {found}")


@cache
def _warn_once(message: str) -> None:
    log.warning(message)
