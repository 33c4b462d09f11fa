"""The `aggregate` step: windows and alerts."""

from streams.steps.aggregate.settings import AggregateSettings

__all__ = ["AggregateSettings"]
