"""The `elasticsearch` sink, for Elasticsearch 8 and 9 and OpenSearch."""

from streams.sinks.elasticsearch.sink import ElasticsearchSettings

__all__ = ["ElasticsearchSettings"]
