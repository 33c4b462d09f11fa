"""Flags the fields that no event has had, because a misspelt field is otherwise just an empty result."""

from collections.abc import Collection

from streams.events.batch import END, Batch
from streams.events.paths import Path
from streams.events.report import Report
from streams.events.settings import MINUTE
from streams.steps.contract import Moment

PATIENCE = MINUTE


class Sightings:
    """Speaks once: when the input ends, or a minute after this process saw its first event."""

    def __init__(self, paths: Collection[Path]) -> None:
        self._unseen = {path for path in paths if path.parts and not path.optional}
        self._events = 0
        self._since: int | None = None

    def note(self, batch: Batch) -> None:
        self._events += batch.height
        self._unseen = {path for path in self._unseen if batch[path.name].null_count() == batch.height}

    def review(self, report: Report, now: Moment) -> None:
        if not self._unseen or not self._events:
            return
        self._since = now.wall if self._since is None else self._since
        if now.clock == END or now.wall - self._since >= PATIENCE:
            told = "no event has had the field {} ({:,} seen so far); check its spelling"
            report.notices.update(told.format(path, self._events) for path in self._unseen)
            self._unseen = set()
