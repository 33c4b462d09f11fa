"""All that must happen, in the background, between being given partitions and working on them."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Event

from streams.broker.cluster import Cluster, Place, patiently
from streams.broker.layout import Entry
from streams.broker.topics import provide
from streams.events.errors import Outage
from streams.flow.task import Progress
from streams.pipeline.graph import Pipeline
from streams.pipeline.nodes import Node, SourceNode
from streams.state.disk import Disk
from streams.state.store import Store
from streams.worker.restore import Mark, restore
from streams.worker.transactions import Transactions, fence
from streams.worker.watchdog import Watchdog

log = logging.getLogger(__name__)

LAST_COMMIT_SECONDS = 0.75


@dataclass
class Holding:
    """One partition, ready to work on."""

    node: Node
    partitions: int
    topic_id: str
    offset: int
    lost: int
    """The messages that were deleted before they were read."""
    mark: Mark


@dataclass
class Takeover:
    cluster: Cluster
    pipeline: Pipeline
    disk: Disk
    worker_id: str
    layout: dict[str, Entry]
    record_limits: dict[str, int]
    watchdog: Watchdog
    transactions: Transactions | None = None
    """Kept through rebalances, but never after a failed commit."""
    seconds: float = field(default=0.0, init=False)
    """How long the last one took."""

    def run(self, places: list[Place], given_up: Event) -> dict[Place, Holding]:
        began = time.monotonic()
        holdings = patiently(lambda: self._attempt(places, given_up), given_up)
        self.seconds = time.monotonic() - began
        return holdings

    def _attempt(self, places: list[Place], given_up: Event) -> dict[Place, Holding]:
        if not self.transactions:
            with self.watchdog.watching():
                self.transactions = Transactions(self.cluster, self.worker_id, self.record_limits.values())
        counts = provide(self.cluster, self.pipeline)
        nodes = {node.topic: node for node in self.pipeline.stateful}
        for topic, partition in places:
            if partition >= counts.get(topic, 0):  # brokers learn of new partitions one by one
                raise Outage(f"Kafka at {self.cluster.clients.brokers}: {topic} shows no partition {partition} yet")
        counts |= {node.topic: node.partitions for node in self.pipeline.queues}
        places = [place for place in places if place.topic in nodes and place.partition < counts[place.topic]]
        if not places:
            return {}
        self._end_last_owners(places, given_up)
        changelogs = {place: Place(nodes[place.topic].changelog, place.partition) for place in places}
        marks = restore(self.cluster, self.disk, list(changelogs.values()), given_up)
        topic_ids = self.cluster.topic_ids(place.topic for place in places)
        starts, ends = self.cluster.starts(places), self.cluster.ends(places)
        holdings = {}
        for place, changelog in changelogs.items():
            node, topic_id = nodes[place.topic], topic_ids[place.topic]
            wanted = self._next_offset(node, changelog, topic_id)
            offset = starts[place] if wanted is None else min(max(wanted, starts[place]), ends[place])
            lost = 0 if wanted is None else abs(offset - wanted)
            if lost:
                message = "%s: %d messages of %s, partition %d, are gone from Kafka; going on from offset %d"
                log.error(message, node.name, lost, *place, offset)
            holdings[place] = Holding(node, counts[place.topic], topic_id, offset, lost, marks[changelog])
        return holdings

    def _end_last_owners(self, places: list[Place], given_up: Event) -> None:
        """One that passed the membership check just before the rebalance may still commit, so it is waited for.

        If it is dead or frozen, its transaction would block every reader until it timed out, so it is fenced.
        """
        with suppress(Outage):
            self.cluster.committed(places, stable=True, timeout=LAST_COMMIT_SECONDS)
            return
        for owner in {found.owner for found in self.cluster.committed(places).values()} - {self.worker_id}:
            if owner.startswith(f"{self.pipeline.name}-") and not given_up.is_set():
                with self.watchdog.watching():
                    fence(self.cluster, owner)
        self.cluster.committed(places, stable=True)

    def _next_offset(self, node: Node, changelog: Place, topic_id: str) -> int | None:
        progress = Progress.of(Store(self.disk, *changelog))
        if progress.topic_id == topic_id:
            return progress.offset
        if progress.topic_id:
            log.warning("%s: %s is not the topic that was read before; starting afresh on it", node.name, node.topic)
        entry = self.layout[node.changelog]
        is_first = isinstance(node, SourceNode) and entry.topic_id == topic_id
        return entry.starts.get(changelog.partition) if is_first else None
