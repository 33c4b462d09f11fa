"""Ends a worker that is stuck in a call: librdkafka's can block past their time-outs."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread

log = logging.getLogger(__name__)

PATIENCE = 60  # seconds


class Watchdog:
    def __init__(self) -> None:
        self._left: int | None = None
        Thread(target=self._watch, name="watchdog", daemon=True).start()

    @contextmanager
    def watching(self) -> Iterator[None]:
        self._left = PATIENCE
        try:
            yield
        finally:
            self._left = None

    def _watch(self) -> None:
        # It counts its own seconds, so that a process which was frozen as a whole is not taken for stuck.
        while True:
            time.sleep(1)
            if (left := self._left) is not None:
                if left <= 0:
                    log.critical("a call to Kafka has been stuck for %d s; ending, to be restarted", PATIENCE)
                    os._exit(1)
                self._left = left - 1 if self._left is not None else None
