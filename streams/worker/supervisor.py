"""Keeps several worker processes running."""

import logging
import multiprocessing
import os
import signal
import time
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from threading import Thread

log = logging.getLogger(__name__)

WRONG_PIPELINE = 2
FIRST_PAUSE, LAST_PAUSE, HEALTHY = 0.1, 10.0, 10.0


def supervise(count: int, work: Callable[[int], None]) -> int:
    """Runs `work(number)` in `count` processes, restarting each that ends, until a signal. Returns the exit code."""
    signalled: list[int] = []  # not an Event, whose lock a second signal could find held by the first
    code = 0
    for ending in (signal.SIGTERM, signal.SIGINT):
        signal.signal(ending, lambda number, _: signalled.append(number))
    running: dict[int, tuple[BaseProcess, float]] = {}
    pauses, due = [FIRST_PAUSE] * count, [0.0] * count
    while not signalled and not code:
        now = time.monotonic()
        for number in range(count):
            if number not in running and now >= due[number]:
                process = multiprocessing.get_context("spawn").Process(target=_child, args=(work, number))
                process.start()
                running[number] = process, now
            elif number in running and (exit_code := running[number][0].exitcode) is not None:
                _, started = running.pop(number)
                if exit_code == WRONG_PIPELINE:
                    code = exit_code
                    break
                pauses[number] = FIRST_PAUSE if now - started > HEALTHY else min(2 * pauses[number], LAST_PAUSE)
                due[number] = now + pauses[number]
                log.warning("worker %d ended with code %d; starting it again", number, exit_code)
        time.sleep(0.1)
    for child, _ in running.values():
        child.terminate()
    for child, _ in running.values():
        child.join()
    return code


def _child(work: Callable[[int], None], number: int) -> None:
    Thread(target=_follow_parent, daemon=True).start()
    work(number)


def _follow_parent() -> None:
    """A supervisor that was killed must leave no workers behind."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
