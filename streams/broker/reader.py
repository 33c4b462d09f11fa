"""Reads committed messages from chosen partitions and offsets, in runs of one partition. It joins no group."""

import logging
import time
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import CancelledError
from itertools import groupby
from threading import Event
from typing import Self

from confluent_kafka import KafkaError, Message, TopicPartition

from streams.broker.clients import reason_of
from streams.broker.cluster import REFUSALS, Cluster, Place
from streams.events.errors import Failure, Outage

log = logging.getLogger(__name__)

CHUNK = 1000  # messages a read: few enough to stay in the processor's cache
SILENCE = 10  # seconds
OPTIONS = {
    "enable.partition.eof": True,
    "auto.offset.reset": "error",
    "fetch.queue.backoff.ms": 5,
    "fetch.error.backoff.ms": 100,
    # Messages swell in memory, so what is fetched ahead must not grow with the number of partitions.
    "fetch.max.bytes": 4 * 2**20,
    "queued.max.messages.kbytes": 12 * 1024,
}
Run = tuple[Place, list[Message]]


def offset_of(message: Message) -> int:
    return message.offset() or 0


def _place_of(message: Message) -> tuple[str | None, int | None]:
    return message.topic(), message.partition()


class Reader:
    def __init__(self, cluster: Cluster, longest_wait: int = 10) -> None:
        """The broker may hold a fetch for `longest_wait` milliseconds when it has nothing."""
        self._consumer = cluster.clients.consumer(OPTIONS | {"fetch.wait.max.ms": longest_wait})
        self.positions: dict[Place, int] = {}
        """The next offset of each partition being read. It also passes markers and holes at a partition's end."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._consumer.close()

    def add(self, offsets: Mapping[Place, int]) -> None:
        if offsets:
            self._consumer.incremental_assign([TopicPartition(*place, offset) for place, offset in offsets.items()])
            self.positions.update(offsets)

    def remove(self, places: Iterable[Place]) -> None:
        if leaving := [TopicPartition(*place) for place in list(places) if self.positions.pop(place, None) is not None]:
            self._consumer.incremental_unassign(leaving)

    def backlog(self, place: Place) -> int:
        """The messages left in a partition, as of its last fetch."""
        _, end = self._consumer.get_watermark_offsets(TopicPartition(*place), cached=True)
        return max(0, end - self.positions[place])

    def poll(self, wait: float) -> list[Run]:
        """Waits for a first message, then takes what is there. A run is empty where only the position has moved.

        Raises `Outage` when an offset is no longer in its topic.
        """
        before = self._delivered()
        messages = self._consumer.consume(CHUNK, 0)
        if not messages and wait > 0 and (messages := self._consumer.consume(1, wait)):
            messages += self._consumer.consume(CHUNK, 0)
        if not messages:
            return []
        # Asking each message for its partition costs as much as decoding a field.
        moved = [place for place, offset in self._delivered().items() if offset != before[place]]
        if moved == [_place_of(messages[0])] and not any(map(Message.error, messages)):
            self.positions[moved[0]] = offset_of(messages[-1]) + 1
            return [(moved[0], messages)]
        return list(self._runs(messages))

    def until(self, ends: Mapping[Place, int], given_up: Event | None = None, warn: bool = True) -> Iterator[Run]:
        """Reads each partition up to its end offset, and then stops reading it."""
        heard = time.monotonic()
        while True:
            self.remove(place for place, position in self.positions.items() if position >= ends[place])
            if not self.positions:
                return
            if given_up and given_up.is_set():
                raise CancelledError
            for place, run in self.poll(0.1):
                heard, passed = time.monotonic(), run and offset_of(run[-1]) >= ends[place]
                yield place, [message for message in run if offset_of(message) < ends[place]] if passed else run
            if warn and time.monotonic() - heard > SILENCE:
                topic, heard = next(iter(self.positions)).topic, time.monotonic()
                log.warning("Kafka: %s is out of reach, or a transaction on it is still open; waiting", topic)

    def _delivered(self) -> dict[Place, int]:
        found = self._consumer.position([TopicPartition(*place) for place in self.positions])
        return {place: at.offset for place, at in zip(self.positions, found, strict=True)}

    def _runs(self, messages: list[Message]) -> Iterator[Run]:
        for where, group in groupby(messages, _place_of):
            place, run = Place(where[0] or "", where[1] or 0), list(group)
            errors = list(filter(Message.error, run))
            ends = [offset_of(message) for message in errors if self._is_end(message)]
            if errors:
                run = [message for message in run if not message.error()]
            if place in self.positions:
                self.positions[place] = max([self.positions[place], *ends, *(offset_of(last) + 1 for last in run[-1:])])
                yield place, run

    def _is_end(self, message: Message) -> bool:
        error = message.error()
        assert error
        if error.code() == KafkaError._PARTITION_EOF:
            return True
        reason = f"Kafka: reading {message.topic()}: {reason_of(error)}"
        raise Failure(reason) if error.code() in REFUSALS else Outage(reason)
