"""Applies edits to a batch. Only fields that somebody wants are computed, and each is rewritten in one pass."""

from collections.abc import Callable, Collection, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import msgspec
import polars as pl

from streams.events import values
from streams.events.batch import Batch
from streams.events.fields import decode_each, with_fields
from streams.events.paths import EVENT, ORIGIN_FIELDS, Path
from streams.events.report import Report
from streams.events.shaping.edits import Assign, Edit, Formula, Names, overlap, undotted

# A rewritten event keeps the order of its keys, and every digit of its numbers.
_decode_verbatim = msgspec.json.Decoder(float_hook=msgspec.Raw).decode


class Computed(NamedTuple):
    texts: pl.Series
    problems: pl.Series | None = None


def rewritten(path: Path, texts: pl.Series, change: Callable[..., Any], *more: Any) -> Computed:
    """Passes each decoded value of a field through `change`, with that row's item from each of `more`."""

    def rewrite(row: tuple[Any, ...]) -> str | None:
        value = change(_decode_verbatim(row[0] or "null"), *row[1:])
        if path == EVENT:
            return msgspec.json.encode(value or {}).decode()
        return None if value is None else values.encode(value)

    results, failed = decode_each(rewrite, list(zip(texts.to_list(), *more, strict=True)))
    problems = pl.Series([failed.get(row) for row in range(len(texts))], dtype=pl.String) if failed else None
    return Computed(pl.Series(results, dtype=pl.String), problems)


def only_fields(batch: Batch, wanted: Collection[Path]) -> Batch:
    """Removes the other fields' columns, which an edit may have put out of date."""
    kept = {path.name for path in wanted} | {ORIGIN_FIELDS.name}
    return batch[[name for name in batch.columns if name[0] != "." or name in kept]]


class Plan:
    """The columns to compute, in order, to have the wanted fields as they stand after all the edits."""

    def __init__(self, edits: Sequence[Edit], wanted: Collection[Path]) -> None:
        self.reads: set[Path] = set()
        self._edits = edits
        self._steps: dict[str, Callable[[dict[str, pl.Series]], Computed]] = {}
        self._columns = {path: self._field(path, len(edits)) for path in sorted(wanted, key=str)}

    def run(self, batch: Batch, report: Report) -> Batch:
        batch = with_fields(batch, self.reads)
        if not self._steps:
            return only_fields(batch, self._columns)
        columns = {path.name: batch[path.name] for path in self.reads}
        columns["null"] = pl.Series(dtype=pl.String).extend_constant(None, batch.height)
        problems = None
        for name, step in self._steps.items():
            columns[name], found = step(columns)
            if found is not None and found.null_count() < len(found):
                problems = found if problems is None else problems.fill_null(found)
        fields = [columns[name].alias(path.name) for path, name in self._columns.items()]
        if problems is not None:
            batch = report.screen(batch, problems)
            fields = [field.filter(problems.is_null()) for field in fields]
        return only_fields(batch, ()).with_columns(fields)

    def _field(self, path: Path, after: int) -> str:
        """The name of the column that holds a field after so many edits."""
        changes: list[tuple[Edit, list[Names], str | None]] = []
        start = None
        for at in reversed(range(0 if path.within(ORIGIN_FIELDS) else after)):
            edit = self._edits[at]
            if any(_spelt_apart(path, target) for target in edit.targets):
                start = self._part_of(EVENT, self._field(EVENT, at + 1), path)
            elif edit.erases(path):
                start = self._step("nothing", lambda columns: Computed(columns["null"]))
            elif isinstance(edit, Assign) and path.within(edit.targets[0]):
                start = self._part_of(edit.targets[0], self._value(edit, at), path)
            elif inside := edit.inside(path):
                changes.insert(0, (edit, inside, self._value(edit, at) if isinstance(edit, Assign) else None))
            if start:
                break
        if start is None:
            self.reads.add(path)
            start = path.name
        return self._step(f"{after}{path}", partial(_changed, path, start, changes)) if changes else start

    def _value(self, edit: Assign, at: int) -> str:
        if (name := f"value {at}") not in self._steps:
            operands = {path.name: self._field(path, at) for path in edit.formula.paths}
            self._steps[name] = partial(_evaluated, edit.formula, operands)
        return name

    def _part_of(self, holder: Path, name: str, path: Path) -> str:
        def extract(columns: dict[str, pl.Series]) -> Computed:
            return Computed(with_fields(columns[name].to_frame(holder.name), [path])[path.name])

        return name if path == holder else self._step(f"{path} of {name}".lstrip("."), extract)

    def _step(self, name: str, step: Callable[[dict[str, pl.Series]], Computed]) -> str:
        self._steps.setdefault(name, step)
        return name


@lru_cache(maxsize=1024)
def plan(edits: tuple[Edit, ...], wanted: frozenset[Path]) -> Plan:
    return Plan(edits, wanted)


def _spelt_apart(path: Path, target: Path) -> bool:
    """With a path like `."a.b"` or `.a[0].b`, only the event itself can tell whether an edit touches the field."""
    dotted = undotted(path.parts) != path.parts or undotted(target.parts) != target.parts
    indexed = any(isinstance(part, int) for part in path.parts) and not path.within(target)
    return (dotted or indexed) and path not in (EVENT, target) and overlap(path, target)


def _evaluated(formula: Formula, operands: dict[str, str], columns: dict[str, pl.Series]) -> Computed:
    fields = pl.DataFrame({field: columns[name] for field, name in (operands or {"null": "null"}).items()})
    return Computed(*formula.evaluate(fields))


def _changed(
    path: Path, start: str, changes: list[tuple[Edit, list[Names], str | None]], columns: dict[str, pl.Series]
) -> Computed:
    def change(value: Any, *news: str) -> Any:
        for (edit, inside, _), new in zip(changes, news, strict=True):
            value = edit.apply(value, inside, _decode_verbatim(new))
        return value

    texts = [columns[name or "null"].fill_null("null").to_list() for *_, name in changes]
    return rewritten(path, columns[start], change, *texts)
