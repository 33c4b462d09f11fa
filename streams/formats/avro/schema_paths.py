"""Checks a path against a schema."""

from collections.abc import Iterator
from difflib import get_close_matches

from streams.events.fields import Parts
from streams.events.paths import Path, spellings
from streams.formats.avro.schema import Type

SUGGESTED_DEPTH = 4


def path_problem(root: Type, path: Path) -> str | None:
    """None if the schema can hold the path; otherwise a hint, to follow a sentence that says that it cannot."""
    if _holds(root, path.parts):
        return None
    known = {each.name.lower(): each for each in _paths(root, (), SUGGESTED_DEPTH)}
    elsewhere = [name for name, each in known.items() if each.parts[-1] == path.parts[-1]]
    if best := get_close_matches(path.name.lower(), known, 1, 0.7) or elsewhere:
        return f"; did you mean {known[best[0]]}?"
    return f"; it has {', '.join(map(str, _paths(root, (), 1)))}"[:300]


def _holds(type: Type, parts: Parts) -> bool:
    if not parts:
        return True
    match type.kind:
        case "union":
            return any(_holds(branch, parts) for branch in type.inner)
        case "array":
            return _holds(type.inner[0], parts[1:] if isinstance(parts[0], int) else parts)
        case "map":
            return any(_holds(type.inner[0], rest) for _, rest in spellings(parts))
    members = dict(type.members)
    return any(key in members and _holds(members[key], rest) for key, rest in spellings(parts))


def _paths(type: Type, above: Parts, depth: int) -> Iterator[Path]:
    for inner in type.inner if type.kind != "map" else ():
        yield from _paths(inner, above, depth)
    for name, inner in type.members if len(above) < depth else ():
        yield Path((*above, str(name)))
        yield from _paths(inner, (*above, str(name)), depth)
