"""Sends alerts, and sends the firing ones again and again, since Alertmanager forgets them otherwise."""

import time
import zlib
from datetime import UTC, datetime

import msgspec
import polars as pl

from streams.events.batch import KEY
from streams.events.report import Report
from streams.events.settings import DAY, SECOND
from streams.sinks.alertmanager.notices import NOTICE, Notice
from streams.sinks.connection import Connection
from streams.sinks.contract import Writer

ALERTS = "/api/v2/alerts"
ALERTS_A_REQUEST = 500
# The memo is committed whole, so its size is capped. An alert past the cap is sent once, with a distant end.
MOST_REMEMBERED_BYTES, UNREMEMBERED_LIFE = 2 * 2**20, 30 * DAY


class Memo(msgspec.Struct):
    version: int = 1
    firing: dict[str, Notice] = {}


class AlertmanagerWriter(Writer):
    def __init__(self, connection: Connection, resend: int, expire: int) -> None:
        self._connection, self._resend_every, self._expire = connection, resend, expire
        self._next_resend = 0.0

    def write(self, rows: pl.DataFrame, memo: bytes | None, report: Report) -> bytes | None:
        firing = _remembered(memo)
        latest: dict[str, tuple[int, Notice]] = {}
        for row, (key, text) in enumerate(rows.select(KEY, NOTICE).iter_rows()):
            latest[key] = row, _follow(firing, key, msgspec.json.decode(text, type=Notice))
        forgotten = _trim(firing)
        problems: dict[int, str] = {}
        for far in (False, True):
            due = [entry for key, entry in latest.items() if (key in forgotten) == far]
            refused = self._send([notice for _, notice in due], UNREMEMBERED_LIFE if far else self._expire)
            problems |= {due[at][0]: reason for at, reason in refused.items()}
        for row in problems:
            firing.pop(rows[KEY][row], None)
        self._resend(firing)  # a busy partition gets no ticks
        report.screen_rows(rows, problems)
        if forgotten:
            report.count("not_resent", len(forgotten))
        return zlib.compress(msgspec.json.encode(Memo(firing=firing)), 1)

    def tick(self, memo: bytes | None) -> None:
        if time.monotonic() >= self._next_resend:
            self._resend(_remembered(memo))

    def close(self) -> None:
        self._connection.close()

    def _resend(self, firing: dict[str, Notice]) -> None:
        if time.monotonic() >= self._next_resend:
            self._send(list(firing.values()), self._expire)
            self._next_resend = time.monotonic() + self._resend_every / SECOND

    def _send(self, notices: list[Notice], life: int, most: int = ALERTS_A_REQUEST) -> dict[int, str]:
        """Returns the reason for each that is refused, by its place in the list."""
        refused = {}
        for first in range(0, len(notices), most):
            some = notices[first : first + most]
            reply = self._connection.request("POST", ALERTS, _posted(some, life), accept=(400, 413, 422))
            if reply.status < 400:
                continue
            self._connection.request("POST", ALERTS, [])  # if even this is refused, the alerts are not at fault
            if len(some) == 1:
                refused[first] = str(self._connection.refusal(reply))
            else:
                refused |= {first + at: why for at, why in self._send(some, life, -(-len(some) // 2)).items()}
        return refused


def _remembered(memo: bytes | None) -> dict[str, Notice]:
    return msgspec.json.decode(zlib.decompress(memo), type=Memo).firing if memo else {}


def _follow(firing: dict[str, Notice], key: str, notice: Notice) -> Notice:
    """Notes the change, and returns what Alertmanager should now hold under these labels."""
    held = firing.get(key)
    others = [cause for cause in held.causes if cause not in notice.causes] if held else []
    notice.since = held.since if held else notice.since
    if notice.firing:
        notice.causes += others
        firing[key] = notice
    elif held and others:
        held.causes = others
    else:
        firing.pop(key, None)
    return firing.get(key, notice)


def _trim(firing: dict[str, Notice]) -> set[str]:
    """Removes the newest alerts until the rest fit in a memo."""
    forgotten, size = set(), len(msgspec.json.encode(firing))
    while size > MOST_REMEMBERED_BYTES:
        newest = firing.popitem()
        forgotten.add(newest[0])
        size -= len(msgspec.json.encode(newest)) - 1
    return forgotten


def _posted(notices: list[Notice], life: int) -> list[dict[str, object]]:
    """The ends are on the wall clock, since the stream's may be far behind Alertmanager's."""
    now = time.time_ns() // 1_000_000
    past = now - SECOND  # allows for an Alertmanager whose clock is a little behind
    return [
        {
            "labels": notice.labels,
            "annotations": notice.annotations,
            "startsAt": _moment(max(0, min(notice.since, past - 1))),
            "endsAt": _moment(now + life if notice.firing else past),
        }
        for notice in notices
    ]


def _moment(milliseconds: int) -> str:
    return datetime.fromtimestamp(milliseconds / SECOND, UTC).isoformat(timespec="milliseconds")
