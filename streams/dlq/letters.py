"""A dead letter as it is stored, and which ones the user means."""

import logging
from base64 import b64decode
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path as File
from typing import Literal

import msgspec
import xxhash

from streams.dlq.causes import Cause, cause_of
from streams.events.errors import Failure, Mistake
from streams.events.report import LETTER_VERSION, DeadLetter

log = logging.getLogger(__name__)

_decode = msgspec.json.Decoder(DeadLetter, float_hook=msgspec.Raw).decode  # a field may be past a float's range


class Refusal(Exception):
    """Why a letter cannot be replayed safely. It stays as it is."""


@dataclass(eq=False)
class Letter:
    id: str
    body: DeadLetter
    written: int = 0
    """Its own Kafka time."""
    state: Literal["waiting", "replayed", "read again"] = "waiting"
    rewound: bool = False
    """Whether the sources have been rewound since it was written."""

    @cached_property
    def cause(self) -> Cause:
        return cause_of(self.body.step, self.body.reason)

    @cached_property
    def content(self) -> bytes | None:
        body = self.body
        if body.original_base64 is not None:
            return b64decode(body.original_base64)
        return None if body.original is None else body.original.encode()

    @property
    def message(self) -> bytes | None:
        """The bytes that its source read, if it holds them."""
        return None if self.body.shaped else self.content

    @cached_property
    def event(self) -> bytes:
        """The same for all letters in which one step rejects one event."""
        body = self.body
        identity = [body.step, body.origin, body.element, body.id, self.content]
        return xxhash.xxh3_128_digest(msgspec.json.encode(identity))

    @property
    def place(self) -> str:
        element = {} if self.body.element is None else {"element": self.body.element}
        return ", ".join(f"{name} {value}" for name, value in (self.body.origin | element).items()) or "unknown"


def read_letter(id: str, stored: bytes | None) -> Letter | None:
    try:
        body = _decode(stored or b"")
    except ValueError:
        log.warning("%s is not a dead letter, and is skipped", id)
        return None
    if body.version != LETTER_VERSION:
        raise Failure(f"dead letter {id} is in version {body.version} of the format; run the release that wrote it")
    return Letter(id, body)


def letters_in_file(file: File) -> Iterator[Letter]:
    """Each has its line number as its id."""
    with file.open("rb") as lines:
        yield from filter(None, (read_letter(str(at), line) for at, line in enumerate(lines, 1) if line.strip()))


@dataclass(frozen=True)
class Selection:
    ids: frozenset[str] = frozenset()
    step: str | None = None
    cause: str | None = None
    """A cause's id, or words of a reason."""

    def among(self, letters: Iterable[Letter]) -> Iterator[Letter]:
        """Letters that are picked by id are all found before any is given."""
        if self.ids:
            letters = [letter for letter in letters if letter.id in self.ids]
            if unknown := self.ids - {letter.id for letter in letters}:
                raise Mistake(f"there is no dead letter {', '.join(sorted(unknown))}")
        return filter(self._fits, letters)

    def _fits(self, letter: Letter) -> bool:
        if self.step and self.step not in (letter.body.step, letter.body.step.partition(".")[0]):
            return False
        return not self.cause or self.cause == letter.cause.id or self.cause.lower() in letter.body.reason.lower()
