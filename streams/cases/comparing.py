"""Compares the events that a case expects with those that came, in any order, and words the difference."""

import json
import math
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from streams.cases.model import Event
from streams.events.paths import Path

TOLERANCE, NEARLY_ZERO = 1e-9, 1e-12
MOST_SHOWN, LONGEST_SHOWN = 10, 1000


def compare(expected: Sequence[Event] | int, came: Sequence[Event]) -> list[str]:
    """The lines of a diff; none if they agree."""
    if isinstance(expected, int):
        return [] if expected == len(came) else _first([[f"came: {_shown(event)}"] for event in came]) or ["none came"]
    partners = _pair(expected, came)
    matched = set(partners.values())
    missing = [event for at, event in enumerate(expected) if at not in matched]
    spare = [event for at, event in enumerate(came) if at not in partners]
    entries = []
    for wanted in missing[: MOST_SHOWN + 1]:
        if not spare:
            entries.append([f"missing: {_shown(wanted)}"])
            continue
        found = [list(differences(wanted, event)) for event in spare]
        nearest = found.index(min(found, key=len))
        entries.append([f"differs: {_shown(spare.pop(nearest))}", *(f"  {line}" for line in found[nearest])])
    return _first(entries + [[f"unexpected: {_shown(event)}"] for event in spare])


def differences(wanted: Any, found: Any, path: str = "") -> Iterator[str]:
    if isinstance(wanted, dict) and isinstance(found, dict):
        for key, value in wanted.items():
            yield from differences(value, _field(found, key), f"{path}.{key.removeprefix('.')}")
    elif isinstance(wanted, list) and isinstance(found, list) and len(wanted) == len(found):
        for at, pair in enumerate(zip(wanted, found, strict=True)):
            yield from differences(*pair, f"{path}[{at}]")
    elif not _agree(wanted, found):
        yield f"{path}: expected {_shown(wanted)}, got {'nothing' if found is None else _shown(found)}"


def _field(event: Event, key: str) -> Any:
    if key not in event:
        with suppress(ValueError):
            return Path.parse(key).find(event)
    return event.get(key)


def _agree(wanted: Any, found: Any) -> bool:
    kinds = {type(wanted), type(found)}
    if kinds == {float} or kinds == {int, float}:
        with suppress(OverflowError):
            return math.isclose(wanted, found, rel_tol=TOLERANCE, abs_tol=NEARLY_ZERO if wanted == 0 else 0)
    if isinstance(wanted, dict) and wanted.keys() == {"contains"} and isinstance(found, str):
        return str(wanted["contains"]) in found
    return len(kinds) == 1 and bool(wanted == found)


def _pair(expected: Sequence[Event], came: Sequence[Event]) -> dict[int, int]:
    """For as many of those that came as possible, the expected event that each stands for.

    Taking the first fit would not do: a vague expectation could take the only event that fits an exact one.
    """
    fits = [[at for at, event in enumerate(came) if not any(differences(wanted, event))] for wanted in expected]
    partners: dict[int, int] = {}
    for newcomer in range(len(expected)):
        # Each entry is an expected event in search of a partner, with the swaps that left it without one.
        searching, tried = deque([(newcomer, dict[int, int]())]), set[int]()
        while searching:
            wanted, swaps = searching.popleft()
            if (free := next((at for at in fits[wanted] if at not in partners), None)) is not None:
                partners |= swaps | {free: wanted}
                break
            searching += [(partners[at], swaps | {at: wanted}) for at in fits[wanted] if at not in tried]
            tried.update(fits[wanted])
    return partners


def _first(entries: list[list[str]]) -> list[str]:
    lines = [line for entry in entries[:MOST_SHOWN] for line in entry]
    return [*lines, "and more"] if len(entries) > MOST_SHOWN else lines


def _shown(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= LONGEST_SHOWN else text[:LONGEST_SHOWN] + "…"
