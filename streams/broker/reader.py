"""Reads committed messages from chosen partitions and offsets, in runs of one partition. It joins no group."""

import asyncio
import logging
import selectors
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import CancelledError
from threading import Event
from typing import Self

import polars as pl

from streams.broker.cluster import Cluster, Place
from streams.broker.fetching.batches import Inflater, RecordBatch
from streams.broker.fetching.brokers import SILENCE
from streams.broker.fetching.fetcher import Buffer, Fetcher
from streams.broker.fetching.records import NOTHING, Run, read_records
from streams.events.errors import Failure

log = logging.getLogger(__name__)

RUN_BYTES, LANE_BYTES = 6 * 2**20, 12 * 2**20
"""About the most that one poll unpacks of a partition, and of a lane."""
LEAST_RECORD = 128
"""A record counts as at least this many bytes, for the row that it becomes."""
ROUND_TRIP = 0.02
"""Seconds for which a trickle from one broker waits for that from the others, so that they make one checkpoint."""


class Reader:
    """It fetches on an event loop of its own, which runs only inside `poll`."""

    def __init__(self, cluster: Cluster, longest_wait: int = 10) -> None:
        """The broker may hold a fetch for `longest_wait` milliseconds when it has nothing."""
        self._fetcher, self._inflater = Fetcher(cluster.clients, longest_wait), Inflater()
        self._sockets = selectors.DefaultSelector()
        self._runner = asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(self._sockets))
        self._runner.get_loop()  # made now: Ctrl-C in the first poll would leave half a loop, and a traceback
        self.positions: dict[Place, int] = {}
        """The next offset of each partition being read. It also passes markers and holes at a partition's end."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._sockets.get_map() is not None:
            self._runner.run(self._fetcher.close())
            self._runner.close()

    def add(self, offsets: Mapping[Place, int], lane: str = "") -> None:
        self.positions.update(offsets)
        self._fetcher.buffers.update({place: Buffer(place, lane, offset) for place, offset in offsets.items()})

    def remove(self, places: Iterable[Place]) -> None:
        for place in self.positions.keys() & set(places):
            del self.positions[place], self._fetcher.buffers[place]

    def backlog(self, place: Place) -> int:
        """The messages left in a partition, as of its last fetch."""
        return max(0, self._fetcher.buffers[place].end - self.positions[place])

    def poll(self, wait: float, paused: Collection[Place] = ()) -> list[tuple[Place, Run]]:
        """Waits for a first message, then takes what is there. A run is empty where only the position has moved.

        Raises `Outage` when an offset is no longer in its topic.
        """
        self._runner.run(self._fetch(wait, paused))
        unpacked, runs = Counter[str](), []
        for buffer in self._ready(paused):
            if unpacked[buffer.lane] < LANE_BYTES:
                run, size = self._take(buffer)
                unpacked[buffer.lane] += size
                runs.append((buffer.place, run))
        return runs

    def until(
        self, ends: Mapping[Place, int], given_up: Event | None = None, warn: bool = True
    ) -> Iterator[tuple[Place, Run]]:
        """Reads each partition up to its end offset, and then stops reading it."""
        heard = time.monotonic()
        while True:
            self.remove(place for place, position in self.positions.items() if position >= ends[place])
            if not self.positions:
                return
            if given_up and given_up.is_set():
                raise CancelledError
            for place, run in self.poll(0.1):
                yield place, run.between(0, ends[place])
                heard = time.monotonic()
            if warn and time.monotonic() - heard > SILENCE:
                topic, heard = next(iter(self.positions)).topic, time.monotonic()
                log.warning("Kafka: %s is out of reach, or a transaction on it is still open; waiting", topic)

    async def _fetch(self, wait: float, paused: Collection[Place]) -> None:
        fetcher, deadline = self._fetcher, time.monotonic() + wait
        while True:
            if prompt := fetcher.request(paused):
                await asyncio.wait(prompt, timeout=ROUND_TRIP)
            elif not self._ready(paused):
                requests = fetcher.requests.values() or [asyncio.Future[None]()]
                await asyncio.wait(requests, timeout=deadline - time.monotonic(), return_when=asyncio.FIRST_COMPLETED)
            if self._ready(paused) or time.monotonic() >= deadline:
                break
        while self._sockets.select(0):  # a long answer takes many turns of the loop
            await asyncio.sleep(0)
        fetcher.request(paused, only_backlog=True)  # for the broker to work on while the caller does
        await asyncio.sleep(0)

    def _ready(self, paused: Collection[Place]) -> list[Buffer]:
        buffers = self._fetcher.buffers.items()
        return [buffer for place, buffer in buffers if place not in paused and self.positions[place] < buffer.fetched]

    def _take(self, buffer: Buffer) -> tuple[Run, int]:
        place, first = buffer.place, self.positions[buffer.place]
        batches: list[RecordBatch] = []
        payloads, size = [], 0
        try:
            while buffer.batches and size < RUN_BYTES:
                batches.append(batch := buffer.batches.popleft())
                payloads.append(self._inflater.inflate(batch))
                buffer.size -= len(batch.payload)
                size += max(len(payloads[-1]), LEAST_RECORD * batch.records)
            run = read_records(batches, payloads) if batches else NOTHING
        except (ValueError, pl.exceptions.PolarsError) as error:
            raise Failure(f"Kafka: reading {place.topic}, partition {place.partition}: {error}") from None
        self.positions[place] = end = batches[-1].next_offset if buffer.batches else buffer.fetched
        self._fetcher.buffers[place] = self._fetcher.buffers.pop(place)  # the others go first next time
        return run.between(first, end), size
