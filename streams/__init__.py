"""Exactly-once windows, alerts, documents and CSV files from Kafka."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

# Streams scales by processes. Polars reads this once, when it is first imported.
os.environ.setdefault("POLARS_MAX_THREADS", "1")
# Its allocator gives memory back after half a second, only to fault the same pages in for the next checkpoint.
os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:5000,muzzy_decay_ms:0,oversize_threshold:0")
# So does glibc's, until it has freed a large block: from then on it keeps twice that size. This one is never touched.
bytes(30 * 2**20)

__all__ = ["Mistake", "Pipeline", "Run", "Worker"]

if TYPE_CHECKING:
    from streams.api import Mistake, Pipeline, Run
    from streams.worker.process import Worker
else:

    def __getattr__(name: str) -> object:
        """Imports the engine on first use, so that `streams --help` is quick."""
        if name not in __all__:
            raise AttributeError(f"module 'streams' has no attribute {name!r}")
        return getattr(import_module("streams.worker.process" if name == "Worker" else "streams.api"), name)
