"""Adds up what committed tasks have counted, and tells the user what needs telling."""

import logging
import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterable

from streams.events.report import DeadLetter, Report

log = logging.getLogger(__name__)

ENOUGH_TO_JUDGE, NEARLY_ALL = 20, 0.9
RECOVERY_SECONDS = 10
"""Events are counted in before a queue and may be rejected behind it, so one good stretch proves nothing."""


class Tally:
    def __init__(self) -> None:
        self.counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        """By source, step or sink: `events_in`, `events_out`, `dead_letters`, `late`, and whatever else it counts."""
        self.recent_letters: deque[DeadLetter] = deque(maxlen=20)
        self.failing: dict[str, str] = {}
        """The nodes that have lately rejected nearly every event, each with its last reason."""
        self.notices: set[str] = set()
        self._lately: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._reasons: dict[str, str] = {}
        self._failed: dict[str, float] = {}

    def add(self, reports: Iterable[Report]) -> None:
        """Empties the reports."""
        for report in reports:
            for notice in sorted({f"{report.name}: {notice}" for notice in report.notices} - self.notices):
                self.notices.add(notice)
                log.warning("%s", notice)
            if report.letters:
                self.recent_letters.extend(report.letters[-20:])
                self._reasons[report.name] = report.letters[-1].reason
            if report.counts:
                self.counts[report.name].update(report.counts)
                self._judge(report)
            report.letters, report.counts, report.notices = [], Counter(), set()

    def retried(self, name: str, reason: str) -> None:
        self.counts[name]["retries"] += 1
        log.warning("%s: %s; waiting", name, reason)

    def _judge(self, report: Report) -> None:
        lately = self._lately[report.name]
        lately.update(report.counts)
        if max(lately["events_in"], lately["dead_letters"]) < ENOUGH_TO_JUDGE:
            return
        # Behind a queue, the events may have been counted in by another worker.
        if lately["dead_letters"] >= NEARLY_ALL * max(
            lately["events_in"], lately["events_out"] + lately["dead_letters"]
        ):
            self._failed[report.name] = time.monotonic()
            self.failing[report.name] = reason = self._reasons.get(report.name, "")
            log.error("%s: nearly every event is a dead letter: %s", report.name, reason)
        elif time.monotonic() - self._failed.get(report.name, 0) >= RECOVERY_SECONDS:
            self.failing.pop(report.name, None)
        lately.clear()
