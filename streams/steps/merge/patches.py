"""What an update means, to the step and to the sink alike: its top-level fields replace the document's."""

from collections.abc import Collection, Iterable
from typing import Any


def apply_patches(document: dict[str, Any], patches: Iterable[dict[str, Any]], uncounted: Collection[str]) -> int:
    """Changes the document in place, and returns how many times a field was given a different value."""
    overwrites = 0
    for patch in patches:
        for name, value in patch.items():
            if document.get(name, value) != value and name not in uncounted:
                overwrites += 1
        document.update(patch)
    return overwrites
