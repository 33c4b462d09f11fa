"""The `dedupe` step: the first event of a key and period passes, and the rest are duplicates."""

from streams.steps.dedupe.step import Dedupe, DedupeSettings

__all__ = ["Dedupe", "DedupeSettings"]
