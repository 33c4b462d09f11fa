"""Cuts CSV into records, and decodes them by column."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator

import polars as pl

from streams.events import values
from streams.events.batch import DOCUMENT, RAW, Batch
from streams.events.paths import EVENT, Path
from streams.events.report import Report
from streams.formats.contract import Format, Messages
from streams.formats.files.layout import Layout
from streams.formats.files.numbers import with_decimal_points
from streams.formats.files.records import Records, Rejected
from streams.formats.files.text import Block, as_bytes, lines_of

MAX_LINES = 1000
"""Of one record."""
UNDECODED = re.compile(r"[\udc80-\udcff]")
NOT_IN_ENCODING = "not text in the source's `encoding`; a file from Windows may need `encoding: cp1252`"


def column_name(path: Path) -> str:
    return path.name[1:] if any(isinstance(part, int) for part in path.parts) else ".".join(map(str, path.parts))


class Csv(Format):
    """Records with exactly the header's cells, quoted as RFC 4180 has it."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout

    def decode(self, messages: Messages, paths: Collection[Path], report: Report) -> Batch:
        raw = messages.values.alias(RAW)
        wanted = {path.name: column_name(path) for path in paths if path != EVENT}
        cells = self._cells(raw, self.layout.names if EVENT in paths else wanted.values())
        missing = pl.repeat(None, len(raw), dtype=pl.String, eager=True)
        columns = [cells.get(name, missing).alias(path) for path, name in wanted.items()]
        if EVENT in paths:
            members = [pl.lit(values.encode(name) + ":") + pl.lit(cell) for name, cell in cells.items()]
            document = pl.lit("{") + pl.concat_str(members, separator=",", ignore_nulls=True) + pl.lit("}")
            columns.append(pl.select(document.alias(DOCUMENT)).to_series())
        return messages.about.hstack([raw, *columns])

    def _cells(self, records: pl.Series, wanted: Collection[str]) -> dict[str, pl.Series]:
        """The JSON text of the wanted columns that the file has."""
        layout = self.layout
        numbers = [number for number, name in enumerate(layout.names) if name in wanted]
        if not numbers:
            return {}
        header = layout.delimiter.join(map(str, range(len(layout.names))))
        text = pl.concat([pl.Series([header]), records.cast(pl.String)]).str.join("\n").cast(pl.Binary).item()
        table = pl.read_csv(text, separator=layout.delimiter, columns=numbers, infer_schema=False)
        cells = {}
        for number, column in zip(numbers, table, strict=True):
            column = column.str.strip_chars() if layout.padded else column
            if mark := layout.marks[number]:
                column = with_decimal_points(column, mark)
            cell = pl.lit(column)
            cells[layout.names[number]] = pl.select(values.from_text(pl.when(cell != "").then(cell))).to_series()
        return cells


def csv_records(blocks: Iterable[Block], layout: Layout) -> Iterator[Records]:
    cutter = _Cutter(layout)
    for block in blocks:
        yield cutter.cut(block, is_last=False)
    if cutter.unfinished:
        yield cutter.cut(Block(0, ""), is_last=True)


class _Cutter:
    """Most lines are whole records, which one pattern confirms. The few others are read one by one and rewritten."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.format = Csv(layout)
        delimiter = rf"\x{ord(layout.delimiter):02x}"
        cell = rf'(?:[^"{delimiter}]*|"(?:[^"]|"")*")'
        self.whole_row = f"^{cell}(?:{delimiter}{cell}){{{len(layout.names) - 1}}}$"
        self.empty_row = rf'^(?:[\s{delimiter}]|"\s*")*$'
        self.unfinished: Block | None = None

    def cut(self, block: Block, is_last: bool) -> Records:
        if self.unfinished:
            block = Block(self.unfinished.first_line, f"{self.unfinished.text}\n{block.text}", block.rejected)
            self.unfinished = None
        rejected = list(block.rejected)
        rows = _rows(block)
        text = pl.col("text")
        is_record = (
            (pl.col("line") > self.layout.header_ends)
            & ~text.str.contains(self.empty_row)
            & ~text.is_in([self.layout.header, "\ufeff" + self.layout.header])
        )
        delimiters = text.str.count_matches(self.layout.delimiter, literal=True)
        whole = text.str.contains(self.whole_row) if '"' in block.text else delimiters == len(self.layout.names) - 1
        rows = rows.with_columns(is_record=is_record)
        rows = rows.with_columns(odd=pl.col("is_record") & (pl.col("undecoded") | ~whole))
        if rows["odd"].any():
            rows = self._mend(block, rows, rejected, is_last)
        rows = rows.filter("is_record")
        return Records(rows["text"].cast(pl.Binary), rows["line"], self.format, rejected)

    def _mend(self, block: Block, rows: pl.DataFrame, rejected: list[Rejected], is_last: bool) -> pl.DataFrame:
        lines, first_line = block.text.split("\n"), block.first_line
        mended: dict[int, str] = {}
        dropped: list[int] = []
        end = 0
        for at in rows["odd"].arg_true():
            if at < end:
                continue
            following = (lines[row] + "\n" for row in range(at, min(at + MAX_LINES, len(lines))))
            reader = csv.reader(
                following, delimiter=self.layout.delimiter, skipinitialspace=self.layout.padded, strict=True
            )
            try:
                cells = next(reader)
                if UNDECODED.search(record := "\n".join(lines[at : at + reader.line_num])):
                    rejected.append(Rejected(first_line + at, as_bytes(record), NOT_IN_ENCODING))
                    dropped.append(at)
                else:
                    mended[at] = self._rewritten(cells)
                end = at + reader.line_num
                dropped += range(at + 1, end)
            except (csv.Error, ValueError) as error:
                if isinstance(error, csv.Error) and at + reader.line_num == len(lines) and not is_last:
                    self.unfinished = Block(first_line + at, "\n".join(lines[at:]))
                    dropped += range(at, len(lines))
                    break
                reason = f"not a CSV row: a quote is out of place ({error})" if isinstance(error, csv.Error) else error
                rejected.append(Rejected(first_line + at, as_bytes(lines[at]), str(reason)))
                dropped.append(at)
        text = rows["text"].scatter(list(mended), list(mended.values())) if mended else rows["text"]
        return rows.with_columns(text, pl.col("is_record") & ~pl.int_range(pl.len()).is_in(dropped))

    def _rewritten(self, cells: list[str]) -> str:
        width = len(self.layout.names)
        if len(cells) < width or "".join(cells[width:]).strip():
            raise ValueError(f"the row has {len(cells)} cells, but the header has {width}")
        return self.layout.delimiter.join('"' + cell.replace('"', '""') + '"' for cell in cells[:width])


def _rows(block: Block) -> pl.DataFrame:
    lines = lines_of(block.text)
    try:
        text, undecoded = lines.cast(pl.String), pl.lit(False)
    except pl.exceptions.ComputeError:
        text = pl.Series([line.decode(errors="replace") for line in lines])
        undecoded = pl.lit(text.cast(pl.Binary) != lines)
    return text.to_frame("text").with_columns(line=pl.int_range(pl.len()) + block.first_line, undecoded=undecoded)
