"""Stops a cleanup on Ctrl-C, `kill` or a closed terminal, at a point where that is safe.

The handler raises nothing. An exception from it could strike anywhere: between taking a lock and the block that frees
it, which hangs the threads, or while an index is being closed again, which leaves it open.
"""

import logging
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from queue import SimpleQueue
from threading import Event, Thread

from streams.events.errors import Failure, Outage

log = logging.getLogger(__name__)

ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
GRACE_SECONDS = 5
STOPPED = "stopped by a signal; run the same command to finish"


class Interruption:
    def __init__(self) -> None:
        self._signalled = False

    def check(self) -> None:
        if self._signalled:
            raise Failure(STOPPED)

    @contextmanager
    def deferred(self, abandon: Callable[[], None]) -> Iterator[None]:
        """Signals wait for the next `check`. If a server holds that up, `abandon` is called and the process ends."""
        wake, ended = SimpleQueue[None](), Event()

        def note(*_: object) -> None:
            self._signalled = True
            wake.put(None)  # unlike `Event.set`, this may interrupt itself

        def watch() -> None:
            wake.get()
            if not ended.wait(GRACE_SECONDS):
                _end_after(abandon)

        with ExitStack() as stack:
            for ending in ENDINGS:
                if signal.getsignal(ending) != signal.SIG_IGN:
                    stack.callback(signal.signal, ending, signal.signal(ending, note))
            Thread(target=watch, daemon=True).start()
            stack.callback(wake.put, None)
            stack.callback(ended.set)
            yield


def _end_after(abandon: Callable[[], None]) -> None:
    """The journal makes it safe to leave a request unanswered."""
    try:
        abandon()
    except (Failure, Outage) as error:
        log.error("%s", error)
    finally:
        log.warning(STOPPED)
        os._exit(1)
