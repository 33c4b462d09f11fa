"""What every reader of a file gives."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from streams.formats.contract import Format


class Rejected(NamedTuple):
    """A part of a file that is no record."""

    line: int
    original: bytes
    reason: str


class Records(NamedTuple):
    """Consecutive records of one file."""

    values: pl.Series
    """Of type Binary."""
    lines: pl.Series
    """The line on which each starts; in an Avro container, its number."""
    format: Format | None = None
    """What decodes them, unless they are JSON."""
    rejected: Sequence[Rejected] = ()


class Unreadable(Exception):
    """The rest of the file cannot be read."""
