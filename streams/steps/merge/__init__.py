"""`merge`: one document for each entity and instant, from messages that each carry some of its fields."""

from streams.steps.merge.step import MergeSettings

__all__ = ["MergeSettings"]
