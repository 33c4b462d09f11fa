"""Runs one worker as this process, until a signal stops it."""

import asyncio
import gc
import logging
import os
import signal
from concurrent.futures import CancelledError
from pathlib import Path as File
from threading import Timer
from typing import NoReturn

from streams.events.errors import Failure, Mistake
from streams.pipeline.graph import Pipeline
from streams.worker.driver import Driver
from streams.worker.faust.app import App
from streams.worker.folder import Folder

log = logging.getLogger(__name__)

STOP_SECONDS = 4.5


def serve(pipeline: Pipeline, data_dir: File) -> NoReturn:
    driver = Driver(pipeline, Folder(data_dir, pipeline.name))
    log.info("%s: starting, with its cache in %s", pipeline.name, driver.folder.path)

    def stop(*_: object) -> None:
        driver.stopping.set()
        Timer(STOP_SECONDS, os._exit, [0]).start()  # what is not committed by then is simply done again

    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGINT, stop)
    asyncio.run(_work(driver))


async def _work(driver: Driver) -> NoReturn:
    code = 0
    try:
        app = App(driver)
        # Batches make many objects and no cycles, so collecting often would only cost time.
        gc.freeze()
        gc.set_threshold(200_000, 20, 20)
        await app.work()
    except (CancelledError, asyncio.CancelledError):
        pass
    except (Mistake, Failure, OSError) as error:
        log.error("%s", error)
        code = 2 if isinstance(error, Mistake) else 1
    except Exception:
        log.exception("the worker has failed; all that it had committed is safe")
        code = 1
    # A sink's thread may be waiting on a server, and nothing is left that needs saving.
    os._exit(code)
