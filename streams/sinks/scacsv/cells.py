"""Renders columns of JSON text as lines of CSV."""

from collections.abc import Sequence

import polars as pl

from streams.events import values
from streams.sinks.scacsv.options import CsvOptions

FORMULA = r"\s*[=+\-@]|[\t\r]"
NUMBER = r"^ *[-+]?(?:[0-9]+(?:[.,][0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)? *$"


def line(fields: Sequence[pl.Expr], style: CsvOptions, spreadsheet_safe: bool) -> pl.Expr:
    """One row, with its ending."""
    cells = [_cell(value, style, spreadsheet_safe) for value in fields]
    nothing = style.quote_char * 2
    joined = pl.concat_str(
        [cell.fill_null(nothing if style.force_quotes else "") for cell in cells], separator=style.col_sep
    )
    if len(cells) == 1:  # readers skip a blank line
        joined = joined.replace("", nothing)
    return joined + style.row_sep


def header(names: Sequence[str], style: CsvOptions) -> str:
    """The names are the pipeline's own, so `@timestamp` is not taken for a formula."""
    return str(pl.select(line([pl.lit(values.encode(name)) for name in names], style, spreadsheet_safe=False)).item())


def _cell(value: pl.Expr, style: CsvOptions, spreadsheet_safe: bool) -> pl.Expr:
    if style.force_quotes:
        return _with_care(value, style, spreadsheet_safe)
    # Most cells need only lose their JSON quotes, and the string functions below skip the rows that are masked.
    special = "".join(f"\\x{{{ord(sign):x}}}" for sign in sorted(set(style.col_sep + style.quote_char) - {'"'}))
    awkward = value.str.contains(rf'[\\{{\[{special}]|^"(?:{FORMULA}|")')
    return pl.coalesce(_with_care(pl.when(awkward).then(value), style, spreadsheet_safe), value.str.strip_chars('"'))


def _with_care(value: pl.Expr, style: CsvOptions, spreadsheet_safe: bool) -> pl.Expr:
    def render(texts: pl.Series) -> pl.Series:
        if texts.null_count() == len(texts):
            return texts
        plain = texts.to_frame("json").with_columns(text=values.text(pl.col("json")))
        if spreadsheet_safe:
            plain = plain.select(text=_disarmed(pl.col("text")))
        return plain.select(_quoted(pl.col("text"), style)).to_series()

    return value.map_batches(render, return_dtype=pl.String, is_elementwise=True)


def _disarmed(text: pl.Expr) -> pl.Expr:
    formula = text.str.contains(f"^(?:{FORMULA})") & ~text.str.contains(NUMBER)
    return pl.when(formula).then("'" + text).otherwise(text)


def _quoted(text: pl.Expr, style: CsvOptions) -> pl.Expr:
    quote = style.quote_char
    enclosed = quote + text.str.replace_all(quote, quote * 2, literal=True) + quote
    if style.force_quotes:
        return enclosed
    needed = text.str.contains_any([*style.col_sep, quote, "\r", "\n"])
    return pl.when(needed | (text == "") if style.quote_empty else needed).then(enclosed).otherwise(text)
