"""The topics that a pipeline needs, and their settings."""

import logging
from contextlib import suppress

from streams.broker.cluster import Cluster
from streams.events.errors import Failure, Outage
from streams.events.settings import DAY, HOUR
from streams.flow.router import LARGEST_RECORD
from streams.pipeline.graph import Pipeline
from streams.sinks.contract import TopicSink

log = logging.getLogger(__name__)

TOMBSTONE_LIFE = DAY
USUAL_RECORD_LIMIT = 1_000_000
KEPT = {"retention.ms": "-1", "retention.bytes": "-1", "max.message.bytes": str(LARGEST_RECORD)}
SMALL_SEGMENTS = {"segment.bytes": str(64 * 2**20), "segment.ms": str(4 * HOUR)}
# Unread rows never expire; a worker purges those that it has committed.
QUEUE = KEPT | SMALL_SEGMENTS | {"cleanup.policy": "delete"}
TABLE = KEPT | SMALL_SEGMENTS | {"cleanup.policy": "compact", "delete.retention.ms": str(TOMBSTONE_LIFE)}

Topics = dict[str, tuple[int, dict[str, str]]]
"""By name, a partition count and settings."""


def layout_topic(pipeline: Pipeline) -> str:
    return f"{pipeline.name}.layout"


def output_topics(pipeline: Pipeline) -> Topics:
    return {sink.topic: (sink.partitions, {}) for sink in pipeline.sinks.values() if sink.is_topic}


def dead_letter_topic(pipeline: Pipeline) -> Topics:
    return {pipeline.dead_letters: (1, KEPT | {"cleanup.policy": "delete"})}


def all_topics(pipeline: Pipeline, known: dict[str, int]) -> Topics:
    """`known` has the partition counts of those that exist."""
    topics = output_topics(pipeline) | dead_letter_topic(pipeline) | {layout_topic(pipeline): (1, TABLE)}
    for source in pipeline.sources.values():
        count = known.get(source.topic, pipeline.settings.partitions)
        topics |= {source.topic: (count, {}), source.changelog: (count, TABLE)}
    for node in pipeline.queues:
        topics |= {node.topic: (node.partitions, QUEUE), node.changelog: (node.partitions, TABLE)}
    return topics


def provide(cluster: Cluster, pipeline: Pipeline) -> dict[str, int]:
    """Creates what is missing, with the broker's default replication, and returns every topic's partition count."""
    prepare_sinks(pipeline)
    known = cluster.topics()
    cluster.create(all_topics(pipeline, known))
    for source in pipeline.sources.values():
        if source.topic not in known:
            log.info("%s: there was no topic %s, so it has been created", source.name, source.topic)
    known = cluster.topics()
    for source in pipeline.sources.values():
        if known.get(source.changelog, 0) < known.get(source.topic, 0):
            cluster.grow(source.changelog, known[source.topic])
    return known


def record_limits(cluster: Cluster, pipeline: Pipeline) -> dict[str, int]:
    return {topic: record_limit(cluster, topic) for topic in output_topics(pipeline)}


def record_limit(cluster: Cluster, topic: str) -> int:
    with suppress(Outage, Failure):  # reading a topic's settings takes a right that writers often lack
        return min(int(cluster.setting(topic, "max.message.bytes")), LARGEST_RECORD)
    return USUAL_RECORD_LIMIT


def prepare_sinks(pipeline: Pipeline) -> None:
    for node in pipeline.sinks.values():
        if isinstance(node.sink, TopicSink):
            node.sink.prepare()
