"""The worker's place in its consumer group. This consumer only learns what the worker owns; a `Reader` reads it."""

import logging
from typing import Any, NamedTuple

import xxhash
from confluent_kafka import Consumer, KafkaError, TopicPartition

from streams.broker.clients import reason_of
from streams.broker.cluster import REFUSALS, Cluster, Place
from streams.events.errors import Failure

log = logging.getLogger(__name__)

OPTIONS = {
    "session.timeout.ms": 6000,
    "heartbeat.interval.ms": 500,
    # The sticky assignors balance partitions, not topics: one worker may get every source and another every shuffle.
    "partition.assignment.strategy": "roundrobin",
}


class Generation(NamedTuple):
    places: list[Place]
    proof: Any
    """Sent with every transaction. The broker refuses it once the group has moved on, which stops a frozen worker."""


class Membership:
    def __init__(self, cluster: Cluster, worker_id: str, topics: dict[str, int]) -> None:
        """`topics` has each one's partition count."""
        self.generation: Generation | None = None
        # A known instance gets its old partitions back without a rebalance: quick, but wrong if the topics differ.
        subscription = xxhash.xxh32_hexdigest(repr(sorted(topics.items())).encode())
        self._consumer = cluster.clients.consumer(OPTIONS | {"group.instance.id": f"{worker_id}.{subscription}"})
        self._consumer.subscribe(list(topics), on_assign=self._assigned, on_revoke=self._revoked, on_lost=self._revoked)

    def poll(self, wait: float = 0) -> None:
        """Brings `generation` up to date."""
        message = self._consumer.poll(wait)
        if error := message.error() if message is not None else None:
            if error.code() in (KafkaError._FATAL, KafkaError.FENCED_INSTANCE_ID):
                raise Failure("another worker runs with a copy of this data directory; give each its own, empty one")
            if error.code() in REFUSALS:
                raise Failure(f"Kafka: joining the group: {reason_of(error)}")
            log.warning("Kafka: joining the group: %s; waiting", reason_of(error))

    def leave(self) -> None:
        """On closing, a member with an instance id would keep its partitions until its session ran out."""
        self._consumer.unsubscribe()
        for _ in range(3):
            self._consumer.poll(0.02)
        self._consumer.close()

    def _assigned(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        places = [Place(partition.topic, partition.partition) for partition in partitions]
        self.generation = Generation(places, consumer.consumer_group_metadata())
        consumer.assign([])  # last, since the consumer may then move on to a generation with other partitions

    def _revoked(self, consumer: Consumer, _: list[TopicPartition]) -> None:
        self.generation = None
