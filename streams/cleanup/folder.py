"""The folder of journals. One cleanup at a time may change anything in it."""

import fcntl
from pathlib import Path as File
from typing import IO, Self

from streams.events.errors import Failure
from streams.state.durable import sync


class Folder:
    def __init__(self, path: File) -> None:
        self.path = path
        self._lock: IO[str] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._lock:
            self._lock.close()

    def lock(self) -> None:
        if self._lock:
            return
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._lock = (self.path / ".lock").open("w")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Failure(f"another cleanup is using {self.path}; wait for it to end") from None

    def draft(self) -> File:
        """An empty file that only its owner can read, since it will hold the users' rows."""
        self.lock()
        (draft := self.path / ".draft").unlink(missing_ok=True)
        draft.touch(0o600)
        return draft

    def publish(self, draft: File, file: File) -> None:
        """After a power cut, the file is whole or absent."""
        sync(draft)
        draft.rename(file)
        sync(self.path)

    def write(self, file: File, content: bytes) -> None:
        (draft := self.draft()).write_bytes(content)
        self.publish(draft, file)
