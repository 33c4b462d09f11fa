"""Short logs on standard error, as text or JSON, in which no warning repeats more than once in a while."""

import json
import logging
from collections import Counter
from datetime import UTC, datetime
from enum import StrEnum

QUIET_SECONDS = 30
MOST_OF_A_KIND = 20
"""How many warnings one line of code may give in that time, however their subjects differ."""


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


def printable(text: str) -> str:
    """Reasons quote events, which must not be able to steer a terminal or forge a line."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


class Unrepeated(logging.Filter):
    """A warning's subject is its first argument. What follows that, such as an event's value, is no news."""

    def __init__(self) -> None:
        super().__init__()
        self._since = 0.0
        self._said: set[tuple[str, str]] = set()
        self._kinds: Counter[str] = Counter()

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING or record.exc_info:
            return True
        if record.created - self._since >= QUIET_SECONDS:
            self._since, self._said, self._kinds = record.created, set(), Counter()
        kind, arguments = str(record.msg), record.args if isinstance(record.args, tuple) else ()
        # Numbers tell partitions apart.
        subject = str([*arguments[:1], *(number for number in arguments[1:] if isinstance(number, int))])
        if (kind, subject) in self._said or (kind != "%s" and self._kinds[kind] >= MOST_OF_A_KIND):
            return False
        self._said.add((kind, subject))
        self._kinds[kind] += 1
        return True


class Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        message = "\n  ".join(map(printable, record.message.split("\n")))
        return f"{self.formatTime(record, '%H:%M:%S')} {record.levelname} {message}"


class Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "pid": record.process,
            "message": record.getMessage(),
        }
        return json.dumps(line | ({"traceback": self.formatException(record.exc_info)} if record.exc_info else {}))


def start_logging(format: LogFormat = LogFormat.TEXT) -> None:
    handler = logging.StreamHandler()
    handler.addFilter(Unrepeated())
    handler.setFormatter(Json() if format == LogFormat.JSON else Text())
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    logging.getLogger("streams").setLevel(logging.INFO)
