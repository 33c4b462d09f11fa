"""The life of one alert for one key: a small state machine that is handed each window's verdict."""

from bisect import bisect_left
from dataclasses import dataclass

import msgspec

from streams.events.batch import END as FOREVER
from streams.events.batch import NEVER


@dataclass(frozen=True)
class Pace:
    """How soon and how often an alert fires."""

    repeat: int | None
    """The least distance between the marks of two firings; None fires once for each incident."""
    span: int
    """How far before its window's end an event may lie."""
    slide: int = 0
    lasting: int = 0


class Incident(msgspec.Struct, array_like=True, gc=False):
    """Kept while the alert is firing, waiting out its `for`, or keeping quiet until `repeat` has passed."""

    id: str | None = None
    """Set while it is firing."""
    condition: str = ""
    start: int = NEVER
    end: int = NEVER
    """The latest window that was in breach."""
    since: int = NEVER
    """When the present run of windows in breach began."""
    marks: list[int] = []
    """When it has lately fired, in order."""

    def breach(self, pace: Pace, start: int, end: int, mark: int) -> bool:
        """Notes a window in breach, and says whether to fire."""
        if end - self.end > pace.slide:
            self.since = end - pace.slide
        self.start, self.end = max(self.start, start), max(self.end, end)
        if self.id is None and pace.lasting and end - self.since < pace.lasting:
            return False
        if pace.repeat is None:
            return self.id is None
        at = bisect_left(self.marks, mark)
        if any(abs(mark - near) < pace.repeat for near in self.marks[max(at - 1, 0) : at + 1]):
            return False
        self.marks.insert(at, mark)
        return True

    def resolves(self, start: int) -> bool:
        """Only a window later than every breach shows that the trouble is over."""
        return self.id is not None and start > self.start

    def forget_marks(self, pace: Pace, closed: int) -> None:
        """Drops those that no window still open could come near."""
        del self.marks[: bisect_left(self.marks, closed - self._memory(pace))]

    def expiry(self, pace: Pace) -> int:
        """Once windows have closed up to here, there is no need to keep it."""
        if self.id is not None:
            return FOREVER
        waiting = self.end + pace.slide if pace.lasting else NEVER
        return max(waiting, self.marks[-1] + self._memory(pace) if self.marks else NEVER)

    @staticmethod
    def _memory(pace: Pace) -> int:
        return pace.span + 2 * (pace.repeat or 0)
