"""Elasticsearch's aggregations, as accumulators."""
