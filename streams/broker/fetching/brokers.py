"""Connections to the brokers, and which of them leads each partition."""

import asyncio
import logging
import re
import ssl
import time
from collections import deque
from collections.abc import Collection
from typing import Any, NamedTuple

from aiokafka import errors
from aiokafka.conn import AIOKafkaConnection, collect_hosts
from aiokafka.protocol.metadata import MetadataRequest

from streams.broker.clients import Clients
from streams.broker.cluster import REFUSALS, TIMEOUT, Place
from streams.broker.fetching.login import login_arguments
from streams.events.errors import Failure, Outage

log = logging.getLogger(__name__)
logging.getLogger("aiokafka").setLevel(logging.ERROR)

BACKOFF, LONGEST_BACKOFF, LONGEST_ANSWER, SILENCE = 0.1, 0.25, 60, 10  # seconds
REFUSED_LOGIN = (errors.SaslAuthenticationFailed, errors.UnsupportedSaslMechanismError, ssl.SSLCertVerificationError)
UNKNOWN_TOPIC = errors.UnknownTopicOrPartitionError.errno


class Line(NamedTuple):
    """A connection. A broker answers each one's requests in order, so what must not wait has its own."""

    host: str
    port: int
    purpose: str


class Brokers:
    def __init__(self, clients: Clients) -> None:
        self.leaders: dict[Place, tuple[str, int]] = {}
        self._login = login_arguments(clients.options)
        # As librdkafka reads them: commas or spaces between, and perhaps a protocol in front.
        addresses = re.findall(r"(?:\w+://)?([^,\s/]+)", clients.brokers)
        self.bootstrap = [(host, port) for host, port, _ in collect_hosts(addresses)]
        self._informants = deque(self.bootstrap)
        self._known_topics: set[str] = set()
        self._connections: dict[Line, tuple[AIOKafkaConnection, asyncio.WriteTransport]] = {}
        self._failing_since: dict[Line, float] = {}

    async def ask(self, line: Line, request: Any, seconds: float = LONGEST_ANSWER) -> Any:
        """The answer; or, after a pause, None if the broker is out of reach."""
        try:
            if line not in self._connections:
                await self._connect(line)
            async with asyncio.timeout(seconds):
                answer = await self._connections[line][0].send(request)
        except REFUSED_LOGIN as error:
            raise Failure(f"Kafka at {line.host}:{line.port}: {error}") from None
        except (OSError, errors.KafkaError) as error:
            self._hang_up(line)
            waited = time.monotonic() - self._failing_since.setdefault(line, time.monotonic())
            if waited > SILENCE:
                log.warning("Kafka at %s:%d: %s; waiting", line.host, line.port, str(error) or "no answer")
            await asyncio.sleep(max(BACKOFF, backoff(waited)))
            return None
        self._failing_since.pop(line, None)
        return answer

    async def find_leaders(self, topics: Collection[str], in_doubt: bool) -> bool:
        """Whether a broker has answered. A topic that is gone is an `Outage`; one that never showed may be new."""
        request = MetadataRequest(list(topics), allow_auto_topic_creation=False)
        answer = await self.ask(Line(*self._informants[0], "leaders"), request, TIMEOUT)
        # A broker that is cut off from its controller still answers, and goes on naming the old leaders.
        if in_doubt or not answer or not answer.brokers:
            self._informants.rotate()
        if not answer or not answer.brokers:
            return False
        addresses = {number: (host, port) for number, host, port, *_ in answer.brokers}
        self._informants = deque(dict.fromkeys([*self._informants, *addresses.values()]))
        for code, topic, *_, partitions in answer.topics:
            refuse(topic, code)
            if code == UNKNOWN_TOPIC and topic in self._known_topics:
                self._known_topics.remove(topic)
                raise Outage(f"Kafka: reading {topic}: there is no such topic")
            for _, partition, leader, *_ in partitions:
                self._known_topics.add(topic)
                if leader in addresses:
                    self.leaders[Place(topic, partition)] = addresses[leader]
        return True

    async def close(self) -> None:
        for line in list(self._connections):
            self._hang_up(line)
        await asyncio.sleep(0)  # the loop closes the sockets

    async def _connect(self, line: Line) -> None:
        connection = AIOKafkaConnection(line.host, line.port, request_timeout_ms=1000 * LONGEST_ANSWER, **self._login)
        async with asyncio.timeout(2 * TIMEOUT):
            _, writer = await connection.connect()
        self._connections[line] = connection, writer.transport

    def _hang_up(self, line: Line) -> None:
        if line in self._connections:
            connection, transport = self._connections.pop(line)
            transport.abort()  # TLS would wait half a minute for a frozen broker's goodbye
            connection.close()


def backoff(waited: float) -> float:
    """The seconds to pause for, before trying again what has failed for so long."""
    return min(waited / 4, LONGEST_BACKOFF)


def refuse(topic: str, code: int) -> None:
    if code in REFUSALS:
        raise Failure(f"Kafka: reading {topic}: {errors.for_code(code).message}")
