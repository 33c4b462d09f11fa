"""Cuts JSON Lines, a JSON array, or objects that span lines, into records."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import IO

import polars as pl

from streams.formats.files.records import Records, Unreadable
from streams.formats.files.text import BLOCK_CHARACTERS, Block, as_bytes, blocks, lines_of
from streams.formats.limits import MAX_BYTES, TOO_DEEP, TOO_LARGE

BETWEEN_RECORDS = re.compile(r"[\s,\[\]\ufeff]*")
OBJECT_ON_ONE_LINE = re.compile(r"^\{.*\}[ \t]*$", re.MULTILINE)
ARRAY_OF_OBJECTS = re.compile(r"\s*\[\s*(\{|\]\s*\Z)")
OBJECT_OVER_LINES = re.compile(r"\s*\{(.*,)?[ \t]*\n")

# Only the ends of values are wanted, so no number or string is a reason to stop.
_scan = json.JSONDecoder(parse_int=len, parse_float=len, strict=False).raw_decode


def json_records(start: str, rest: IO[str]) -> Iterator[Records]:
    if ARRAY_OF_OBJECTS.match(start) or _spans_lines(start):
        return _values(start, rest)
    return _lines(blocks(start, rest))


def _spans_lines(start: str) -> bool:
    """Whether the first value does. Read by line, the objects inside it would pass for events."""
    first = start.lstrip()
    try:
        return "\n" in first[: _scan(first)[1]]
    except json.JSONDecodeError as error:
        if len(start) >= BLOCK_CHARACTERS and _is_cut_short(error) and first.count("\n") > 2:
            return True
    except RecursionError:
        pass
    return bool(OBJECT_OVER_LINES.match(start) and not OBJECT_ON_ONE_LINE.search(start))


def _is_cut_short(error: json.JSONDecodeError) -> bool:
    """Whether the value may only go on in the next block."""
    return error.msg.startswith("Unterminated") or len(error.doc) - error.pos < len("\\ud800\\ud800")


def _lines(text: Iterable[Block]) -> Iterator[Records]:
    for block in text:
        # Files that were joined end to end keep their byte order marks.
        values = lines_of(block.text.replace("\n\ufeff", "\n").removeprefix("\ufeff"))
        lines = pl.int_range(block.first_line, block.first_line + len(values), eager=True)
        doubtful = (~values.bin.starts_with(b"{")).arg_true()
        if blank := [row for row, value in zip(doubtful, values.gather(doubtful), strict=True) if not value.strip()]:
            filled = pl.repeat(True, len(values), eager=True).scatter(blank, False)
            values, lines = values.filter(filled), lines.filter(filled)
        yield Records(values, lines, rejected=block.rejected)


def _values(text: str, rest: IO[str]) -> Iterator[Records]:
    line, open_arrays = 1, 0
    while text:
        more = rest.read(BLOCK_CHARACTERS)
        values, lines = [], []
        at = 0
        problem = None
        while True:
            gap = BETWEEN_RECORDS.match(text, at)
            assert gap
            line, at = line + gap[0].count("\n"), gap.end()
            open_arrays += gap[0].count("[") - gap[0].count("]")
            if at == len(text):
                break
            try:
                _, end = _scan(text, at)
            except RecursionError:
                raise Unreadable(f"line {line}: {TOO_DEEP}") from None
            except json.JSONDecodeError as error:
                if not (more and _is_cut_short(error)):
                    problem = f"line {line + text.count(chr(10), at, error.pos)}: not JSON: {error.msg}"
                elif len(text) - at > MAX_BYTES:
                    problem = f"line {line}: {TOO_LARGE}"
                break
            values.append(as_bytes(text[at:end]))
            lines.append(line)
            line, at = line + text.count("\n", at, end), end
        if problem:
            raise Unreadable(problem)
        yield Records(pl.Series(values, dtype=pl.Binary), pl.Series(lines, dtype=pl.Int64))
        text = text[at:] + more
    if open_arrays > 0:
        raise Unreadable(f"line {line}: the file ends before its array does")
