"""Time and memory limits for a user's Python function, which runs in the worker's own process."""

import signal
import threading
import tracemalloc
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from streams.steps.scripts.outcome import MEMORY_LIMIT_BYTES, OUT_OF_MEMORY, OUT_OF_TIME, TIME_LIMIT_SECONDS

_TICK_SECONDS = 0.01


class LimitExceeded(BaseException):
    """Not an Exception, so that a script's `except Exception` does not swallow it."""


class Watchdog:
    """Interrupts the call named in `running` once it has had too much processor time or memory.

    Signals reach only the main thread, so on any other there are no limits.
    """

    def __init__(self) -> None:
        self.running: int | None = None
        self._watched: int | None = None
        self._ticks = 0
        self._tracing = False

    @contextmanager
    def watching(self) -> Iterator[None]:
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        previous = signal.signal(signal.SIGPROF, self._tick)
        signal.setitimer(signal.ITIMER_PROF, _TICK_SECONDS, _TICK_SECONDS)
        try:
            yield
        finally:
            self.running = None
            signal.setitimer(signal.ITIMER_PROF, 0)
            signal.signal(signal.SIGPROF, previous)
            self._watch(None)

    def _watch(self, call: int | None) -> None:
        self._watched, self._ticks = call, 0
        if self._tracing:
            tracemalloc.stop()
            self._tracing = False

    def _tick(self, _signal: int, _frame: FrameType | None) -> None:
        if self.running is None or self.running != self._watched:
            self._watch(self.running)
            return
        self._ticks += 1
        # Tracing is slow, so it starts only for a call that has already outlasted a tick.
        if not tracemalloc.is_tracing():
            tracemalloc.start()
            self._tracing = True
        if self._tracing and tracemalloc.get_traced_memory()[0] > MEMORY_LIMIT_BYTES:
            self._watch(None)
            raise LimitExceeded(OUT_OF_MEMORY)
        if self._ticks * _TICK_SECONDS > TIME_LIMIT_SECONDS:
            self._watch(None)
            raise LimitExceeded(OUT_OF_TIME)
