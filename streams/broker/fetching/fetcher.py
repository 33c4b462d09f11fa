"""Keeps a few megabytes of each partition's committed batches at hand."""

import asyncio
import logging
import time
from collections import Counter, defaultdict, deque
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from aiokafka.errors import OffsetOutOfRangeError, for_code
from aiokafka.protocol.fetch import FetchRequest

from streams.broker.clients import Clients
from streams.broker.cluster import BLIP, Place
from streams.broker.fetching.batches import RecordBatch, committed_batches
from streams.broker.fetching.brokers import SILENCE, Brokers, Line, backoff, refuse
from streams.events.errors import Failure, Outage

log = logging.getLogger(__name__)

PARTITION_BYTES, FETCH_BYTES = 2**20, 8 * 2**20
READ_COMMITTED = 1
SHORT_WAIT = 10  # milliseconds
LEADERS_SECONDS = 5
"""A broker that is cut off says nothing, so only another can tell that it no longer leads."""


@dataclass(eq=False)
class Buffer:
    place: Place
    lane: str
    """Partitions of different lanes never wait for each other's fetches."""
    fetched: int
    """The next offset to ask for."""
    end: int = 0
    """The partition's last stable offset, as of its last fetch."""
    batches: deque[RecordBatch] = field(default_factory=deque)
    size: int = 0
    served: float = 0
    """When a fetch last brought something."""
    is_lively: bool = False
    """Whether the last fetch did."""
    lost_since: float | None = None
    """Since when a broker that serves it has been looked for."""
    problem: str | None = None
    """What the brokers have last said against serving it."""


class Fetcher:
    def __init__(self, clients: Clients, longest_wait: int) -> None:
        self.buffers: dict[Place, Buffer] = {}
        self.brokers, self._longest_wait = Brokers(clients), longest_wait
        self.requests: dict[Line | None, asyncio.Task[None]] = {}
        """Under way: a fetch on each line, and under None the question who leads."""
        self._leaders_due = 0.0

    def request(self, paused: Collection[Place], only_backlog: bool = False) -> list[asyncio.Task[None]]:
        """Starts the fetches that are due, and returns those of a trickle, which the broker answers at once.

        Raises what the finished requests found wrong.
        """
        for done in [line for line, request in self.requests.items() if request.done()]:
            self.requests.pop(done).result()
        is_unsure = self.buffers.keys() - self.brokers.leaders.keys() or time.monotonic() > self._leaders_due
        if self.buffers and is_unsure and None not in self.requests:
            self.requests[None] = asyncio.create_task(self._find_leaders())
        prompt = []
        for line, buffers in self._free_lines(paused).items():
            low = [buffer for buffer in buffers if buffer.size < PARTITION_BYTES and buffer.place not in paused]
            is_behind = any(buffer.fetched < buffer.end for buffer in low)
            if not low or (only_backlog and not is_behind):
                continue
            is_trickle = not is_behind and any(buffer.is_lively for buffer in low)
            # A partition that is left out cannot be fetched until this is answered.
            wait = 0 if is_trickle else self._longest_wait if len(low) == len(buffers) else SHORT_WAIT
            self.requests[line] = asyncio.create_task(self._fetch(line, low, wait))
            prompt += [self.requests[line]] * is_trickle
        return prompt

    async def close(self) -> None:
        for request in self.requests.values():
            request.cancel()
        await asyncio.gather(*self.requests.values(), return_exceptions=True)
        await self.brokers.close()

    def _free_lines(self, paused: Collection[Place]) -> dict[Line, list[Buffer]]:
        """Those with no fetch under way, whose lane has room."""
        leaders, lines, held = self.brokers.leaders, defaultdict(list), Counter[str]()
        for place, buffer in self.buffers.items():
            held[buffer.lane] += 0 if place in paused else buffer.size
            if leader := leaders.get(place):
                lines[Line(*leader, buffer.lane)].append(buffer)
        return {
            line: on for line, on in lines.items() if line not in self.requests and held[line.purpose] < FETCH_BYTES
        }

    async def _find_leaders(self) -> None:
        """Every failed fetch leads here, so this is where they are slowed down and told of."""
        now, leaders, waits = time.monotonic(), self.brokers.leaders, []
        self._leaders_due = now + LEADERS_SECONDS
        topics = {place.topic for place in self.buffers}
        lost = [buffer for place, buffer in self.buffers.items() if place not in leaders]
        for buffer in lost:
            buffer.lost_since = buffer.lost_since or now
            waits.append(now - buffer.lost_since)
            if buffer.problem and waits[-1] > SILENCE:
                log.warning("Kafka: reading %s, partition %d: %s; waiting", *buffer.place, buffer.problem)
        await asyncio.sleep(backoff(min(waits, default=0)))
        if await self.brokers.find_leaders(topics, in_doubt=max(waits, default=0) > BLIP):
            for buffer in lost:
                buffer.problem = buffer.problem if buffer.place in leaders else "it has no leader"

    async def _fetch(self, line: Line, buffers: list[Buffer], wait: int) -> None:
        # The broker fills its answer in this order, so those that got nothing last time come first.
        asked = {buffer.place: (buffer, buffer.fetched) for buffer in sorted(buffers, key=lambda each: each.served)}
        # One partition may carry all that several others brought, as the queues of a sink that writes files do.
        share = max(PARTITION_BYTES, FETCH_BYTES // 2 // len(buffers))
        topics = [(place.topic, [(place.partition, offset, share)]) for place, (_, offset) in asked.items()]
        answer = await self.brokers.ask(line, FetchRequest(wait, 1, FETCH_BYTES, READ_COMMITTED, topics))
        # Over a quota, the broker leaves partitions out, and holds back the next fetch by itself.
        unserved = set() if answer and answer.throttle_time_ms else set(asked)
        for topic, partitions in answer.topics if answer else ():
            for partition, code, *found in partitions:
                buffer, offset = asked[place := Place(topic, partition)]
                is_current = self.buffers.get(place) is buffer and buffer.fetched == offset
                if not is_current or self._keep(buffer, code, found):
                    unserved.discard(place)
                else:
                    unserved.add(place)
        for place in unserved:
            if self.brokers.leaders.get(place) == (line.host, line.port):
                del self.brokers.leaders[place]

    def _keep(self, buffer: Buffer, code: int, found: list[Any]) -> bool:
        """False if the broker does not serve the partition now."""
        topic = buffer.place.topic
        refuse(topic, code)
        if code == OffsetOutOfRangeError.errno:
            raise Outage(f"Kafka: reading {topic}: offset {buffer.fetched} is out of range")
        if code:
            buffer.problem = for_code(code).message
            return False
        buffer.lost_since = buffer.problem = None
        # Where the list of aborted transactions stands depends on the answer's version.
        aborted, data = next((part for part in found if isinstance(part, list)), []), found[-1]
        try:
            batches, next_offset = committed_batches(data or b"", aborted)
        except ValueError as error:
            raise Failure(f"Kafka: reading {topic}: {error}") from None
        buffer.batches += batches
        buffer.size += sum(len(batch.payload) for batch in batches)
        buffer.end, buffer.is_lively = found[1], next_offset > buffer.fetched
        if buffer.is_lively:
            buffer.fetched, buffer.served = next_offset, time.monotonic()
        return True
