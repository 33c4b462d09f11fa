"""One Avro record a message, framed as Confluent does it, as a single object, or not at all."""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from streams.events.batch import RAW, Batch
from streams.events.paths import EVENT, Path
from streams.events.report import Report
from streams.formats.avro.columns import Columns, placed
from streams.formats.avro.registry import Registry
from streams.formats.avro.schema import SINGLE_OBJECT, Schema, Type
from streams.formats.avro.walk import Found, Walk
from streams.formats.contract import Format, Messages
from streams.formats.limits import MAX_BYTES, TOO_LARGE
from streams.formats.varints import Numbers

CONFLUENT_HEADER = 5


class Group(NamedTuple):
    """Messages that were written with one schema."""

    type: Type
    rows: Numbers
    starts: Numbers


class Avro(Format):
    @abstractmethod
    def _groups(self, walk: Walk, starts: Numbers, sizes: Numbers) -> list[Group]:
        """Reads the messages' headers, and rejects those that fit no schema."""

    def _reason(self, problem: str, message: bytes) -> str:
        return f"not readable as Avro: {problem}"

    def decode(self, messages: Messages, paths: Collection[Path], report: Report) -> Batch:
        raw = messages.values.alias(RAW)
        sizes = raw.bin.size().to_numpy().astype(np.int64)
        ends = sizes.cumsum()
        walk = Walk(b"".join(raw.to_list()), ends)
        walk.reject(np.flatnonzero(sizes > MAX_BYTES), TOO_LARGE)
        groups = self._groups(walk, ends - sizes, sizes)
        found = [walk.whole(*group) for group in groups]
        if walk.problems:
            # Again without them, so that everything found is real.
            is_good = np.isin(np.arange(len(raw)), list(walk.problems), invert=True)
            walk.count_anew()
            found = [walk.values(type, rows[is_good[rows]], at[is_good[rows]]) for type, rows, at in groups]
        rows = np.concatenate([ends[:0], *(each.rows for each in found)])
        columns = [raw]
        for path in paths:
            texts = [Columns(walk, sort_fields=path != EVENT).at(each, path.parts) for each in found]
            is_all = len(texts) == 1 and len(rows) == len(raw)
            columns.append((texts[0] if is_all else placed(texts, rows, len(raw))).alias(path.name))
        for each in found:
            walk.reject(_not_objects(each), "its value is not a record")
        reasons = {row: self._reason(problem, messages.values[row]) for row, problem in walk.problems.items()}
        return report.screen_rows(messages.about.hstack(columns), reasons)


def _not_objects(found: Found) -> Numbers:
    if found.type.kind == "union":
        return np.concatenate([found.rows[:0], *map(_not_objects, found.inner)])
    return found.rows[:0] if found.type.kind in ("record", "map") else found.rows


class PlainAvro(Avro):
    """Records of one schema, each with a single-object header or with none."""

    def __init__(self, writer: Schema, reader: Schema | None = None) -> None:
        self.writer = writer
        self._type = writer.read_as(reader)
        self._header = np.frombuffer(writer.single_object_header, np.uint8)

    def _groups(self, walk: Walk, starts: Numbers, sizes: Numbers) -> list[Group]:
        has_header = sizes >= len(self._header)
        for at, byte in enumerate(self._header):
            has_header &= walk.data.take(starts + at, mode="clip") == byte
            if not has_header.any():
                break
        return [Group(self._type, np.arange(len(starts)), starts + len(self._header) * has_header)]

    def _reason(self, problem: str, message: bytes) -> str:
        if message.startswith(SINGLE_OBJECT) and not message.startswith(self._header.tobytes()):
            problem = "its fingerprint is that of another schema"
        elif message.startswith(b"\0\0"):
            problem += "; it may start with a schema id, which needs `schema_registry`"
        return super()._reason(problem, message)


class RegistryAvro(Avro):
    """A zero byte, the id of the writer's schema in four bytes, and the record."""

    def __init__(self, registry: Registry, reader: Schema | None) -> None:
        self._registry, self._reader = registry, reader
        self._types: dict[int, Type | str] = {}

    def _groups(self, walk: Walk, starts: Numbers, sizes: Numbers) -> list[Group]:
        framed = (sizes >= CONFLUENT_HEADER) & (walk.data.take(starts, mode="clip") == 0)
        walk.reject(np.flatnonzero(~framed), "it does not start with a zero byte and a schema id")
        rows = np.flatnonzero(framed)
        if not len(rows):
            return []
        ids = np.ndarray(len(walk.data) - 3, ">u4", walk.data, strides=(1,))[starts[rows] + 1].astype(np.int64)
        distinct = [int(ids[0])] if (ids == ids[0]).all() else np.unique(ids).tolist()
        groups = []
        for id, type in zip(distinct, self._types_of(distinct), strict=True):
            chosen = rows[ids == id]
            if isinstance(type, str):
                walk.reject(chosen, f"schema id {id}: {type}")
            else:
                groups.append(Group(type, chosen, starts[chosen] + CONFLUENT_HEADER))
        return groups

    def _types_of(self, ids: Sequence[int]) -> list[Type | str]:
        """For each id, how to read its messages or why they cannot be read."""
        fetched = self._registry.schemas([id for id in ids if id not in self._types])
        for id, schema in fetched.items():
            if isinstance(schema, Schema):
                try:
                    self._types[id] = schema.read_as(self._reader)
                except ValueError as error:
                    self._types[id] = str(error)
        return [self._types.get(id) or str(fetched[id]) for id in ids]
