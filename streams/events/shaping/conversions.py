"""A source's `types`, which turn text such as CSV cells into other values."""

from dataclasses import dataclass
from typing import Literal

import msgspec
import polars as pl

from streams.events import values
from streams.events.batch import Batch
from streams.events.fields import decode_each
from streams.events.language.operators import EXACT_FLOATS, wide_whole
from streams.events.paths import Path

TypeName = Literal["integer", "number", "double", "boolean", "string", "json"]
TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "1"), "true") | dict.fromkeys(("false", "f", "no", "n", "0"), "false")


@dataclass(frozen=True)
class Conversion:
    path: Path
    type: TypeName

    @property
    def paths(self) -> frozenset[Path]:
        return frozenset([self.path])

    def evaluate(self, batch: Batch) -> pl.DataFrame:
        given = self.path.value
        wrong = pl.col("value").is_null() & ~given.str.strip_chars('" ').is_in(["", "null"])
        kind = {"integer": "an integer", "json": "JSON"}.get(self.type, f"a {self.type}")
        reason = pl.concat_str(pl.lit(f"{self.path} is not {kind}: "), given.str.head(100))
        return batch.with_columns(value=self._converted(given)).select("value", problem=pl.when(wrong).then(reason))

    def _converted(self, given: pl.Expr) -> pl.Expr:
        amount, is_list = values.number(given), given.str.starts_with("[")
        match self.type:
            case "integer":
                digits = wide_whole(given.str.replace(r'\.0*( *"?)$', "${1}"))
                # For `1e3`. A float this small was not rounded to a whole number.
                scientific = given.str.contains("[eE]") & (amount == amount.floor()) & (amount.abs() < EXACT_FLOATS)
                return pl.coalesce(digits, pl.when(scientific).then(amount).cast(pl.Int128)).cast(pl.String)
            case "number":
                return pl.coalesce(wide_whole(given).cast(pl.String), amount.cast(pl.String))
            case "double":
                return amount.cast(pl.String)
            case "boolean":
                word = given.str.strip_chars('" ').str.to_lowercase()
                return word.replace_strict(TRUTHS, default=None, return_dtype=pl.String)
            case "string":
                return pl.when(values.is_text(given)).then(given).when(~is_list).then(values.from_text(given))
            case "json":
                return values.text(given).map_batches(_parsed, return_dtype=pl.String, is_elementwise=True)


def _parsed(texts: pl.Series) -> pl.Series:
    return values.column(decode_each(msgspec.json.decode, texts.fill_null("null").to_list())[0])
