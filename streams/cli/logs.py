"""Moved to the worker."""

from streams.worker.logs import start_logging

__all__ = ["start_logging"]
