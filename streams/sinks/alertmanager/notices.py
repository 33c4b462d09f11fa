"""Turns an alert into labels and annotations."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Annotated, Any, Literal

import msgspec

from streams.events import values

NOTICE = "notice"
MOST_ANNOTATIONS, LONGEST_ANNOTATION = 50, 1000


class Alert(msgspec.Struct):
    """`metadata.alert` of an event."""

    name: Annotated[str, msgspec.Meta(min_length=1)]
    status: Literal["firing", "resolved"]
    at: int
    group: dict[str, Any] = {}
    step: str = ""
    incident: Any = None
    value: Any = None
    prior: Any = None
    condition: Any = None


class Notice(msgspec.Struct, array_like=True):
    """An alert in Alertmanager's terms."""

    labels: dict[str, str]
    annotations: dict[str, str]
    since: int
    causes: list[str]
    """The steps and groups that give these labels: mostly one, but 1 and "1" are the same label."""
    firing: bool


def notice_of(document: str, fixed_labels: dict[str, str]) -> Notice:
    result = msgspec.json.decode(document)
    metadata = result.pop("metadata", None)
    if not isinstance(metadata, dict) or "alert" not in metadata:
        raise ValueError("it has no metadata.alert")
    alert = msgspec.convert(metadata["alert"], Alert)
    group = dict(_flat(alert.group))
    labels = _named(group.items(), {"alertname": alert.name, **fixed_labels})
    about = {name: getattr(alert, name) for name in ("value", "prior", "condition", "incident")}
    own = {name: _text(value) for name, value in about.items() if value is not None}
    others = ((name, text) for name, text in _flat(result) if name not in group)
    annotations = _named(islice(others, MOST_ANNOTATIONS), own)
    shortened = {name: text[:LONGEST_ANNOTATION] for name, text in annotations.items()}
    return Notice(labels, shortened, alert.at, [values.encode([alert.step, alert.group])], alert.status == "firing")


def _flat(fields: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in sorted(fields.items()):
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        elif value not in (None, ""):
            yield prefix + name, _text(value)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else values.encode(value)


def _named(fields: Iterable[tuple[str, str]], taken: dict[str, str]) -> dict[str, str]:
    """Adds the fields under names that Alertmanager allows, none of which replaces another."""
    for given, text in fields:
        name = re.sub(r"^(?=[0-9]|$)|^_+", "_", re.sub(r"[^A-Za-z0-9_]", "_", given))
        while name in taken:
            name += "_"
        taken[name] = text
    return taken
