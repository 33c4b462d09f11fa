"""Short logs on standard error, in which no warning repeats more than once in a while."""

import logging

QUIET_SECONDS = 30
REMEMBERED = 1000


class Unrepeated(logging.Filter):
    def __init__(self) -> None:
        super().__init__()
        self._said: dict[str, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        message = record.getMessage()
        if record.levelno >= logging.WARNING and record.created - self._said.get(message, 0) < QUIET_SECONDS:
            return False
        if len(self._said) >= REMEMBERED:
            self._said.clear()
        self._said[message] = record.created
        return True


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.addFilter(Unrepeated())
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S"))
    logging.basicConfig(level=logging.ERROR, handlers=[handler])
    logging.getLogger("streams").setLevel(logging.INFO)
