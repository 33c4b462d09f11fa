"""Turns found Avro values into columns of JSON text, touching only the paths that are asked for."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from streams.events import values
from streams.events.fields import Parts
from streams.events.paths import Path, spellings
from streams.formats.avro.scalars import nulls, scalar_text
from streams.formats.avro.walk import Found, Walk
from streams.formats.varints import Numbers


class Columns:
    def __init__(self, walk: Walk, sort_fields: bool) -> None:
        self._walk, self._sort_fields = walk, sort_fields

    def at(self, found: Found, parts: Parts) -> pl.Series:
        """The JSON text at a path inside each value."""
        count = len(found.rows)
        if not count:
            return nulls(0)
        match found.type.kind:
            case "union":
                return self._union(found, parts)
            case "record":
                return self._field(found, parts) if parts else self._record(found)
            case "array" | "map":
                return self._item(found, parts) if parts else self._collection(found)
            case _:
                return nulls(count) if parts else scalar_text(found, self._walk)

    def _union(self, found: Found, parts: Parts) -> pl.Series:
        texts = [self.at(branch, parts) for branch in found.inner]
        return texts[0] if len(texts) == 1 else placed(texts, np.argsort(found.numbers, kind="stable"), len(found.rows))

    def _field(self, found: Found, parts: Parts) -> pl.Series:
        fields, count = _fields(found), len(found.rows)
        candidates = []
        for key, rest in spellings(parts):
            if key in fields:
                candidates.append(self.at(fields[key], rest))
            elif key in found.type.defaults:
                candidates.append(values.column([Path(rest).find(found.type.defaults[key])]).new_from_index(0, count))
        return _first_present(candidates, count)

    def _record(self, found: Found) -> pl.Series:
        texts = {name: pl.lit(self.at(field, ())) for name, field in _fields(found).items()}
        if not texts:
            return values.column([found.type.defaults]).new_from_index(0, len(found.rows))
        texts |= {name: pl.lit(values.encode(default)) for name, default in found.type.defaults.items()}
        names = sorted(texts) if self._sort_fields else texts
        return pl.select(values.json_object({Path((name,)): texts[name] for name in names})).to_series()

    def _item(self, found: Found, parts: Parts) -> pl.Series:
        owners, keys, items = self._walk.items(found)
        count = len(found.rows)
        if keys:
            labels = self.at(keys, ())
            wanted = [((labels == values.encode(key)).to_numpy(), rest) for key, rest in spellings(parts)]
        elif isinstance(parts[0], int):
            wanted = [(np.arange(len(owners)) - np.searchsorted(owners, owners) == parts[0], parts[1:])]
        else:
            of_each = pl.DataFrame({"owner": owners, "text": self.at(items, parts)})
            return "[" + _joined(of_each.drop_nulls(), count) + "]"
        candidates = [
            placed([self.at(items, rest).filter(chosen)], owners[chosen], count)
            for chosen, rest in wanted
            if chosen.any()
        ]
        return _first_present(candidates, count)

    def _collection(self, found: Found) -> pl.Series:
        owners, keys, items = self._walk.items(found)
        table = pl.DataFrame({"owner": owners, "text": self.at(items, ()).fill_null("null")})
        if keys:
            table = table.with_columns(key=self.at(keys, ()))
            if self._sort_fields:
                table = table.sort("owner", values.text(pl.col("key")), maintain_order=True)
            table = table.with_columns(text=pl.concat_str("key", "text", separator=":"))
        texts = _joined(table, len(found.rows)).fill_null("")
        return "{" + texts + "}" if keys else "[" + texts + "]"


def _joined(items: pl.DataFrame, count: int) -> pl.Series:
    """The texts of each owner with commas between them; null for an owner of none."""
    joined = items.group_by("owner", maintain_order=True).agg(pl.col("text").str.join(","))
    return placed([joined["text"]], joined["owner"].to_numpy(), count)


def placed(texts: Iterable[pl.Series], places: Numbers, count: int) -> pl.Series:
    """A column with the texts, taken end to end, at these places, and null elsewhere."""
    sources = np.full(count, len(places))
    sources[places] = np.arange(len(places))
    return pl.concat([*texts, nulls(1)]).gather(sources)


def _fields(record: Found) -> dict[str, Found]:
    return {member.name: field for member, field in zip(record.type.members, record.inner, strict=True) if member.name}


def _first_present(candidates: list[pl.Series], count: int) -> pl.Series:
    if len(candidates) > 1:
        return pl.select(pl.coalesce(map(pl.lit, candidates))).to_series()
    return candidates[0] if candidates else nulls(count)
