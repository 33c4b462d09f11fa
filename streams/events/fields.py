"""Decodes JSON objects into columns, touching only the fields that are asked for."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from itertools import repeat
from typing import Any

import msgspec
import polars as pl

from streams.events import values
from streams.events.batch import Batch
from streams.events.paths import Path, spellings

Parts = tuple[str | int, ...]
NOT_AN_OBJECT = int | float | str | bool | list[Any] | None
CHUNK = 1000  # events decoded at a time: their objects stay in the processor's cache
UNREADABLE = (ValueError, msgspec.DecodeError, RecursionError)


class _Shape:
    """A msgspec type that keeps the wanted paths of an object and skips the rest. A missing object is an empty one."""

    def __init__(self, wanted: Iterable[Parts]) -> None:
        below: dict[str, set[Parts]] = {}
        for parts in wanted:
            for key, rest in spellings(parts):
                below.setdefault(key, set()).add(rest)
        self.attributes = {key: f"field{at}" for at, key in enumerate(below)}
        self.inner = {key: _Shape(rests) for key, rests in below.items() if all(map(_names_a_field, rests))}
        fields = [
            (attribute, inner.type | NOT_AN_OBJECT, inner.type())
            if (inner := self.inner.get(key))
            else (attribute, Any, None)
            for key, attribute in self.attributes.items()
        ]
        keys = {attribute: key for key, attribute in self.attributes.items()}
        self.type: Any = msgspec.defstruct("Event", fields, rename=keys, frozen=True, gc=False)

    def pick(self, objects: list[Any], parts: Parts) -> list[Any]:
        picked: list[Any] | None = None
        all_objects = True
        for key, rest in spellings(parts):
            try:
                found = _attribute_of_each(self.attributes[key])(objects)
            except AttributeError:
                found, all_objects = list(map(getattr, objects, repeat(self.attributes[key]), repeat(None))), False
            if picked is not None and found.count(None) == len(found):
                continue
            if key in self.inner:
                found = self.inner[key].pick(found, rest)
            elif rest:
                find = Path(rest).find
                found = [find(held) if type(held) in (dict, list) else None for held in found]
            picked = found if picked is None else [b if a is None else a for a, b in zip(picked, found, strict=True)]
        if picked and not all_objects and list in map(type, objects):
            inside = Path(parts).find
            return [inside(held) if type(held) is list else value for held, value in zip(objects, picked, strict=True)]
        return picked or []


@cache
def _attribute_of_each(name: str) -> Callable[[list[Any]], list[Any]]:
    """Python runs a comprehension twice as fast as `attrgetter`. The name is one of ours, never a user's."""
    picker: Callable[[list[Any]], list[Any]] = eval(f"lambda objects: [each.{name} for each in objects]")
    return picker


def _names_a_field(parts: Parts) -> bool:
    return bool(parts) and isinstance(parts[0], str)


class Projection:
    """Reads a fixed set of paths from JSON objects."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self.paths = list(paths)
        self._decode: Callable[[Any], Any]
        self._pick: Callable[[list[Any], Parts], list[Any]]
        try:
            shape = _Shape(path.parts for path in self.paths)
            self._decode, self._pick, self._empty = msgspec.json.Decoder(shape.type).decode, shape.pick, shape.type()
        except ValueError:  # msgspec cannot name a field whose key needs escaping
            self._decode, self._empty = msgspec.json.Decoder(dict[str, Any]).decode, {}
            self._pick = lambda objects, parts: list(map(Path(parts).find, objects))

    def read(self, documents: pl.Series) -> tuple[list[pl.Series], dict[int, str]]:
        """A column for each path, and the reason for each row that is no JSON object."""
        lines: list[list[bytes]] = [[] for _ in self.paths]
        problems = {}
        for first in range(0, len(documents), CHUNK):
            objects, failed = decode_each(self._decode, documents.slice(first, CHUNK).to_list())
            for row, reason in failed.items():
                objects[row], problems[first + row] = self._empty, reason
            for path, chunks in zip(self.paths, lines, strict=True):
                chunks.append(values.lines_of(self._pick(objects, path.parts)))
        return [values.from_lines(b"".join(chunks)) for chunks in lines], problems


def decode_each(decode: Callable[[Any], Any], documents: Sequence[Any]) -> tuple[list[Any], dict[int, str]]:
    """Decodes every document; one that fails is None and has a reason under its row number."""
    objects: list[Any] = []
    problems = {}
    remaining = map(decode, documents)
    while len(objects) < len(documents):
        try:
            objects.extend(remaining)  # keeps what came before an error
        except UNREADABLE as error:
            problems[len(objects)] = "nested too deeply" if isinstance(error, RecursionError) else str(error)
            objects.append(None)
    return objects, problems


@lru_cache(maxsize=1024)
def projection(paths: tuple[Path, ...]) -> Projection:
    return Projection(paths)


def with_fields(batch: Batch, paths: Iterable[Path]) -> Batch:
    """Adds a column for each path that lacks one, from the nearest column that holds it: at worst, the event."""
    present = set(batch.columns)
    inside: dict[Path, list[Path]] = {}
    for path in dict.fromkeys(paths):
        if path.name not in present:
            holders = (Path(path.parts[:size]) for size in reversed(range(len(path.parts))))
            inside.setdefault(next(holder for holder in holders if holder.name in present), []).append(path)
    for holder, wanted in inside.items():
        # Wrapped in an object, since the holder may be a list or any other value.
        wrapped = batch.select(pl.concat_str(pl.lit('{"_":'), holder.value.fill_null("null"), pl.lit("}")))
        reader = projection(tuple(Path(("_", *path.parts[len(holder.parts) :])) for path in wanted))
        columns, _ = reader.read(wrapped.to_series())
        batch = batch.hstack([column.alias(path.name) for column, path in zip(columns, wanted, strict=True)])
    return batch
