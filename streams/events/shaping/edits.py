"""What `set`, `keep`, `drop` and `types` do to a decoded event, whether its keys are nested or hold dots."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Protocol

import polars as pl

from streams.events.batch import Batch
from streams.events.paths import Path, spellings

Names = tuple[str | int, ...]


class Formula(Protocol):
    @property
    def paths(self) -> frozenset[Path]: ...

    def evaluate(self, batch: Batch) -> pl.DataFrame:
        """A `value` and a `problem` for each row."""


@dataclass(frozen=True)
class Edit(ABC):
    targets: tuple[Path, ...]

    def erases(self, path: Path) -> bool:
        """Whether nothing of this field is left."""
        return False

    def inside(self, path: Path) -> list[Names]:
        """The targets that lie inside a field, as seen from there. With none, the field does not change."""
        return [undotted(target.parts[len(path.parts) :]) for target in self.targets if target.within(path)]

    @abstractmethod
    def apply(self, value: Any, inside: list[Names], new: object) -> Any: ...


@dataclass(frozen=True)
class Assign(Edit):
    formula: Formula

    def inside(self, path: Path) -> list[Names]:
        return [target.parts[len(path.parts) :] for target in self.targets if target.within(path)]

    def apply(self, value: Any, inside: list[Names], new: object) -> Any:
        [names] = inside
        _remove(value, undotted(names))
        return self._with(value, names, new)

    def _with(self, value: Any, names: Names, new: object) -> Any:
        if isinstance(value, list):
            raise ValueError(f"cannot set {self.targets[0]}, which lies inside a list")
        holder = value if isinstance(value, dict) else {}
        holder[names[0]] = self._with(holder.get(names[0]), names[1:], new) if names[1:] else new
        return holder


class Replace(Assign):
    """Changes a field where it stands, and leaves a missing one missing."""

    def apply(self, value: Any, inside: list[Names], new: object) -> Any:
        replace(value, inside[0], new)
        return value


class Drop(Edit):
    def erases(self, path: Path) -> bool:
        return any(map(path.within, self.targets))

    def apply(self, value: Any, inside: list[Names], new: object) -> Any:
        for names in inside:
            _remove(value, names)
        return value


class Keep(Edit):
    def erases(self, path: Path) -> bool:
        return not any(overlap(path, target) for target in self.targets)

    def inside(self, path: Path) -> list[Names]:
        return [] if any(map(path.within, self.targets)) else super().inside(path)

    def apply(self, value: Any, inside: list[Names], new: object) -> Any:
        return _kept(value, inside) or None


def undotted(names: Names) -> Names:
    return tuple(piece for name in names for piece in (name.split(".") if isinstance(name, str) else [name]))


def overlap(path: Path, other: Path) -> bool:
    """Whether one may lie within the other, however the event spells its keys and wherever it has lists."""
    names = ([name for name in undotted(each.parts) if isinstance(name, str)] for each in (path, other))
    return all(a == b for a, b in zip(*names, strict=False))


def replace(value: Any, names: Names, new: object) -> bool:
    """Puts `new` where `Path.find` would look, and tells whether anything was there."""
    for key, rest in spellings(names) if isinstance(value, dict) else ():
        if value.get(key) is not None:
            if not rest:
                value[key] = new
            if not rest or replace(value[key], rest, new):
                return True
    return False


def _beyond(key: str, names: Names) -> Names | None:
    """What is left of a path below a key: nothing if the key lies within the path, None if they part ways."""
    if "." not in key:
        return names[1:] if key == names[0] else None
    pieces = tuple(key.split("."))
    return names[len(pieces) :] if pieces[: len(names)] == names[: len(pieces)] else None


def _remove(value: Any, names: Names) -> None:
    for element in value if isinstance(value, list) else ():
        _remove(element, names)
    first = str(names[0])
    for key in [key for key in value if key.startswith(first)] if isinstance(value, dict) else ():
        if rest := _beyond(key, names):
            _remove(value[key], rest)
        elif rest is not None:
            del value[key]


def _kept(value: Any, inside: list[Names]) -> Any:
    if isinstance(value, list):
        elements = [_kept(element, inside) for element in value]
        return elements if any(elements) else []
    kept = {}
    firsts = tuple(str(names[0]) for names in inside)
    for key in [key for key in value if key.startswith(firsts)] if isinstance(value, dict) else ():
        rests = [rest for names in inside if (rest := _beyond(key, names)) is not None]
        if () in rests:
            kept[key] = value[key]
        elif rests and (part := _kept(value[key], rests)):
            kept[key] = part
    return kept
