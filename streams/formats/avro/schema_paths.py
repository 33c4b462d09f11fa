"""Checks a path against a schema."""

from collections.abc import Iterator
from difflib import get_close_matches

from streams.events.fields import Parts
from streams.events.paths import Path, spellings
from streams.formats.avro.schema import Type

SUGGESTED_DEPTH = 4


def path_problem(root: Type, path: Path, exploded: Path | None) -> str | None:
    """None if the schema can hold the path; otherwise a hint, to follow a sentence that says that it cannot."""
    if _holds(root, path.parts, (), exploded):
        return None
    known = {each.name.lower(): each for each in _paths(root, (), SUGGESTED_DEPTH, exploded)}
    elsewhere = [name for name, each in known.items() if each.parts[-1] == path.parts[-1]]
    if best := get_close_matches(path.name.lower(), known, 1, 0.7) or elsewhere:
        return f"; did you mean {known[best[0]]}?"
    return f"; it has {', '.join(map(str, _paths(root, (), 1, None)))}"[:300]


def _forms(type: Type, place: Parts, exploded: Path | None) -> Iterator[Type]:
    """What an event may have at a place: any branch of a union, and an element in place of an exploded list."""
    for branch in type.inner if type.kind == "union" else [type]:
        is_exploded = branch.kind == "array" and exploded and place == exploded.parts
        yield from _forms(branch.inner[0], place, None) if is_exploded else [branch]


def _holds(type: Type, parts: Parts, place: Parts, exploded: Path | None) -> bool:
    return not parts or any(
        _holds(inner, rest, (*place, *parts[: len(parts) - len(rest)]), exploded)
        for form in _forms(type, place, exploded)
        for inner, rest in _steps(form, parts)
    )


def _steps(type: Type, parts: Parts) -> list[tuple[Type, Parts]]:
    if type.kind == "array":
        return [(type.inner[0], parts[1:])] if isinstance(parts[0], int) else []
    if type.kind == "map":
        return [(type.inner[0], rest) for _, rest in spellings(parts)]
    members = dict(type.members)
    return [(members[key], rest) for key, rest in spellings(parts) if key in members]


def _paths(type: Type, place: Parts, depth: int, exploded: Path | None) -> Iterator[Path]:
    for form in _forms(type, place, exploded) if len(place) < depth else ():
        for name, inner in form.members:
            yield Path((*place, str(name)))
            yield from _paths(inner, (*place, str(name)), depth, exploded)
