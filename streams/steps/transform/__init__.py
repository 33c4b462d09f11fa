"""The `transform` step: one live document for each entity, from an Elasticsearch transform's request."""

from streams.steps.transform.settings import TransformSettings

__all__ = ["TransformSettings"]
