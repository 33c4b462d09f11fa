"""Counts a pipeline's workers. Not through librdkafka, which aborts the process if a broker drops meanwhile."""

import asyncio
from itertools import cycle

from aiokafka.errors import GroupIdNotFound, for_code
from aiokafka.protocol.admin import DescribeGroupsRequest
from aiokafka.protocol.coordination import FindCoordinatorRequest

from streams.broker.clients import Clients
from streams.broker.cluster import REFUSALS, TIMEOUT
from streams.broker.fetching.brokers import BACKOFF, Brokers, Line
from streams.events.errors import Failure, Outage

GROUP = 0
"""The kind of coordinator."""


def count_workers(clients: Clients, seconds: float = 2 * TIMEOUT) -> int:
    try:
        return asyncio.run(asyncio.wait_for(_count(Brokers(clients), clients.name), seconds))
    except TimeoutError:
        raise Outage(f"Kafka at {clients.brokers}: describing the group: no answer") from None


async def _count(brokers: Brokers, group: str) -> int:
    informants = cycle(brokers.bootstrap)
    try:
        while (count := await _ask(brokers, Line(*next(informants), "group"), group)) is None:
            await asyncio.sleep(BACKOFF)
        return count
    finally:
        await brokers.close()


async def _ask(brokers: Brokers, informant: Line, group: str) -> int | None:
    found = await brokers.ask(informant, FindCoordinatorRequest(group, GROUP), TIMEOUT / 2)
    if not found or _failed(found.error_code):
        return None
    if not (answer := await brokers.ask(Line(found.host, found.port, "group"), DescribeGroupsRequest([group]))):
        return None
    code, _group, _state, _kind, _assignor, members, *_ = answer.groups[0]
    return None if code != GroupIdNotFound.errno and _failed(code) else len(members)


def _failed(code: int) -> bool:
    if code in REFUSALS:
        raise Failure(f"Kafka: describing the group: {for_code(code).message}")
    return bool(code)
