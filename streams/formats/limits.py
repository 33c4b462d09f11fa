"""The most that one event may hold, and the check that keeps everything downstream within it."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import msgspec
import polars as pl

from streams.events.fields import UNREADABLE

MAX_BYTES = 16 * 2**20
MAX_DEPTH = 100
MAX_VALUES = 500_000
MAX_COLUMNS = 2000
MAX_BLOCK_BYTES = 256 * 2**20

TOO_LARGE = f"larger than the limit of {MAX_BYTES >> 20} MiB"
TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
TOO_MANY = f"holds more than the limit of {MAX_VALUES:,} fields and list items"

SHORT = 2 * MAX_DEPTH
"""JSON of this many bytes can neither nest too deeply nor spell out too large a number."""
DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
STRING = r'"(?:[^"\\]|\\.)*"'
HUGE_EXPONENT = r"[eE]\+?[0-9]{3,}\s*[,\]}]"


def _plain_json(depth: int) -> str:
    """A pattern for JSON that is no deeper than this, and has no number with very many digits."""
    digits = "[0-9]{0,30}"
    flat = rf'{digits}(?:[^"\[\]{{}}0-9]|{STRING})'
    inside = f"(?:{flat})*{digits}"
    for _ in range(depth):
        inside = rf"(?:{flat}|[\[{{]{inside}[\]}}])*{digits}"
    return f"^{inside}$"


PLAIN_JSON = _plain_json(12)


def past_limits(texts: pl.Series, is_decoded: bool) -> dict[int, str]:
    """The reason for each row of well-formed JSON that is too much, or that could not be decoded whole.

    Patterns clear nearly all rows; only the others are decoded. Text that came out of a decoder has no huge numbers.
    """
    text = pl.lit(texts)
    size = text.str.len_bytes()
    doubtful = size > SHORT
    if is_decoded or not _may_hold_long_numbers(texts):
        doubtful &= pl.when(doubtful).then(text).str.count_matches(r"[\[{]") > MAX_DEPTH
    suspect = (size > MAX_VALUES) | ~pl.when(doubtful).then(text).str.contains(PLAIN_JSON)
    if not is_decoded:
        suspect |= text.str.contains(HUGE_EXPONENT)
    rows = pl.select(suspect.arg_true()).to_series()
    return {row: problem for row in rows if (problem := _problem(texts[row]))}


def _may_hold_long_numbers(texts: pl.Series) -> bool:
    """Looks at only every tenth byte, since a number that is too long would be all digits there too."""
    long = texts.filter(texts.str.len_bytes() > SHORT).str.join("").cast(pl.Binary).item()
    return b"0" * (SHORT // 10) in long[::10].translate(DIGITS_AS_ZEROS)


def _problem(text: str) -> str | None:
    # Commas give the answer without building millions of values.
    if len(text) > MAX_VALUES and pl.Series([text]).str.replace_all(STRING, "").item().count(",") >= MAX_VALUES:
        return TOO_MANY
    try:
        level = [msgspec.json.decode(text)]
    except UNREADABLE as error:
        return TOO_DEEP if isinstance(error, RecursionError) else str(error)
    count = 0
    for _ in range(MAX_DEPTH + 1):
        if not (holders := [value for value in level if isinstance(value, dict | list)]):
            return None
        level = list(chain.from_iterable(map(_contents, holders)))
        if (count := count + len(level)) > MAX_VALUES:
            return TOO_MANY
    return TOO_DEEP


def _contents(holder: dict[str, Any] | list[Any]) -> Iterable[Any]:
    return holder.values() if isinstance(holder, dict) else holder
