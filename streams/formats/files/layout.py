"""Works out how a CSV file is laid out, from its first rows and the fields that the pipeline reads."""

import csv
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from streams.formats.files.numbers import Mark, decimal_marks, reads_both_ways
from streams.formats.files.records import Unreadable
from streams.formats.limits import MAX_BYTES, MAX_COLUMNS

DELIMITERS = ",;\t|"
HEADER_WITHIN_ROWS = 100
SAMPLE_LINES = 2000

csv.field_size_limit(MAX_BYTES)


@dataclass(frozen=True)
class Layout:
    delimiter: str
    names: list[str]
    """The columns. One that the pipeline reads is spelled as the pipeline has it."""
    header: str
    header_ends: int
    """The number of the header's last line."""
    padded: bool
    """Whether the file has spaces around its cells."""
    marks: list[Mark | None]
    sample: dict[str, list[str]]
    """The first cells of each column."""


class _Row(NamedTuple):
    cells: list[str]
    ends: int


def sniff(lines: Sequence[str], wanted: Collection[str], delimiter: str | None, decimal: Mark | None) -> Layout | None:
    """None if the file holds only empty rows."""
    spellings = {name.casefold(): name for name in wanted}
    candidates = [
        (score, -row.ends, candidate, row)
        for candidate in delimiter or DELIMITERS
        for score, row in _scored(list(islice(_rows(lines, candidate), HEADER_WITHIN_ROWS)), spellings)
    ]
    if not candidates:
        return None
    *_, delimiter, header = max(candidates, key=lambda candidate: candidate[:2])
    names = _names(header.cells, wanted, spellings)
    sample = [row.cells for row in _rows(lines[header.ends : SAMPLE_LINES], delimiter)]
    columns = [[cells[at].strip() for cells in sample if at < len(cells)] for at in range(len(names))]
    text = lines[header.ends - 1]
    padded = f"{delimiter} " in text or f" {delimiter}" in text
    marks = decimal_marks(columns, delimiter, decimal)
    for name, cells, mark in zip(names, columns, marks, strict=True):
        # Semicolons and decimal commas come from countries where the point groups thousands.
        if (delimiter == ";" or "," in marks) and name in wanted and not mark and (cell := reads_both_ways(cells)):
            raise Unreadable(f'{cell} in the column {name!r} reads two ways; set `decimal: "."` or `decimal: ","`')
    return Layout(delimiter, names, text, header.ends, padded, marks, dict(zip(names, columns, strict=True)))


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[_Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    with suppress(csv.Error):
        yield from (_Row(cells, reader.line_num) for cells in reader if "".join(cells).strip())


def _scored(rows: list[_Row], wanted: Collection[str]) -> Iterator[tuple[tuple[int, ...], _Row]]:
    """The header is the row that names the most fields; failing that, the first that is as wide as most rows."""
    widths = Counter(len(row.cells) for row in rows)
    for row in rows:
        filled = [cell.strip().casefold() for cell in row.cells if cell.strip()]
        is_full = 2 * len(filled) > len(row.cells) > 1
        yield (len(set(filled).intersection(wanted)), is_full and widths[len(row.cells)]), row


def _names(cells: list[str], wanted: Collection[str], spellings: dict[str, str]) -> list[str]:
    written = [cell if cell in wanted else cell.strip() for cell in cells]
    while not written[-1]:
        written.pop()
    if len(written) > MAX_COLUMNS:
        raise Unreadable(f"the header has more than the limit of {MAX_COLUMNS:,} columns")
    absent = {folded: name for folded, name in spellings.items() if name not in written}
    names: dict[str, None] = {}
    for number, cell in enumerate(written, 1):
        name = cell if cell in wanted else absent.get(cell.casefold(), cell or f"column_{number}")
        if name in names and name in wanted:
            raise Unreadable(f"two columns are named {name!r}; rename one")
        while name in names:
            name += f"_{number}"
        names[name] = None
    return list(names)
