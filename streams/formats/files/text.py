"""Reads a text file in blocks of whole lines."""

import io
from collections.abc import Iterator
from typing import IO, NamedTuple

import polars as pl

from streams.formats.files.records import Rejected
from streams.formats.limits import MAX_BYTES, TOO_LARGE

BLOCK_CHARACTERS = 2**22
SHOWN_CHARACTERS = 1000


class Block(NamedTuple):
    first_line: int
    text: str
    """Lines with a line break between them. Bytes that are not in the encoding are lone surrogates."""
    rejected: tuple[Rejected, ...] = ()


def as_text(stream: IO[bytes], encoding: str) -> IO[str]:
    return io.TextIOWrapper(stream, "utf-8-sig" if encoding == "utf-8" else encoding, errors="surrogateescape")


def as_bytes(text: str) -> bytes:
    """UTF-8, with the bytes that could not be read put back as they came."""
    return text.encode(errors="surrogateescape")


def lines_of(text: str) -> pl.Series:
    """Each line as `as_bytes` gives it."""
    try:
        # The empty line in front keeps Polars from taking the first bytes for those of a compressed file.
        return pl.read_lines(b"".join((b"\n", text.encode(), b"\n"))).to_series().slice(1).cast(pl.Binary).rechunk()
    except UnicodeEncodeError:  # Polars reads only UTF-8
        return pl.Series(as_bytes(text).split(b"\n"), dtype=pl.Binary)


def blocks(start: str, rest: IO[str]) -> Iterator[Block]:
    """The lines of a file of which `start` has been read. One that is too long is rejected, and never held whole."""
    line = 1
    text = start
    while text:
        text += rest.readline(MAX_BYTES)
        text = text.removesuffix("\n") if (whole := text.endswith("\n")) else text
        last_starts = text.rfind("\n") + 1
        last_line = line + text.count("\n")
        if len(text) - last_starts < MAX_BYTES:
            yield Block(line, text)
        else:
            shown = as_bytes(text[last_starts : last_starts + SHOWN_CHARACTERS])
            yield Block(line, text[:last_starts], (Rejected(last_line, shown, TOO_LARGE),))
            while not whole and (skipped := rest.readline(BLOCK_CHARACTERS)):
                whole = skipped.endswith("\n")
        line = last_line + 1
        text = rest.read(BLOCK_CHARACTERS)
