"""What cleanup needs from a place where rows are stored."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from enum import StrEnum
from typing import NamedTuple

import msgspec

PAGE_ROWS = 10_000


class Span(NamedTuple):
    """From `since` up to but not including `until`, in epoch milliseconds."""

    since: int | None = None
    until: int | None = None


class Page(NamedTuple):
    events: Sequence[bytes]
    """Each row as a JSON object."""
    ids: Sequence[str]
    """The JSON text of its `_id` or primary key."""
    places: Sequence[str]
    """JSON with which the store finds this version of the row again."""
    originals: Sequence[str]
    """All that it takes to put the row back."""


class Duplicate(msgspec.Struct, array_like=True, gc=False):
    place: str
    survivor: str
    """The place of the row that it repeats."""
    original: str


class Fate(StrEnum):
    DELETED = "deleted"
    GONE = "already gone"
    CHANGED = "kept, since they changed after they were read"
    ORPHANED = "kept, since their survivor changed or is gone"


class Return(StrEnum):
    BACK = "rows are back"
    THERE = "were there already"
    DIFFERENT = "differ from the journal"


class Access(StrEnum):
    REPORT = "report"
    APPLY = "apply"
    RESUME = "resume"
    UNDO = "undo"


class RowStore(ABC):
    kind: str
    title: str
    """Names the store to a user. It holds no secret."""
    address: dict[str, str]
    """The options, without secrets, that lead to these rows."""
    writers = 1
    """How many calls of `delete` or `restore` may run at once."""

    def __init__(self) -> None:
        self.layout: dict[str, str] = {}
        """What journaled rows depend on, as of now."""
        self.skipped: list[str] = []

    @abstractmethod
    def opened(self, access: Access, journaled: dict[str, str]) -> AbstractContextManager[object]:
        """Makes the store ready. To resume or undo, it must still suit the `layout` in the journal."""

    @abstractmethod
    def abandon(self) -> None:
        """Takes back what `opened` changed, from another thread, since the process is about to end in mid-request."""

    @abstractmethod
    def pages(self, span: Span) -> Iterator[Page]:
        """Every row, in any order. Those outside the span may be left out."""

    @abstractmethod
    def check(self, duplicates: Sequence[Duplicate]) -> None:
        """Raises `Failure` if deleting these is bound to fail. It changes nothing."""

    @abstractmethod
    def delete(self, duplicates: Sequence[Duplicate]) -> list[Fate]:
        """Deletes each row that is as it was read, and whose survivor is too."""

    @abstractmethod
    def restore(self, duplicates: Sequence[Duplicate]) -> Counter[Return]:
        """Puts back the rows that are missing."""
